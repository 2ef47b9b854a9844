//! Single kernels, each checked and then timed.

mod all_reduce;
mod convolution;
mod gemm;
mod lstm;
mod microbenchmark;
mod relu;
mod shape;
mod timing;

use std::time::Duration;

use anyhow::{Context, Result};
use xrun_cli::{DeviceSpec, Precision, say};
use xrun_engine::{Ceilings, Engine};
use xrun_mpi::World;

use microbenchmark::Microbenchmark;
use shape::Shape;
use timing::Timing;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Batched matmuls. A shape is B×M×N×K, for [B, M, N] · [B, N, K]
    Gemm(Sweep<4>),
    /// A convolution with a bias, then the gradients of both. A shape is N×C×H×W×K×R×PADDING×STRIDE
    Conv(Sweep<8>),
    /// ReLU, out of place. A shape is N×C×H×W
    Relu(Sweep<4>),
    /// One LSTM layer, forward and backward. A shape is N×T×I×H: sequences, steps, inputs, cells
    Lstm(Sweep<4>),
    /// A sum of f32s over all ranks, through NCCL on GPUs and MPI on CPUs
    AllReduce(all_reduce::Arguments),
}

#[derive(clap::Args)]
pub struct Sweep<const N: usize> {
    /// Numbers joined by x, such as 1x64x1760x1760
    #[arg(required = true)]
    shapes: Vec<Shape<N>>,
    /// One or several, joined by commas
    #[arg(long, value_delimiter = ',', default_value = "f32")]
    precision: Vec<Precision>,
    /// Halve each shape's first number in f32 and TF32, so that it takes the memory that it does in 16 bits
    #[arg(long)]
    halve: bool,
    #[command(flatten)]
    timing: Timing,
}

/// What one pass of a kernel took.
struct Figure {
    pass: &'static str,
    time: Duration,
    work: Work,
}

enum Work {
    Operations(f64),
    Bytes(f64),
}

pub fn run(command: &Command, world: &World) -> Result<()> {
    match command {
        Command::Gemm(sweep) => sweep.run(world, gemm::measure),
        Command::Conv(sweep) => sweep.run(world, convolution::measure),
        Command::Relu(sweep) => sweep.run(world, relu::measure),
        Command::Lstm(sweep) => sweep.run(world, lstm::measure),
        Command::AllReduce(arguments) => all_reduce::run(arguments, world),
    }
}

impl<const N: usize> Sweep<N> {
    fn run(
        &self,
        world: &World,
        measure: fn(&mut Microbenchmark, [usize; N]) -> Result<Vec<Figure>>,
    ) -> Result<()> {
        let device = DeviceSpec::for_rank(self.timing.device, world);
        self.precision.iter().try_for_each(|&precision| device.check(precision))?;
        device.warn_if_shared(world)?;
        let open = || device.open().map(|device| Engine::new(device, 0));
        // This one keeps a GPU's context alive, while each shape gets an engine and so memory of its own.
        let mut first = open()?;
        say(format_args!("Device: {}", first.device().name()))?;
        say("Data: synthetic, from a seed")?;
        for &precision in &self.precision {
            let ceilings = first.ceilings_in(precision.dtype(), precision.options().math)?;
            let (rate, bandwidth) = (ceilings.rate / 1e12, ceilings.bandwidth / 1e9);
            say(format_args!("Ceilings in {precision}: {rate:.3} TFLOP/s, {bandwidth:.1} GB/s"))?;
            for shape in &self.shapes {
                let mut sizes = shape.0;
                if self.halve && !precision.dtype().is_half() {
                    sizes[0] = sizes[0].div_ceil(2);
                }
                let figures =
                    measure(&mut Microbenchmark::new(open()?, precision, self.timing), sizes);
                for figure in figures.with_context(|| format!("{shape} in {precision}"))? {
                    let (pass, text) = (figure.pass, figure.text(ceilings));
                    say(format_args!("{pass} {shape} {precision}: {text}"))?;
                }
            }
        }
        Ok(())
    }
}

impl Figure {
    fn text(&self, ceilings: Ceilings) -> String {
        let (amount, ceiling, scale, unit) = match self.work {
            Work::Operations(count) => (count, ceilings.rate, 1e12, "TFLOP/s"),
            Work::Bytes(count) => (count, ceilings.bandwidth, 1e9, "GB/s"),
        };
        let (seconds, rate) = (self.time.as_secs_f64(), amount / self.time.as_secs_f64());
        let (milliseconds, percent) = (seconds * 1e3, 100.0 * rate / ceiling);
        format!("{milliseconds:.5} ms, {:.4} {unit}, {percent:.1}% of the ceiling", rate / scale)
    }
}

/// The product of some sizes, which may be past what an integer holds.
fn product(sizes: &[usize]) -> f64 {
    sizes.iter().map(|&size| size as f64).product()
}
