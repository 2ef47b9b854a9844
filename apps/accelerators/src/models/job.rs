//! What training and inference share: the settings, the engine, and the lines that they print.

use std::borrow::Cow;
use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use xrun_engine::{Engine, Graph, Random, StepId};
use xrun_models::Scope;
use xrun_mpi::World;

use super::arguments::Common;
use super::set::{Column, Part, Set, Source};
use super::stopwatch::{Round, Stopwatch};
use super::workloads::{Defaults, Workload};
use crate::device::{self, Team};
use crate::first_rank;
use crate::precision::Precision;

pub struct Job<'a> {
    pub arguments: &'a Common,
    pub world: &'a World,
    pub workload: Box<dyn Workload>,
    pub defaults: Defaults,
    pub precision: Precision,
    pub batch: usize,
    pub is_on_gpu: bool,
    start: Instant,
}

impl<'a> Job<'a> {
    pub fn new(arguments: &'a Common, world: &'a World) -> Result<Job<'a>> {
        let (start, workload) = (Instant::now(), arguments.model.workload(arguments.sizes)?);
        let (defaults, is_on_gpu) = (workload.defaults(), arguments.device.gpu_for(0).is_some());
        let usual = if is_on_gpu { defaults.precision } else { Precision::F32 };
        let precision = arguments.precision.unwrap_or(usual);
        device::check_precision(arguments.device, precision)?;
        let batch = arguments.batch.unwrap_or(defaults.batch);
        Ok(Job { arguments, world, workload, defaults, precision, batch, is_on_gpu, start })
    }

    /// The user's arrays for these columns, or else samples that are yet to be generated.
    pub fn set(&self, columns: Vec<Column>) -> Result<Set> {
        let Some(path) = &self.arguments.data else {
            self.workload.check(&columns).context("change --side")?;
            let rows = self.arguments.samples.unwrap_or(self.defaults.samples);
            return Ok(Set { columns, rows, source: Source::Generated(Part::Training) });
        };
        let set = Set::read(path, columns)?;
        self.workload.check(&set.columns).with_context(|| path.display().to_string())?;
        Ok(set)
    }

    /// The values of each of a set's columns.
    pub fn values<'s>(&self, set: &'s Set) -> Cow<'s, [Vec<f32>]> {
        match set.source {
            Source::Given(ref values) => values.into(),
            Source::Generated(part) => {
                self.workload.generate(set.rows, part, self.arguments.seed).into()
            }
        }
    }

    pub fn engine(&self, team: Team) -> Result<Engine> {
        Ok(Engine::new(device::open(self.arguments.device, self.world, team)?, self.arguments.seed))
    }

    /// Gives this rank noise of its own, if the model draws any.
    pub fn seed_noise(&self, engine: &mut Engine) -> Result<()> {
        if engine.length::<f32>(Graph::NOISE).is_ok() {
            let purpose = format!("noise of rank {}", self.world.rank());
            let seed = Random::new(self.arguments.seed, &purpose).uniform();
            engine.write(Graph::NOISE, &[0.0, seed])?;
        }
        Ok(())
    }

    /// Prints a line on the first rank.
    pub fn say(&self, line: impl Display) -> Result<()> {
        first_rank::say(self.world, line)
    }

    pub fn describe(&self, engine: &Engine, net: &Scope, set: &Set) -> Result<()> {
        self.say(format!("device: {}", engine.device().name()))?;
        self.say(format!("ranks: {}, each with a batch of {}", self.world.size(), self.batch))?;
        self.say(format!("parameters: {}", net.parameter_count()))?;
        self.say(match &self.arguments.data {
            Some(path) => format!("data: {} samples from {}", set.rows, path.display()),
            None => format!("data: {} synthetic samples, seed {}", set.rows, self.arguments.seed),
        })
    }

    pub fn say_ready(&self, engine: &Engine, step: StepId) -> Result<()> {
        let (kernels, seconds) = (engine.summary(step).kernels, self.start.elapsed().as_secs_f64());
        self.say(format!("ready in {seconds:.1} s, with {kernels} kernels in a batch"))
    }

    /// Times rounds until a bound is reached, and gives the steps and their time. `run` gets each
    /// round and the steps before it, and says how many steps it started.
    pub fn time(
        &self,
        engine: &mut Engine,
        mut run: impl FnMut(&mut Engine, Round, usize) -> Result<usize>,
    ) -> Result<(usize, Duration)> {
        engine.finish()?;
        self.world.barrier()?;
        self.say("Timing starts")?;
        let mut stopwatch = Stopwatch::start(self.arguments);
        while let Some(round) = stopwatch.next(self.world)? {
            stopwatch.done += run(engine, round, stopwatch.done)?;
            engine.finish()?;
        }
        self.world.barrier()?;
        let elapsed = stopwatch.elapsed();
        self.say("Timing ends")?;
        Ok((stopwatch.done, elapsed))
    }

    /// Reports a timed region, in each step of which each rank took so many `batches`.
    pub fn report(
        &self,
        engine: &Engine,
        mode: &str,
        (steps, time): (usize, Duration),
        batches: usize,
    ) -> Result<()> {
        let samples = steps * batches * self.batch * self.world.size();
        let (model, precision, seconds) =
            (self.arguments.model, self.precision, time.as_secs_f64());
        self.say(format!("{model} {mode} {precision}: {:.2} samples/s", samples as f64 / seconds))?;
        self.say(format!("timed: {samples} samples, {steps} steps, {seconds:.3} s"))?;
        let mebibytes = engine.device().peak_memory() as f64 / f64::from(1 << 20);
        self.say(format!("peak device memory: {mebibytes:.1} MiB"))
    }
}
