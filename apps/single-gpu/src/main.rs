//! `xrun-single-gpu`: out-of-order backprop (Oh et al., EuroSys 2022) beside the ordinary kind.

mod arguments;
mod batches;
mod step;
mod trace;
mod weights;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use xrun_cli::{DeviceSpec, TimingLoop, say, spelling};
use xrun_engine::{Engine, StepId};

use arguments::{Arguments, Network};
use batches::Batches;
use weights::Snapshot;

fn main() -> ExitCode {
    xrun_cli::exit(run(&Arguments::parse()))
}

fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { steps, discard, batch, .. } = *arguments;
    ensure!(
        discard < steps,
        "--discard {discard} leaves none of --steps {steps} to time; lower it"
    );
    let trace_file = arguments.trace.as_deref().map(trace::create).transpose()?;
    let started = Instant::now();
    let mut device = DeviceSpec::new(arguments.device);
    device.variant = arguments.kernel_variant;
    let math = arguments.math.on(device)?;
    let mut engine = Engine::new(device.open()?, arguments.seed);
    let step = step::compile(&mut engine, arguments, math)?;
    let mut batches = Batches::new(arguments);
    batches.advance(&mut engine)?;
    let before = Snapshot::take(&mut engine, &step.weights)?;

    let model = match arguments.network {
        Network::Densenet { growth } => format!("DenseNet-121, growth {growth}"),
        Network::MobilenetV3 { alpha } => format!("MobileNetV3, alpha {alpha:?}"),
    };
    let summary = engine.summary(step.id);
    say(format!("model: {model}, {} norms", spelling(arguments.norm)))?;
    say(format!("parameters: {}", step.parameters))?;
    say(format!("data: {}", batches.description()))?;
    say(format!("device: {}, {}", engine.device().name(), if math.tf32 { "TF32" } else { "f32" }))?;
    say(format!(
        "schedule: {}, {} kernels, {} beside the main stream, {} weight gradients put off",
        spelling(arguments.schedule),
        summary.kernels,
        summary.side_kernels,
        summary.put_off_gradients
    ))?;
    if device.is_gpu() {
        let own = engine.own_tensor_core_kernels(step.id);
        say(format!("own tensor-core kernels: {own} of {}", summary.kernels))?;
    }
    say(format!("ready in {:.2} s", started.elapsed().as_secs_f64()))?;

    let mut times = train(&mut engine, step.id, &mut batches, steps as usize)?;
    times.sort();
    let kept = steps - discard;
    let seconds = times[..kept as usize].iter().sum::<Duration>().as_secs_f64() / f64::from(kept);

    let after = Snapshot::take(&mut engine, &step.weights)?;
    let (moved, tensors, checksum) =
        (after.moved_since(&before), step.weights.len(), after.checksum());
    say(format!("weights: {moved} of {tensors} tensors moved, checksum {checksum:016x}"))?;
    let milliseconds = seconds * 1e3;
    say(format!("time: {milliseconds:.3} ms per step, the mean of the fastest {kept} of {steps}"))?;
    say(format!("throughput: {:.1} images/sec", f64::from(batch) / seconds))?;
    let mebibytes = engine.device().peak_memory() as f64 / f64::from(1 << 20);
    let memory = if device.is_gpu() { "GPU" } else { "tensor" };
    say(format!("peak {memory} memory: {mebibytes:.1} MiB"))?;

    if let Some(file) = trace_file {
        engine.run(step.id)?;
        let spans = engine.trace(step.id)?;
        trace::write(file, &spans).context("cannot write the trace")?;
        say(trace::table(&spans))?;
    }
    say(match engine.ceilings(math) {
        Ok(ceilings) => trace::floor(summary, ceilings),
        Err(error) => format!("no floor, as the device could not be measured: {error}"),
    })
}

/// Prints each step's loss and gives each step's time, from its launch until the device is idle.
fn train(
    engine: &mut Engine,
    step: StepId,
    batches: &mut Batches,
    steps: usize,
) -> Result<Vec<Duration>> {
    let mut timings = TimingLoop::new(steps).run(|round| {
        engine.run(step)?;
        engine.synchronize()?;
        round.stop_clock();

        let (number, loss) = (round.done + 1, engine.read::<f32>(step::LOSS)?[0]);
        say(format!("step {number}: loss {loss:.6}"))?;
        ensure!(loss.is_finite(), "training diverged at step {number}; lower --rate");
        if number < steps {
            batches.advance(engine)?;
        }
        Ok(())
    })?;
    // The first step had no deferred work to do, so it is charged with the last step's.
    let start = Instant::now();
    engine.finish()?;
    timings.times[0] += start.elapsed();
    Ok(timings.times)
}
