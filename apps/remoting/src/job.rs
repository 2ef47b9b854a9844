//! What all the apps share: their first arguments, the engine, and timed iterations.

use std::io::Write;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use xrun_engine::{Engine, Graph, Math, Options, StepId};

use crate::device::Hardware;

const WARM_UPS: usize = 2;

#[derive(clap::Args)]
pub struct Common {
    /// Timed iterations, after two to warm up
    num_iter: NonZero<u32>,
    /// Samples in each iteration
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    batch: u16,
    /// A folder with the model's files, or the model's name on the Hugging Face hub
    pub model_path: Option<PathBuf>,
    /// The device to use when NETWORK_CONFIG is not set
    #[arg(long, default_value = "auto")]
    device: Hardware,
    /// Let a GPU round the factors of products and convolutions to TF32
    #[arg(long)]
    tf32: bool,
    /// Launch kernels one by one, rather than replay each step as a graph
    #[arg(long)]
    no_replay: bool,
}

impl Common {
    pub fn batch(&self) -> usize {
        self.batch.into()
    }
}

/// One run of an app.
pub struct Job<'a> {
    pub engine: Engine,
    options: Options,
    iterations: usize,
    out: &'a mut dyn Write,
}

impl<'a> Job<'a> {
    pub fn start(common: &Common, seed: u64, out: &'a mut dyn Write) -> Result<Job<'a>> {
        let engine = Engine::new(common.device.open()?, seed);
        let precision = if common.tf32 { "TF32 allowed" } else { "f32" };
        writeln!(out, "Device: {}, {precision}", engine.device().name())?;
        let math = Math { tf32: common.tf32, tuned: true };
        let options = Options { math, replay: !common.no_replay, ..Options::default() };
        Ok(Job { engine, options, iterations: common.num_iter.get() as usize, out })
    }

    pub fn compile(&mut self, graph: &Graph) -> Result<StepId> {
        Ok(self.engine.compile(graph, &self.options)?)
    }

    pub fn say(&mut self, line: impl std::fmt::Display) -> Result<()> {
        Ok(writeln!(self.out, "{line}")?)
    }

    /// Reports what an iteration takes, and gives the last one's result. Each must end by reading
    /// from the device, so that its work is done.
    pub fn time<T>(&mut self, mut iteration: impl FnMut(&mut Engine) -> Result<T>) -> Result<T> {
        let mut result = iteration(&mut self.engine)?;
        (1..WARM_UPS).try_for_each(|_| iteration(&mut self.engine).map(drop))?;
        let mut times = Vec::new();
        for _ in 0..self.iterations {
            let start = Instant::now();
            result = iteration(&mut self.engine)?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        times.sort_by(f64::total_cmp);
        let count = times.len();
        let (median, mean) = (
            (times[(count - 1) / 2] + times[count / 2]) / 2.0,
            times.iter().sum::<f64>() / count as f64,
        );
        self.say(format_args!(
            "Time: {median:.4} ms per iteration (median of {count}; mean {mean:.4} ms)"
        ))?;
        Ok(result)
    }
}
