//! Training, in which the host only starts steps: data, rates and losses all stay on the device.

use anyhow::{Result, ensure};
use xrun_cli::Precision;
use xrun_engine::{Engine, Options, Order};
use xrun_mpi::World;
use xrun_nn::{Norm, RateDecay, Scope};
use xrun_train::{BatchSize, Learner, Shuffle, UpdateConfig};

use super::arguments::{MOST_STEPS, Training};
use super::benchmark::Benchmark;
use super::feed::Feed;
use super::set::{Part, Set};
use super::{infer, losses, saved};

/// For a rule that goes by epochs, a run of any length has this many.
const EPOCHS: usize = 50;

pub fn run(arguments: &Training, world: &World) -> Result<()> {
    let bench = Benchmark::new(&arguments.common, arguments.save.as_ref(), world)?;
    let writer = arguments.save.as_deref().filter(|_| world.rank() == 0);
    let writer = writer.map(|path| saved::writer(path, arguments.common.model)).transpose()?;
    let (set, held_out) = split(&bench, bench.set(bench.workload.columns())?)?;

    let (graph, feed) = (bench.precision.graph(), Feed { name: "training", set: &set });
    let mut net = Scope::new(&graph, Norm::Batch);
    let batch = feed.batch(&graph, bench.batch, [world.rank(), world.size()]);
    let loss = bench.workload.loss(&mut net, &batch);
    losses::record(loss);
    graph.check()?;

    let device =
        if world.size() > 1 { bench.device.open_joined(world)? } else { bench.device.open()? };
    let mut engine = Engine::new(device, arguments.common.seed);
    bench.describe(&engine, &net, &set)?;
    let (config, model) = (update_config(&bench, arguments), ("learner", loss, net.parameters()));
    let (mut learner, backward) =
        Learner::on_device(&config, model, &mut engine, world, &options(&bench, arguments))?;
    feed.upload(&mut engine, &bench.values(&set))?;
    bench.seed_noise(&mut engine)?;

    let batches = config.accumulation.get();
    let size = BatchSize { own: bench.batch, all: bench.batch * world.size() };
    let advance = |engine: &mut Engine, learner: &mut Learner, steps: usize| {
        (0..steps.saturating_mul(batches)).try_for_each(|_| {
            engine.run(backward)?;
            learner.update(engine, world, size)
        })
    };
    // The mean loss of the last `count` steps, after so many timed ones.
    let mean_loss = |engine: &mut Engine, timed: usize, count: usize| {
        losses::mean(engine, world, (1 + timed) * batches, count * batches)
    };
    let mut length = 1 + arguments.common.steps.unwrap_or(MOST_STEPS);
    learner.set_length(&mut engine, length as u64)?;
    advance(&mut engine, &mut learner, 1)?;
    let first_loss = mean_loss(&mut engine, 0, 1)?;
    bench.say_ready(&engine, backward)?;

    let (mut plateau, mut epoch_start) = (bench.workload.plateau(), 0);
    let timed = bench.time(&mut engine, |engine, round| {
        if length != 1 + round.expected {
            length = 1 + round.expected;
            learner.set_length(engine, length as u64)?;
        }
        if let Some(plateau) = &mut plateau {
            let (done, epoch) = (round.done, round.expected.div_ceil(EPOCHS));
            if done >= epoch_start + epoch {
                let factor = plateau.after(mean_loss(engine, done, epoch)?);
                learner.set_rate_factor(engine, factor)?;
                epoch_start = done;
            }
            round.runs = round.runs.min(epoch_start + epoch - done);
        }
        Ok(advance(engine, &mut learner, round.runs)?)
    })?;
    bench.report(&engine, "train", timed, batches)?;

    let last_loss = mean_loss(&mut engine, timed.0, timed.0.div_ceil(10))?;
    bench.say(format!("loss: first {first_loss:.5e}, last {last_loss:.5e}"))?;
    if config.scales_loss {
        let state = learner.loss_scale(&mut engine)?;
        bench.say(format!("loss scale: {}, after {} skipped steps", state.scale, state.skipped))?;
    }
    ensure!(last_loss.is_finite(), "the loss is not finite; try a lower --rate, or scale the data");
    writer.map_or(Ok(()), |file| file.write(&net, &mut engine))?;
    let held_out = held_out.filter(|_| world.rank() == 0);
    held_out.map_or(Ok(()), |set| infer::assess(&bench, &mut engine, &set))?;
    bench.trace(&mut engine, backward)
}

/// The samples to train on, shuffled once, and the last fifth if the model is scored.
fn split(bench: &Benchmark, set: Set) -> Result<(Set, Option<Set>)> {
    let is_scored = bench.workload.scorer().is_some();
    let rows = set.rows - if is_scored { infer::held_out(set.rows) } else { 0 };
    ensure!(rows > 0, "the only sample would be held out; give at least two");
    let mut shuffle = Shuffle::new(rows, bench.arguments.seed);
    let order: Vec<_> = (0..rows as u64).map(|position| shuffle.at(position)).collect();
    let held_out = || set.select(&Vec::from_iter(rows..set.rows), Part::HeldOut);
    Ok((set.select(&order, Part::Training), is_scored.then(held_out)))
}

fn update_config(bench: &Benchmark, arguments: &Training) -> UpdateConfig {
    let accumulation = arguments.accumulate;
    let samples = accumulation.get().saturating_mul(bench.batch * bench.world.size());
    let (optimiser, mut schedule) = bench.workload.optimiser(samples);
    if let Some(rate) = arguments.rate {
        (schedule.start, schedule.rate) = (schedule.start * rate / schedule.rate, rate);
    }
    if arguments.anneal {
        schedule.decay = RateDecay::Linear;
    }
    let mut config = UpdateConfig::new(optimiser, schedule);
    (config.accumulation, config.scales_loss) = (accumulation, bench.precision == Precision::F16);
    config
}

fn options(bench: &Benchmark, arguments: &Training) -> Options {
    let streams =
        arguments.streams.unwrap_or(if bench.device.is_gpu() { bench.defaults.streams } else { 1 });
    let order = if streams > 1 { Order::TwoStreams { put_off: Vec::new() } } else { Order::Usual };
    Options { order, ..bench.precision.options() }
}
