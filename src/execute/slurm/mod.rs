//! Slurm's commands: asking for a job, following it and cancelling it.

mod partition;
mod queue;
mod submit;

use std::io::{self, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;

pub use partition::Partition;
pub use queue::{Listing, State, cancel, cancel_if_pending};
pub use submit::{Resources, Submission};

#[derive(Debug, thiserror::Error)]
pub enum SlurmError {
    #[error(
        "cannot run {0}: {1}\n  help: --on needs Slurm's commands; run xrun on the cluster's login node"
    )]
    NotStarted(&'static str, io::Error),
    /// With the command's own message.
    #[error("{0} failed:\n{1}")]
    Refused(&'static str, String),
}

/// Gives what the command printed. Slurm's commands time out by themselves.
fn call(program: &'static str, arguments: &[String], input: &str) -> Result<String, SlurmError> {
    let mut command = Command::new(program);
    // A user's defaults for these would hide our jobs, or make scancel ask questions.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if ["SQUEUE_", "SCANCEL_", "SINFO_"].iter().any(|prefix| text.starts_with(prefix)) {
            command.env_remove(&name);
        }
    }
    let mut run = || {
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input.as_bytes())?;
        stdin.rewind()?;
        // Out of Ctrl-C's reach, so that we always learn what came of it.
        command.args(arguments).stdin(stdin).process_group(0).output()
    };
    let output = run().map_err(|error| SlurmError::NotStarted(program, error))?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim_end().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(SlurmError::Refused(program, text(&output.stderr)))
    }
}
