//! What the first rank does for all.

use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::Result;
use xrun_mpi::World;

/// Prints a line about the whole job, once.
pub fn say(world: &World, line: impl Display) -> Result<()> {
    if world.rank() == 0 { xrun_cli::say(line) } else { Ok(()) }
}

/// The time since `start` by the first rank's clock, so that all ranks decide alike how long to go on.
pub fn elapsed(world: &World, start: Instant) -> Result<Duration> {
    let mut seconds = start.elapsed().as_secs_f64().to_ne_bytes();
    world.broadcast(0, &mut seconds)?;
    Ok(Duration::from_secs_f64(f64::from_ne_bytes(seconds)))
}
