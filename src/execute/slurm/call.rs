//! One call of one of Slurm's commands, and what its failure means.

use std::io;
use std::process::Output;
use std::time::{Duration, Instant};

use regex::regex;
use rustix::process::{Pid, Signal, kill_process_group};

use super::environment;
use crate::execute::clock::WATCH_INTERVAL;
use crate::execute::process::short_call;
use crate::execute::signals;

/// How long a command may go on after Ctrl-C. At a full queue, sbatch would sleep for two minutes.
const LAST_WORD: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum SlurmError {
    #[error(
        "cannot run {0}: {1}\n  help: --on needs Slurm's commands; run xrun on the cluster's login node"
    )]
    NotStarted(&'static str, io::Error),
    /// With the command's own message.
    #[error("{0} failed:\n{1}")]
    Refused(&'static str, String),
    #[error("interrupted")]
    Interrupted,
}

/// A failure that a later or a smaller request may not meet.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Obstacle {
    /// The controller gave no answer, so it may or may not have done what was asked.
    Silence,
    /// A limit on the jobs that the user has in the queue.
    OwnLimit,
    /// The same for an account, a QOS or the cluster, which others fill too.
    SharedLimit,
    /// `MaxArraySize` or `max_array_tasks`.
    ArraySize,
}

/// The commands exit with 1 whatever went wrong. These words are from Slurm's `slurm_errno.c`,
/// `job_state_reason.c` and `sbatch.c`, and from the C library. The first that is found counts.
const OBSTACLES: [(Obstacle, &[&str]); 4] = [
    (
        Obstacle::Silence,
        &[
            "Unable to contact slurm controller",
            "Socket timed out",
            "Zero Bytes were transmitted",
            "Header lengths are longer than data received",
            "Unexpected message received",
            "Unexpected missing socket",
            "Communication connection failure",
            "Message send failure",
            "Message receive failure",
            "Rate limit exceeded",
            "in standby mode",
            "Connection timed out",
            "Connection refused",
            "Connection reset",
            "Transport endpoint is not connected",
            "Broken pipe",
        ],
    ),
    (Obstacle::OwnLimit, &["QOSMaxSubmitJobPerUserLimit", "AssocMaxSubmitJobLimit"]),
    (
        Obstacle::SharedLimit,
        &[
            "GrpSubmitJobsLimit",
            "MaxSubmitJobsPerAccount",
            "MaxJobCount limit reached",
            "failed: Resource temporarily unavailable",
            "Unable to create job record",
        ],
    ),
    (Obstacle::ArraySize, &["Invalid job array specification"]),
];

impl SlurmError {
    pub fn obstacle(&self) -> Option<Obstacle> {
        let Self::Refused(_, said) = self else { return None };
        let found = OBSTACLES.iter().find(|(_, words)| words.iter().any(|it| said.contains(it)));
        // Most often a line before this one names the limit. If none does, it may be any.
        let is_unnamed = said.contains("(job submit limit,")
            && !regex!(r"(?-u)error: (QOS|Assoc|Max)[A-Z]").is_match(said);
        found.map(|(obstacle, _)| *obstacle).or(is_unnamed.then_some(Obstacle::OwnLimit))
    }
}

/// Gives what the command printed. Slurm's commands time out by themselves.
pub(super) fn call(
    program: &'static str,
    arguments: &[String],
    input: &str,
) -> Result<String, SlurmError> {
    let call = short_call(program, arguments).full_env(environment::for_commands());
    let call = call.stdin_bytes(input).stdout_capture().stderr_capture();
    // It is scancel that carries Ctrl-C out.
    let output = if program == "scancel" { call.run().map(Some) } else { until_interrupted(&call) };
    let output = output.map_err(|error| SlurmError::NotStarted(program, error))?;
    let output = output.ok_or(SlurmError::Interrupted)?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim_end().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(SlurmError::Refused(program, text(&output.stderr)))
    }
}

fn until_interrupted(call: &duct::Expression) -> io::Result<Option<Output>> {
    let (running, mut noticed) = (call.start()?, None);
    while running.wait_timeout(WATCH_INTERVAL)?.is_none() {
        if signals::interrupted() && noticed.get_or_insert_with(Instant::now).elapsed() > LAST_WORD
        {
            // The whole group, as a site may wrap the command in a script.
            let groups = running.pids().into_iter().filter_map(|pid| Pid::from_raw(pid as i32));
            groups.for_each(|group| _ = kill_process_group(group, Signal::KILL));
            return Ok(None);
        }
    }
    running.into_output().map(Some)
}
