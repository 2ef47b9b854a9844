//! The forward pass by itself: timed, or to see how good trained weights are.

use anyhow::{Result, ensure};
use xrun_engine::{Engine, Graph, StepId};
use xrun_mpi::World;
use xrun_nn::{Norm, Scope};

use super::arguments::Inference;
use super::feed::Feed;
use super::job::Job;
use super::saved;
use super::set::{Part, Set, Source};

const FEED: &str = "inference";

pub fn run(Inference { common, weights }: &Inference, world: &World) -> Result<()> {
    let job = Job::new(common, world)?;
    let mut columns = job.workload.columns();
    if job.workload.scorer().is_none() {
        columns.truncate(job.workload.inputs());
    }
    let mut set = job.set(columns)?;
    if job.workload.scorer().is_some() && common.data.is_none() {
        set = Set { rows: held_out(set.rows), source: Source::Generated(Part::HeldOut), ..set };
    }

    let graph = job.precision.graph();
    let mut net = if weights.is_some() {
        Scope::pretrained(&graph)
    } else {
        Scope::new(&graph, Norm::Frozen)
    };
    let outputs = predict(&job, &graph, &mut net, &set);
    graph.check()?;
    let saved = weights.as_ref().map(|path| saved::open(path, common.model, &net)).transpose()?;
    let mut engine = Engine::new(job.device.open()?, common.seed);
    job.describe(&engine, &net, &set)?;
    job.say(match weights {
        Some(path) => format!("weights: {}", path.display()),
        None => "weights: random".into(),
    })?;
    let step = engine.compile(&graph, &job.precision.options())?;
    saved.map_or(Ok(()), |saved| saved.load(&net, &mut engine))?;
    let values = job.values(&set);
    Feed { name: FEED, set: &set }.upload(&mut engine, &values)?;
    job.seed_noise(&mut engine)?;

    // Scoring goes first, so that its dropout does not depend on how many steps were timed.
    let score = score(&job, &mut engine, step, &set, &values)?;
    engine.run(step)?;
    for output in 0..outputs {
        let is_finite = engine.read::<f32>(&output_name(output))?.iter().all(|x| x.is_finite());
        ensure!(is_finite, "the outputs are not finite; try --precision bf16 or f32");
    }
    job.say_ready(&engine, step)?;
    let timed = job.time(&mut engine, |engine, round| {
        Ok((0..round.runs).try_for_each(|_| engine.run(step))?)
    })?;
    job.report(&engine, "infer", timed, 1)?;
    let kind = if common.data.is_some() { "given" } else { "held-out" };
    score.map_or(Ok(()), |score| job.say(format!("error on {} {kind} samples: {score}", set.rows)))
}

/// How many of a set's samples are kept from training: a fifth.
pub fn held_out(rows: usize) -> usize {
    rows.div_ceil(5)
}

/// Prints the error of the weights that an engine has trained.
pub fn assess(job: &Job, engine: &mut Engine, set: &Set) -> Result<()> {
    let graph = job.precision.graph();
    predict(job, &graph, &mut Scope::new(&graph, Norm::Frozen), set);
    let (step, values) = (engine.compile(&graph, &job.precision.options())?, job.values(set));
    Feed { name: FEED, set }.upload(engine, &values)?;
    job.seed_noise(engine)?;
    let score = score(job, engine, step, set, &values)?;
    score
        .map_or(Ok(()), |score| job.say(format!("error on {} held-out samples: {score}", set.rows)))
}

/// Adds the forward pass to a graph, and gives the number of its outputs.
fn predict<'g>(job: &Job, graph: &'g Graph, net: &mut Scope<'g>, set: &Set) -> usize {
    let batch = Feed { name: FEED, set }.batch(graph, job.batch, [0, 1]);
    let outputs = job.workload.predict(net, &batch);
    for (number, &output) in outputs.iter().enumerate() {
        graph.output(&output_name(number), output);
    }
    outputs.len()
}

fn output_name(number: usize) -> String {
    format!("{FEED}/output_{number}")
}

/// The error over each of the set's samples once, if the model has a measure for it.
fn score(
    job: &Job,
    engine: &mut Engine,
    step: StepId,
    set: &Set,
    values: &[Vec<f32>],
) -> Result<Option<String>> {
    let Some(scorer) = job.workload.scorer() else { return Ok(None) };
    let mut predictions = Vec::new();
    for _ in 0..set.rows.div_ceil(job.batch) {
        engine.run(step)?;
        predictions.extend(engine.read::<f32>(&output_name(0))?);
    }
    let targets = &values[job.workload.inputs()];
    Ok(Some(scorer(&predictions[..targets.len()], targets)))
}
