//! What a program prints, and how it ends.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};

/// Prints a line with one write, so that no other rank's output lands inside it.
pub fn say(line: impl Display) -> Result<()> {
    io::stdout().write_all(format!("{line}\n").as_bytes()).context("cannot print")
}

/// The status for an outcome, after printing a failure with its causes.
pub fn exit(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    // Whoever closed the pipe has read all that they want.
    let cause = error.downcast_ref::<io::Error>();
    if cause.is_none_or(|cause| cause.kind() != io::ErrorKind::BrokenPipe) {
        eprintln!("error: {error:#}");
    }
    ExitCode::FAILURE
}

/// The median of one time or more, which are left sorted.
pub fn median(times: &mut [Duration]) -> Duration {
    times.sort();
    (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2
}
