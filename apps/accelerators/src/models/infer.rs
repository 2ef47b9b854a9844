//! The forward pass by itself: timed, or to see how good trained weights are.

use anyhow::{Result, ensure};
use xrun_cli::Precision;
use xrun_engine::{Engine, Graph, StepId};
use xrun_mpi::World;
use xrun_nn::{Norm, Scope};

use super::arguments::Inference;
use super::benchmark::Benchmark;
use super::feed::Feed;
use super::saved;
use super::set::{Part, Set, Source};

const FEED: &str = "inference";

pub fn run(Inference { common, weights }: &Inference, world: &World) -> Result<()> {
    let bench = Benchmark::new(common, weights.as_ref(), world)?;
    let mut columns = bench.workload.columns();
    if bench.workload.scorer().is_none() {
        columns.truncate(bench.workload.inputs());
    }
    let mut set = bench.set(columns)?;
    if bench.workload.scorer().is_some() && common.data.is_none() {
        set = Set { rows: held_out(set.rows), source: Source::Generated(Part::HeldOut), ..set };
    }

    let graph = bench.precision.graph();
    let mut net = match weights {
        Some(_) => Scope::pretrained(&graph),
        None => Scope::new(&graph, Norm::Frozen),
    };
    net.operand_type = graph.operand_type();
    let outputs = predict(&bench, &graph, &mut net, &set);
    graph.check()?;
    let saved = weights.as_ref().map(|path| saved::open(path, common.model, &net)).transpose()?;
    let mut engine = Engine::new(bench.device.open()?, common.seed);
    bench.describe(&engine, &net, &set)?;
    bench.say(match weights {
        Some(path) => format!("weights: {}", path.display()),
        None => "weights: random".into(),
    })?;
    let step = engine.compile(&graph, &bench.precision.options())?;
    saved.map_or(Ok(()), |saved| saved.load(&net, &mut engine))?;

    // Scoring goes first, so that its dropout does not depend on how many steps were timed.
    let kind = if common.data.is_some() { "given" } else { "held-out" };
    let score = score(&bench, &mut engine, step, &set, kind)?;
    engine.run(step)?;
    // Only f16 has a smaller range than f32.
    let advice = match bench.precision {
        Precision::F16 => "try --precision bf16 or f32",
        _ => "check the weights, and the scale of the data",
    };
    for output in 0..outputs {
        let is_finite = engine.read::<f32>(&output_name(output))?.iter().all(|x| x.is_finite());
        ensure!(is_finite, "the outputs are not finite; {advice}");
    }
    bench.say_ready(&engine, step)?;
    let timed = bench.time(&mut engine, |engine, round| {
        Ok((0..round.runs).try_for_each(|_| engine.run(step))?)
    })?;
    bench.report(&engine, "infer", timed, 1)?;
    score.map_or(Ok(()), |line| bench.say(line))?;
    bench.trace(&mut engine, step)
}

/// How many of a set's samples are kept from training: a fifth.
pub fn held_out(rows: usize) -> usize {
    rows.div_ceil(5)
}

/// Prints the error of the weights that an engine has trained.
pub fn assess(bench: &Benchmark, engine: &mut Engine, set: &Set) -> Result<()> {
    let graph = bench.precision.graph();
    predict(bench, &graph, &mut Scope::new(&graph, Norm::Frozen), set);
    let step = engine.compile(&graph, &bench.precision.options())?;
    score(bench, engine, step, set, "held-out")?.map_or(Ok(()), |line| bench.say(line))
}

/// Adds the forward pass to a graph, and gives the number of its outputs.
fn predict<'g>(bench: &Benchmark, graph: &'g Graph, net: &mut Scope<'g>, set: &Set) -> usize {
    let batch = Feed { name: FEED, set }.batch(graph, bench.batch, [0, 1]);
    let outputs = bench.workload.predict(net, &batch);
    for (number, &output) in outputs.iter().enumerate() {
        graph.output(&output_name(number), output);
    }
    outputs.len()
}

fn output_name(number: usize) -> String {
    format!("{FEED}/output_{number}")
}

/// Puts a set on the device. Gives a line with the error over each of its samples once, if the model
/// has a measure for it.
fn score(
    bench: &Benchmark,
    engine: &mut Engine,
    step: StepId,
    set: &Set,
    kind: &str,
) -> Result<Option<String>> {
    let values = bench.values(set);
    Feed { name: FEED, set }.upload(engine, &values)?;
    bench.seed_noise(engine)?;
    let Some(scorer) = bench.workload.scorer() else { return Ok(None) };
    let mut predictions = Vec::new();
    for _ in 0..set.rows.div_ceil(bench.batch) {
        engine.run(step)?;
        predictions.extend(engine.read::<f32>(&output_name(0))?);
    }
    let targets = &values[bench.workload.inputs()];
    let error = scorer(&predictions[..targets.len()], targets);
    Ok(Some(format!("error on {} {kind} samples: {error}", set.rows)))
}
