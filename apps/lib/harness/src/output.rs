//! What a program prints, and how it ends.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use xrun_mpi::World;

/// Prints a line with one write, so that no other rank's output lands inside it.
pub fn say(line: impl Display) -> Result<()> {
    io::stdout().write_all(format!("{line}\n").as_bytes()).context("cannot print")
}

/// Prints a line about the whole job, on the first rank alone.
pub fn say_once(world: &World, line: impl Display) -> Result<()> {
    if world.rank() == 0 { say(line) } else { Ok(()) }
}

/// The status for an outcome, after printing a failure with its causes.
pub fn exit(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if !is_closed_pipe(&error) {
        eprintln!("error: {error:#}");
    }
    ExitCode::FAILURE
}

/// The whole `main` of a program that mpiexec or srun may start. One rank alone ends as with [`exit`].
pub fn run_ranks(program: impl FnOnce(&World) -> Result<()>) -> ExitCode {
    let mut quiet_status = None;
    let status = xrun_mpi::run(|world| match program(world) {
        Err(error) if world.size() == 1 && is_closed_pipe(&error) => {
            quiet_status = Some(ExitCode::FAILURE);
            Ok(())
        }
        outcome => outcome,
    });
    quiet_status.unwrap_or(status)
}

/// Whoever closed the pipe has read all that they want, and needs no message.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|cause: &io::Error| cause.kind() == io::ErrorKind::BrokenPipe)
}
