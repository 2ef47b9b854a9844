//! `xrun-inference`: the latency and throughput of LSTM language models and translators.

mod arguments;
mod sequences;
mod workload;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use xrun_cli::{TimingLoop, median, say};
use xrun_engine::{Engine, Error, Graph, Options, StepId};
use xrun_nn::{Norm, Scope};

use arguments::Arguments;

const OUTPUTS: &str = "outputs";
const SEED: u64 = 1;
const OUT_OF_MEMORY: u8 = 3;

fn main() -> ExitCode {
    let arguments = Arguments::from_command_line();
    let Err(error) = run(&arguments) else { return ExitCode::SUCCESS };
    match error.downcast_ref() {
        Some(Error::Device(cause)) if cause.is_out_of_memory() => {
            let advice = if arguments.batch > 1 { "lower -batch" } else { "free some memory" };
            eprintln!("error: {cause}; a batch of {} does not fit, so {advice}", arguments.batch);
            ExitCode::from(OUT_OF_MEMORY)
        }
        _ => xrun_cli::exit(Err(error)),
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    let (batch, device) = (arguments.batch as usize, arguments.device());
    let math = arguments.math.on(device)?;
    let graph = Graph::new();
    let mut net = Scope::new(&graph, Norm::Frozen);
    let outputs = arguments.workload.build(&graph, &mut net, batch);
    graph.output(OUTPUTS, outputs);
    say(format!("Number of parameters\t{}", net.parameter_count()))?;

    let mut engine = Engine::new(device.open().map_err(Error::from)?, SEED);
    say(format!("Device: {}, {}", engine.device().name(), if math.tf32 { "TF32" } else { "f32" }))?;
    say(format!("Data: {batch} synthetic sequences of {} steps", workload::TIME_STEPS))?;
    let pass = engine.compile(&graph, &Options { math, replay: true, ..Options::default() })?;
    sequences::make_inputs(&mut engine, arguments.workload, batch)?;
    time_passes(&mut engine, pass, Duration::ZERO)?;

    say("Timing starts")?;
    let mut times = time_passes(&mut engine, pass, arguments.seconds)?;
    say("Timing ends")?;
    let median = median(&mut times).as_secs_f64();
    let (count, seconds) = (times.len() * batch, times.iter().sum::<Duration>().as_secs_f64());
    say(format!("{} Time: {:.3} ms", if device.is_gpu() { "GPU" } else { "CPU" }, median * 1e3))?;
    let rate = count as f64 / seconds;
    say(format!("Throughput: {rate:.3} sequences/s, {count} in {seconds:.3} s"))?;

    let sample = sequences::sample(&mut engine, OUTPUTS, &outputs.shape())?;
    for (end, values) in ["first", "last"].into_iter().zip(sample) {
        say(format!("Last sequence, {end} step: {values:.6?}"))?;
    }
    if arguments.floor {
        let bytes = net.parameters().iter().map(workload::bytes_read).sum::<usize>() as f64 / 1e9;
        let bandwidth = engine.ceilings(math)?.bandwidth / 1e9;
        let time = bytes / bandwidth * 1e3;
        say(format!("Floor: {time:.3} ms, for {bytes:.2} GB of weights at {bandwidth:.0} GB/s"))?;
    }
    Ok(())
}

/// The time of each pass, from its launch until the device is idle. There is at least one.
fn time_passes(engine: &mut Engine, pass: StepId, limit: Duration) -> Result<Vec<Duration>> {
    let mut timing = TimingLoop::new(usize::MAX);
    timing.time_limit = Some(limit);
    Ok(timing.run(|_| Ok(engine.run(pass).and_then(|()| engine.synchronize())?))?.times)
}
