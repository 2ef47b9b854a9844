//! `xrun-single-gpu`: out-of-order backprop (Oh et al., EuroSys 2022) beside the ordinary kind.

mod arguments;
mod batches;
mod step;
mod trace;
mod weights;

use std::io::Write;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use xrun_engine::device::Device;
use xrun_engine::{Engine, StepId, cpu::Cpu};

use arguments::{Arguments, DeviceKind, Network, name};
use batches::Batches;
use weights::Snapshot;

fn main() -> ExitCode {
    xrun_cli::exit(run(&Arguments::parse(), &mut std::io::stdout()))
}

fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let Arguments { steps, discard, batch, .. } = *arguments;
    ensure!(
        discard < steps,
        "--discard {discard} leaves none of --steps {steps} to time; lower it"
    );
    let trace_file = arguments.trace.as_deref().map(trace::create).transpose()?;
    let started = Instant::now();
    let mut engine = Engine::new(open(arguments.device)?, arguments.seed);
    let step = step::compile(&mut engine, arguments)?;
    let mut batches = Batches::new(arguments);
    batches.advance(&mut engine)?;
    let before = Snapshot::take(&mut engine, &step.weights)?;

    let model = match arguments.network {
        Network::Densenet { growth } => format!("DenseNet-121, growth {growth}"),
        Network::MobilenetV3 { alpha } => format!("MobileNetV3, alpha {alpha:?}"),
    };
    let plan = engine.summary(step.id);
    let on_gpu = arguments.device == DeviceKind::Cuda;
    writeln!(out, "model: {model}, {} norms", name(arguments.norm))?;
    writeln!(out, "parameters: {}", before.parameters)?;
    writeln!(out, "data: {}", batches.description())?;
    writeln!(
        out,
        "device: {}, {}",
        engine.device().name(),
        if on_gpu && !arguments.exact { "TF32" } else { "f32" }
    )?;
    writeln!(
        out,
        "schedule: {}, {} kernels, {} beside the main stream, {} weight gradients put off",
        name(arguments.schedule),
        plan.kernels,
        plan.side_kernels,
        plan.put_off_gradients
    )?;
    writeln!(out, "ready in {:.2} s", started.elapsed().as_secs_f64())?;

    let mut times = train(&mut engine, step.id, &mut batches, steps, out)?;
    times.sort();
    let kept = steps - discard;
    let seconds = times[..kept as usize].iter().sum::<Duration>().as_secs_f64() / f64::from(kept);

    let after = Snapshot::take(&mut engine, &step.weights)?;
    let (moved, tensors) = (after.moved_since(&before), step.weights.len());
    writeln!(
        out,
        "weights: {moved} of {tensors} tensors moved, checksum {:016x}",
        after.checksum()
    )?;
    writeln!(
        out,
        "time: {:.3} ms per step, the mean of the fastest {kept} of {steps}",
        seconds * 1e3
    )?;
    writeln!(out, "throughput: {:.1} images/sec", f64::from(batch) / seconds)?;
    let mebibytes = engine.device().peak_memory() as f64 / f64::from(1 << 20);
    writeln!(out, "peak {} memory: {mebibytes:.1} MiB", if on_gpu { "GPU" } else { "tensor" })?;

    if let Some(file) = trace_file {
        engine.run(step.id)?;
        let spans = engine.trace(step.id)?;
        trace::write(file, &spans).context("cannot write the trace")?;
        trace::tabulate(out, &spans)?;
    }
    match engine.ceilings(step::math(arguments)) {
        Ok(ceilings) => Ok(trace::print_floor(out, plan, ceilings)?),
        Err(error) => Ok(writeln!(out, "no floor, as the device could not be measured: {error}")?),
    }
}

fn open(kind: DeviceKind) -> Result<Box<dyn Device>> {
    Ok(match kind {
        DeviceKind::Cpu => Box::new(Cpu::new()),
        DeviceKind::Cuda => Box::new(xrun_cli::open_gpu(0, "--device cpu")?),
    })
}

/// Prints each step's loss and gives each step's time, from its launch until the device is idle.
fn train(
    engine: &mut Engine,
    step: StepId,
    batches: &mut Batches,
    steps: u32,
    out: &mut impl Write,
) -> Result<Vec<Duration>> {
    let mut times = Vec::new();
    for number in 1..=steps {
        if number > 1 {
            batches.advance(engine)?;
        }
        let start = Instant::now();
        engine.run(step)?;
        engine.synchronize()?;
        times.push(start.elapsed());

        let loss = engine.read::<f32>(step::LOSS)?[0];
        writeln!(out, "step {number}: loss {loss:.6}")?;
        ensure!(loss.is_finite(), "training diverged at step {number}; lower --rate");
    }
    // The first step had no put-off work to do, so it is charged with the last step's.
    let start = Instant::now();
    engine.finish()?;
    times[0] += start.elapsed();
    Ok(times)
}
