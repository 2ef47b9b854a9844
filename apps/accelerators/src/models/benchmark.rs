//! What training and inference share: the settings, the engine, and the lines that they print.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use xrun_cli::{DeviceSpec, Precision, Round, Rounds, TimingLoop, Trace, floor, say_once};
use xrun_engine::{Engine, Graph, Random, StepId};
use xrun_mpi::World;
use xrun_nn::Scope;

use super::arguments::{Common, MOST_STEPS};
use super::set::{Column, Part, Set, Source};
use super::workloads::{Defaults, Workload};

const DEFAULT_TIME: Duration = Duration::from_secs(5);

pub struct Benchmark<'a> {
    pub arguments: &'a Common,
    pub world: &'a World,
    pub workload: Box<dyn Workload>,
    pub defaults: Defaults,
    pub precision: Precision,
    pub batch: usize,
    pub device: DeviceSpec,
    start: Instant,
    trace: Cell<Option<Trace>>,
}

impl<'a> Benchmark<'a> {
    /// `weights` is the file that the run reads them from or saves them to.
    pub fn new(
        arguments: &'a Common,
        weights: Option<&PathBuf>,
        world: &'a World,
    ) -> Result<Benchmark<'a>> {
        let (start, workload) = (Instant::now(), arguments.model.workload(arguments.sizes)?);
        let (defaults, device) =
            (workload.defaults(), DeviceSpec::for_rank(arguments.device, world));
        let usual = if device.is_gpu() { defaults.precision } else { Precision::F32 };
        let precision = arguments.precision.unwrap_or(usual);
        device.check(precision)?;
        device.warn_if_shared(world)?;
        let batch = arguments.batch.unwrap_or(defaults.batch);
        let trace = arguments.trace.as_deref().filter(|_| world.rank() == 0);
        let trace = trace.map(|path| Trace::create(path, arguments.data.iter().chain(weights)));
        let trace = trace.transpose()?.into();
        Ok(Benchmark {
            arguments,
            world,
            workload,
            defaults,
            precision,
            batch,
            device,
            start,
            trace,
        })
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
        say_once(self.world, line)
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

    /// Times rounds of steps until a bound is reached, and gives the steps and their time. `start`
    /// only starts those of a round; the host waits for the device between rounds.
    pub fn time(
        &self,
        engine: &mut Engine,
        mut start: impl FnMut(&mut Engine, &mut Round) -> Result<()>,
    ) -> Result<(usize, Duration)> {
        let Common { steps, seconds, .. } = *self.arguments;
        let mut timing = TimingLoop::new(steps.unwrap_or(MOST_STEPS));
        timing.time_limit = seconds.or(steps.is_none().then_some(DEFAULT_TIME));
        (timing.rounds, timing.world) = (Rounds::Growing, Some(self.world));
        engine.finish()?;
        self.world.barrier()?;
        self.say("Timing starts")?;
        let timings = timing.run(|round| {
            start(engine, round)?;
            Ok(engine.finish()?)
        })?;
        self.say("Timing ends")?;
        Ok((timings.runs, timings.elapsed))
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

    /// Writes the trace and prints the floor, if they are wanted. This changes the weights in training.
    pub fn trace(&self, engine: &mut Engine, step: StepId) -> Result<()> {
        let Some(trace) = self.trace.take() else { return Ok(()) };
        trace.record(engine, step)?;
        self.say(floor(engine, step, self.precision.dtype(), self.precision.options().math))
    }
}
