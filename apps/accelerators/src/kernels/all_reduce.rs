//! A sum of f32s over all ranks.

use anyhow::{Result, ensure};
use clap::value_parser;
use xrun_cli::{DeviceSpec, say_once};
use xrun_engine::{DType, Engine, Graph, Options};
use xrun_mpi::World;

use super::timing::Timing;

#[derive(clap::Args)]
pub struct Arguments {
    /// The floats in each rank's buffer
    #[arg(required = true, value_parser = value_parser!(u32).range(1..=1 << 30))]
    sizes: Vec<u32>,
    #[command(flatten)]
    timing: Timing,
}

pub fn run(Arguments { sizes, timing }: &Arguments, world: &World) -> Result<()> {
    let mut engine = Engine::new(DeviceSpec::for_rank(timing.device, world).open_joined(world)?, 0);
    let (is_joined, ranks) = (engine.device().is_joined(), world.size());
    ensure!(is_joined || ranks > 1, "one CPU has nothing to sum with; start it with mpiexec -n 2");
    let library = if is_joined { "NCCL" } else { world.library().unwrap_or("MPI") };
    say_once(world, format!("Device: {ranks} × {}, {library}", engine.device().name()))?;
    for (number, &size) in sizes.iter().enumerate() {
        // Small whole numbers, whose sums are exact and differ from place to place.
        let times =
            |factor: usize| (0..size as usize).map(move |at| (factor * (1 + at % 7)) as f32);
        let (mut values, wanted) =
            (times(world.rank() + 1).collect::<Vec<_>>(), times(ranks * (ranks + 1) / 2));
        let time = if is_joined {
            let (graph, [from, to]) =
                (Graph::new(), ["from", "to"].map(|name| format!("{name}.{number}")));
            for name in [&from, &to] {
                graph.input(name, DType::F32, &[values.len()]);
            }
            engine.compile(&graph, &Options::default())?;
            engine.write(&from, &values)?;
            engine.all_reduce(&from, &to)?;
            ensure!(wanted.eq(engine.read::<f32>(&to)?), "the sum of {size} floats is wrong");
            timing.time(Some(world), |runs| {
                let sum = |_| engine.all_reduce(&from, &to).and_then(|()| engine.synchronize());
                Ok((0..runs).try_for_each(sum)?)
            })?
        } else {
            world.all_reduce_sum_blocking(&mut values)?;
            ensure!(wanted.eq(values.iter().copied()), "the sum of {size} floats is wrong");
            // The sum is in place, and zeros stay finite.
            values.fill(0.0);
            timing.time(Some(world), |runs| {
                Ok((0..runs).try_for_each(|_| world.all_reduce_sum_blocking(&mut values))?)
            })?
        };
        let (milliseconds, bytes) = (time.as_secs_f64() * 1e3, 4.0 * f64::from(size));
        let rate = bytes / time.as_secs_f64() / 1e9;
        say_once(world, format!("sum of {size} floats: {milliseconds:.5} ms, {rate:.3} GB/s"))?;
    }
    Ok(())
}
