//! A sum of f32s over all ranks.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::value_parser;
use xrun_engine::{DType, Engine, Graph, Options};
use xrun_mpi::World;

use super::Timing;
use super::pace::Pace;
use crate::device::{self, Team};
use crate::first_rank;

#[derive(clap::Args)]
pub struct Arguments {
    /// The floats in each rank's buffer
    #[arg(required = true, value_parser = value_parser!(u32).range(1..=1 << 30))]
    sizes: Vec<u32>,
    #[command(flatten)]
    timing: Timing,
}

pub fn run(Arguments { sizes, timing }: &Arguments, world: &World) -> Result<()> {
    let mut engine = Engine::new(device::open(timing.device, world, Team::Joined)?, 0);
    let (is_joined, ranks) = (engine.device().is_joined(), world.size());
    ensure!(is_joined || ranks > 1, "one CPU has nothing to sum with; start it with mpiexec -n 2");
    let library = if is_joined { "NCCL" } else { world.library().unwrap_or("MPI") };
    first_rank::say(world, format!("Device: {ranks} × {}, {library}", engine.device().name()))?;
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
            time(world, timing.pace(), || {
                Ok(engine.all_reduce(&from, &to).and_then(|()| engine.synchronize())?)
            })?
        } else {
            world.all_reduce_sum(&mut values)?;
            ensure!(wanted.eq(values.iter().copied()), "the sum of {size} floats is wrong");
            // The sum is in place, and zeros stay finite.
            values.fill(0.0);
            time(world, timing.pace(), || Ok(world.all_reduce_sum(&mut values)?))?
        };
        let rate = 4.0 * f64::from(size) / time.as_secs_f64() / 1e9;
        first_rank::say(
            world,
            format!("sum of {size} floats: {:.5} ms, {rate:.3} GB/s", time.as_secs_f64() * 1e3),
        )?;
    }
    Ok(())
}

fn time(world: &World, pace: Pace, mut sum: impl FnMut() -> Result<()>) -> Result<Duration> {
    pace.time(|runs| {
        world.barrier()?;
        let start = Instant::now();
        (0..runs).try_for_each(|_| sum())?;
        first_rank::elapsed(world, start)
    })
}
