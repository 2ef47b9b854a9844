//! Slurm's commands: asking for a job, following it and cancelling it.

mod partition;
mod queue;
mod submit;

use std::io;

use super::process::short_call;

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
    // A user's defaults for these would hide our jobs, or make scancel ask questions.
    let env = std::env::vars_os().filter(|(name, _)| {
        let name = name.to_string_lossy();
        !["SQUEUE_", "SCANCEL_", "SINFO_"].iter().any(|prefix| name.starts_with(prefix))
    });
    let call = short_call(program, arguments).full_env(env).stdin_bytes(input);
    let output = call.stdout_capture().stderr_capture().run();
    let output = output.map_err(|error| SlurmError::NotStarted(program, error))?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim_end().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(SlurmError::Refused(program, text(&output.stderr)))
    }
}
