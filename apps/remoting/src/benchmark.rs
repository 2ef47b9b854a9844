//! What all the apps share: their first arguments, the engine, and timed iterations.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use xrun_cli::{DeviceSpec, Hardware, Precision, TimingLoop, median, say, within};
use xrun_engine::device::{self, Device};
use xrun_engine::{Engine, Graph, Options, StepId};
use xrun_link::Config;
use xrun_remote::{Meter, Remote, Traffic};

const WARM_UPS: usize = 2;

#[derive(clap::Args)]
pub struct Common {
    /// Timed iterations, after two to warm up
    num_iter: NonZero<u32>,
    /// Samples in each iteration
    #[arg(value_parser = within(1..=65_535))]
    pub batch: usize,
    /// A folder with the model's files, or the model's name on the Hugging Face hub
    pub model_path: Option<PathBuf>,
    /// The device to use when NETWORK_CONFIG is not set
    #[arg(long, default_value = "auto")]
    device: Hardware,
    /// The arithmetic. With tf32, a CPU still computes in f32
    #[arg(long, default_value = "f32", value_parser = Precision::among(&[Precision::F32, Precision::Tf32]))]
    precision: Precision,
    /// The same as --precision tf32
    #[arg(long, conflicts_with = "precision")]
    tf32: bool,
    /// Launch kernels one by one, rather than replay each step as a graph
    #[arg(long)]
    no_replay: bool,
}

/// This machine's device. A GPU keeps to repeatable kernels, so that local and remote results are equal.
pub fn open_local(hardware: Hardware) -> device::Result<Box<dyn Device>> {
    let mut device = DeviceSpec::new(hardware);
    device.is_repeatable = true;
    device.open()
}

/// One run of an app.
pub struct Benchmark {
    pub engine: Engine,
    options: Options,
    iterations: usize,
    started: Instant,
    /// Only a remote device has one.
    meter: Option<Meter>,
}

impl Benchmark {
    pub fn start(common: &Common, seed: u64) -> Result<Benchmark> {
        let started = Instant::now();
        let remote = Config::from_env()?.as_ref().map(Remote::connect).transpose()?;
        let meter = remote.as_ref().map(Remote::meter);
        let device: Box<dyn Device> = match remote {
            Some(remote) => Box::new(remote),
            None => open_local(common.device)?,
        };
        let engine = Engine::new(device, seed);
        let mut options = if common.tf32 { Precision::Tf32 } else { common.precision }.options();
        options.replay = !common.no_replay;
        let precision = if options.math.tf32 { "TF32 allowed" } else { "f32" };
        say(format_args!("Device: {}, {precision}", engine.device().name()))?;
        let iterations = common.num_iter.get() as usize;
        Ok(Benchmark { engine, options, iterations, started, meter })
    }

    pub fn compile(&mut self, graph: &Graph) -> Result<StepId> {
        Ok(self.engine.compile(graph, &self.options)?)
    }

    /// Reports what an iteration takes, and gives the last one's result. Each must end by reading
    /// from the device, so that its work is done.
    pub fn time<T>(&mut self, mut iteration: impl FnMut(&mut Engine) -> Result<T>) -> Result<T> {
        let mut result = iteration(&mut self.engine)?;
        (1..WARM_UPS).try_for_each(|_| iteration(&mut self.engine).map(drop))?;
        let (start_up, before) = (self.started.elapsed(), self.traffic());
        let timing = TimingLoop::new(self.iterations);
        let mut times =
            timing.run(|_| iteration(&mut self.engine).map(|last| result = last))?.times;
        let count = times.len();
        let [median, mean] = [median(&mut times), times.iter().sum::<Duration>() / count as u32]
            .map(|time| time.as_secs_f64() * 1e3);
        say(format!("Time: {median:.4} ms per iteration (median of {count}; mean {mean:.4} ms)"))?;
        if let Some((before, after)) = before.zip(self.traffic()) {
            self.report_traffic(after - before)?;
            let Traffic { calls, round_trips, sent, received, .. } = before;
            let (time, bytes) = (start_up.as_secs_f64() * 1e3, sent + received);
            say(format!(
                "Start-up: {time:.1} ms, {calls} calls, {round_trips} round trips, {bytes} bytes"
            ))?;
        }
        Ok(result)
    }

    fn traffic(&self) -> Option<Traffic> {
        self.meter.as_ref().map(Meter::read)
    }

    fn report_traffic(&self, timed: Traffic) -> Result<()> {
        let [calls, round_trips, sent, received] =
            [timed.calls, timed.round_trips, timed.sent, timed.received]
                .map(|total| (total as f64 / self.iterations as f64).round());
        say(format_args!(
            "Traffic: {calls} calls, {round_trips} round trips, {sent} bytes sent, \
             {received} bytes received per iteration"
        ))
    }
}
