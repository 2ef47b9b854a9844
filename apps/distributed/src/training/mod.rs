//! The loop that every model trains in: epochs, progress, evaluations and checkpoints.

mod resume;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use xrun_cli::say;
use xrun_engine::Engine;
use xrun_train::{Learner, Method, State};

use crate::arguments::Training;
use crate::rank::Rank;
use crate::score::Score;
use resume::Checkpointer;

/// How far training has come, over all ranks. The place in the data follows from it.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub samples: u64,
    pub minibatches: u64,
}

/// A compiled model with its data.
pub trait Task {
    fn learners(&mut self) -> &mut [Learner];

    /// Learns from this rank's share of the next `samples` samples, and scores that share.
    fn train(&mut self, rank: &mut Rank, place: Place, samples: usize) -> Result<Score>;

    /// Scores this rank's share of the test set, if there is one, and changes nothing else.
    fn evaluate(&mut self, _: &mut Rank) -> Result<Option<Score>> {
        Ok(None)
    }

    /// Adds what the task remembers beside its learners.
    fn save(&self, _: &mut Engine, _: &mut State) -> Result<()> {
        Ok(())
    }

    /// Takes that back, before the first minibatch of a resumed run.
    fn restore(&mut self, _: &mut Engine, _: &State, _: Place) -> Result<()> {
        Ok(())
    }
}

/// What a run trains, and on what.
pub struct Experiment<'a> {
    /// The subcommand, which names the checkpoint.
    pub name: &'a str,
    pub model: String,
    pub data: &'a str,
    /// Tells the training set from others, wherever it lies.
    pub data_checksum: u32,
    pub training_samples: usize,
    /// Over all ranks.
    pub minibatch: usize,
}

impl Experiment<'_> {
    fn epoch_size(&self, options: &Training) -> u64 {
        options.epoch_size.unwrap_or(self.training_samples as u64)
    }
}

/// What this run did, apart from evaluations and checkpoints.
#[derive(Default)]
pub struct Totals {
    pub time: Duration,
    samples: u64,
    bytes_sent: u64,
    /// This rank's latest minibatch that was not empty.
    pub last: Option<Score>,
}

/// Trains up to the last epoch, from the checkpoint if there is one.
pub fn run(
    rank: &mut Rank,
    task: &mut impl Task,
    experiment: &Experiment,
    options: &Training,
) -> Result<Totals> {
    introduce(rank, task, experiment, options)?;
    let checkpointer = Checkpointer::new(rank.world, experiment, options)?;
    let mut place =
        if options.restart { Place::default() } else { checkpointer.resume(rank, task)? };
    let epoch_size = experiment.epoch_size(options);
    let (mut totals, mut recent, mut epoch) =
        (Totals::default(), Score::default(), Score::default());
    rank.world.barrier()?;

    while place.samples < options.epochs * epoch_size {
        let before = place;
        let samples = (epoch_size - before.samples % epoch_size).min(experiment.minibatch as u64);
        place = Place { samples: before.samples + samples, minibatches: before.minibatches + 1 };
        let passes = |every: &u64| before.samples / every < place.samples / every;
        let ends_epoch = passes(&epoch_size);

        let (start, sent) = (Instant::now(), rank.world.bytes_sent());
        let score = task.train(rank, before, samples as usize)?;
        ensure!(
            score.loss.is_finite(),
            "training diverged in minibatch {}; lower --rate, and start afresh with -r",
            place.minibatches
        );
        for learner in task.learners().iter_mut().filter(|_| ends_epoch) {
            learner.synchronise(&mut rank.engine, rank.world)?;
        }
        totals.time += start.elapsed();
        totals.samples += samples;
        totals.bytes_sent += rank.world.bytes_sent() - sent;
        totals.last = Some(score).filter(|score| score.samples > 0.0).or(totals.last);

        recent += score;
        epoch += score;
        if place.minibatches.is_multiple_of(options.report_every) {
            let first = place.minibatches + 1 - recent.minibatches as u64;
            say(format!(" Minibatch[{first:4}-{:4}]: {recent}", place.minibatches))?;
            recent = Score::default();
        }
        if let Some(every) = options.cvfreq.filter(passes)
            && let Some(score) = evaluate(rank, task)?
        {
            let (number, count, metric) =
                (place.samples / every, score.minibatches, score.metric());
            say(format!("Finished Evaluation [{number}]: Minibatch[1-{count}]: {metric}"))?;
        }
        if ends_epoch {
            let (number, epochs) = (place.samples / epoch_size, options.epochs);
            let score = std::mem::take(&mut epoch).over(rank.world)?;
            rank.say(format!("Finished Epoch[{number} of {epochs}]: [Training] {score}"))?;
        }
        if ends_epoch || options.checkpoint_every.filter(passes).is_some() {
            finite_weights(rank, task)?;
            checkpointer.save(rank, task, place)?;
        }
    }
    conclude(rank, task, &totals)?;
    Ok(totals)
}

fn evaluate(rank: &mut Rank, task: &mut impl Task) -> Result<Option<Score>> {
    task.evaluate(rank)?.map(|score| score.over(rank.world)).transpose()
}

fn introduce(
    rank: &mut Rank,
    task: &mut impl Task,
    experiment: &Experiment,
    options: &Training,
) -> Result<()> {
    let learner = match options.method()? {
        Method::AllReduce => "32-bit all-reduce".into(),
        Method::OneBit { after: 0 } => "1-bit SGD".into(),
        Method::OneBit { after } => format!("1-bit SGD after {after} samples"),
        Method::BlockMomentum { block } => format!("block momentum, {block} samples in a block"),
    };
    let parameters = weights(rank, task)?.len();
    rank.say(format!("model: {}, {parameters} parameters", experiment.model))?;
    rank.say(format!("data: {}", experiment.data))?;
    rank.say(format!("learner: {learner}"))?;
    rank.say(format!("minibatch: {} samples over all ranks", experiment.minibatch))
}

fn conclude(rank: &mut Rank, task: &mut impl Task, totals: &Totals) -> Result<()> {
    let weights = finite_weights(rank, task)?;
    let checksum = crc32fast::hash(bytemuck::cast_slice(&weights));
    let mut all = vec![0; rank.world.size()];
    rank.world.all_gather(bytemuck::bytes_of(&checksum), bytemuck::cast_slice_mut(&mut all))?;
    ensure!(
        all.iter().all(|&other: &u32| other == checksum),
        "the ranks ended with different weights; give them the same options and kind of device"
    );
    rank.say(format!("weights: checksum {checksum:08x} on every rank"))?;

    if let Some(score) = evaluate(rank, task)? {
        let (right, loss, samples) =
            (100.0 - score.percent_wrong(), score.mean_loss(), score.samples);
        rank.say(format!("test: accuracy {right:.2}%, loss {loss:.6}, on {samples} samples"))?;
    }
    if totals.samples == 0 {
        return rank.say("nothing was left to train; raise -n, or start afresh with -r");
    }
    let (samples, seconds) = (totals.samples, totals.time.as_secs_f64());
    let speed = samples as f64 / seconds;
    rank.say(format!("throughput: {speed:.1} samples/s, {samples} in {seconds:.2} s"))?;
    rank.say(format!("sent: {} B by each rank", totals.bytes_sent))
}

fn weights(rank: &mut Rank, task: &mut impl Task) -> Result<Vec<f32>> {
    let each = task.learners().iter().map(|learner| learner.weights(&mut rank.engine));
    Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
}

/// A minibatch's loss comes before its update, so a finite one does not vouch for the weights.
fn finite_weights(rank: &mut Rank, task: &mut impl Task) -> Result<Vec<f32>> {
    let weights = weights(rank, task)?;
    let are_finite = weights.iter().all(|weight| weight.is_finite());
    ensure!(are_finite, "training diverged; lower --rate, and start afresh with -r");
    Ok(weights)
}
