//! One run on one device: how a schedule compiles the step, how steps are timed, and what is printed.

use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use xrun_cli::{DeviceSpec, Hardware, Precision, TimingLoop, Trace, floor, say, spelling};
use xrun_engine::device::Device;
use xrun_engine::{Engine, Graph, Math, Options, Order, StepId};
use xrun_link::Config;
use xrun_remote::Remote;

use crate::arguments::{Arguments, Schedule};
use crate::feed::Feed;
use crate::step::Training;
use crate::weights::Snapshot;

pub struct Benchmark<'a> {
    pub engine: Engine,
    pub precision: Precision,
    arguments: &'a Arguments,
    math: Math,
    is_gpu: bool,
    is_remote: bool,
    started: Instant,
    trace: Option<Trace>,
}

impl<'a> Benchmark<'a> {
    /// Opens this machine's device, or that of a server.
    pub fn start(arguments: &'a Arguments, server: Option<Config>) -> Result<Benchmark<'a>> {
        let trace = arguments.trace.as_deref().map(|path| Trace::create(path, arguments.files()));
        let trace = trace.transpose()?;
        let (started, is_remote) = (Instant::now(), server.is_some());
        let (device, is_gpu, precision): (Box<dyn Device>, _, _) = match server {
            Some(server) => {
                let remote = Remote::connect(&server)?;
                let is_gpu = remote.overlaps_streams();
                let precision = arguments.math.precision(is_gpu)?;
                // A server's GPU refuses by itself a precision that it lacks.
                if !is_gpu {
                    DeviceSpec::new(Hardware::Cpu).check(precision)?;
                }
                (Box::new(remote), is_gpu, precision)
            }
            None => {
                let mut device = DeviceSpec::new(arguments.device);
                device.variant = arguments.kernel_variant;
                let precision = arguments.math.precision(device.has(Precision::Tf32))?;
                device.check(precision)?;
                (device.open()?, device.is_gpu(), precision)
            }
        };
        let (engine, math) = (Engine::new(device, arguments.seed), arguments.math.math(precision));
        Ok(Benchmark { engine, precision, arguments, math, is_gpu, is_remote, started, trace })
    }

    /// Under `ooo-fixed`, the gradients of the weights in `put_off` wait for the next step.
    pub fn compile(&mut self, graph: &Graph, put_off: Vec<String>) -> Result<StepId> {
        let Arguments { schedule, memory_cap, .. } = *self.arguments;
        let order = match schedule {
            Schedule::Base | Schedule::Graph => Order::Usual,
            Schedule::Ooo => Order::Profiled { memory_cap },
            Schedule::OooFixed => Order::TwoStreams { put_off },
        };
        let replay = schedule != Schedule::Base;
        let options = Options { math: self.math, order, replay, ..Options::default() };
        Ok(self.engine.compile(graph, &options)?)
    }

    pub fn say_ready(
        &self,
        step: StepId,
        model: &str,
        parameters: usize,
        data: &str,
    ) -> Result<()> {
        let summary = self.engine.summary(step);
        say(format!("model: {model}\nparameters: {parameters}\ndata: {data}"))?;
        let precision = spelling(self.precision).replace("tf", "TF");
        say(format!("device: {}, {precision}", self.engine.device().name()))?;
        say(format!(
            "schedule: {}, {} kernels, {} beside the main stream, {} weight gradients put off",
            spelling(self.arguments.schedule),
            summary.kernels,
            summary.side_kernels,
            summary.put_off_gradients
        ))?;
        // A server does not tell whose its kernels are.
        let own = self.engine.own_tensor_core_kernels(step);
        if self.is_gpu && !self.is_remote {
            say(format!("own tensor-core kernels: {own} of {}", summary.kernels))?;
        }
        say(format!("ready in {:.2} s", self.started.elapsed().as_secs_f64()))
    }

    /// [`Benchmark::time`] for a step that trains, with its losses and what became of the weights.
    pub fn train(
        &mut self,
        step: StepId,
        training: &Training,
        feed: &mut dyn Feed,
        steps: usize,
        mut after: impl FnMut(&mut Engine, usize) -> Result<()>,
    ) -> Result<Timed> {
        let start = Instant::now();
        let before = Snapshot::take(&mut self.engine, &training.weights)?;
        // Fingerprints are no part of the way to the first step.
        self.started += start.elapsed();
        let timed = self.time(step, feed, steps, |engine, number| {
            training.say_loss(engine, number)?;
            after(engine, number)
        })?;
        let now = Snapshot::take(&mut self.engine, &training.weights)?;
        let (moved, tensors, checksum) =
            (now.moved_since(&before), training.weights.len(), now.checksum());
        say(format!("weights: {moved} of {tensors} tensors moved, checksum {checksum:016x}"))?;
        training.say_loss_scale(&mut self.engine)?;
        Ok(timed)
    }

    /// Times each step from its launch until the device is idle, and then calls `after` with its number.
    pub fn time(
        &mut self,
        step: StepId,
        feed: &mut dyn Feed,
        steps: usize,
        mut after: impl FnMut(&mut Engine, usize) -> Result<()>,
    ) -> Result<Timed> {
        let style = ProgressStyle::with_template("{wide_bar} step {pos} of {len}, {eta} left")?;
        let bar = ProgressBar::new(steps as u64).with_style(style);
        let bar = bar.with_finish(ProgressFinish::AndClear);
        let (engine, mut first) = (&mut self.engine, None);
        feed.advance(engine)?;
        let timings = TimingLoop::new(steps).run(|round| {
            let number = round.done + 1;
            engine.run(step)?;
            if number < steps && feed.is_timed() {
                feed.advance(engine)?;
            }
            engine.synchronize()?;
            round.stop_clock();

            first.get_or_insert_with(|| self.started.elapsed());
            bar.suspend(|| after(engine, number))?;
            bar.inc(1);
            if number < steps && !feed.is_timed() {
                feed.advance(engine)?;
            }
            Ok(())
        })?;
        // The first step had no deferred work to do, so it is charged with the last step's.
        let (start, mut times) = (Instant::now(), timings.times);
        engine.finish()?;
        times[0] += start.elapsed();
        times.sort();
        Ok(Timed { times, first: first.unwrap_or_default(), elapsed: timings.elapsed })
    }

    /// The speed and the memory, for a batch of so many things of one name.
    pub fn report(&self, timed: &Timed, discard: usize, batch: usize, things: &str) -> Result<()> {
        let (steps, kept) = (timed.times.len(), timed.times.len() - discard);
        let seconds = timed.times[..kept].iter().sum::<Duration>().as_secs_f64() / kept as f64;
        let milliseconds = seconds * 1e3;
        say(format!("first step: done {:.2} s after the start", timed.first.as_secs_f64()))?;
        say(format!(
            "time: {milliseconds:.3} ms per step, the mean of the fastest {kept} of {steps}"
        ))?;
        say(format!("throughput: {:.1} {things}/sec", batch as f64 / seconds))?;
        let mebibytes = self.engine.device().peak_memory() as f64 / f64::from(1 << 20);
        let memory = if self.is_gpu { "GPU" } else { "tensor" };
        say(format!("peak {memory} memory: {mebibytes:.1} MiB"))
    }

    /// Writes the trace, if one is wanted. It takes two more steps, which change the weights.
    pub fn trace(&mut self, step: StepId) -> Result<()> {
        self.trace.take().map_or(Ok(()), |trace| trace.record(&mut self.engine, step))
    }

    pub fn say_floor(&mut self, step: StepId) -> Result<()> {
        say(floor(&mut self.engine, step, self.precision.dtype(), self.math))
    }
}

/// What the steps took.
pub struct Timed {
    /// The fastest first.
    times: Vec<Duration>,
    /// From the start of the program to the end of the first.
    first: Duration,
    /// For all, with what was done between them.
    pub elapsed: Duration,
}
