//! The user's jobs as squeue lists them, and cancelling some of them.

use std::collections::HashMap;
use std::time::Instant;

use super::{SlurmError, State, call};

/// For a job that ended and was forgotten before Slurm told its id.
pub const UNKNOWN_ID: &str = "?";

/// All of the user's jobs at one moment, by name and place in their array.
pub struct Listing {
    pub time: Instant,
    jobs: HashMap<(String, Option<usize>), (String, State)>,
}

impl Listing {
    pub fn take() -> Result<Self, SlurmError> {
        let time = Instant::now();
        let format = "--format=%j|%K|%i|%T|%r|%P";
        let options = ["--me", "--all", "--array", "--states=all", "--noheader", format];
        let text = call("squeue", &options.map(str::to_owned), "")?;
        let jobs = text.lines().filter_map(|line| {
            let [name, task, id, state, rest] = Vec::from_iter(line.splitn(5, '|'))[..] else {
                return None;
            };
            let (reason, partitions) = rest.rsplit_once('|').unwrap_or((rest, ""));
            let state = State::read(state, reason, partitions);
            Some(((name.to_owned(), task.parse().ok()), (id.to_owned(), state)))
        });
        Ok(Self { time, jobs: jobs.collect() })
    }

    /// The id and the state. The tasks of an array that were cancelled unstarted share one line.
    pub fn find(&self, name: &str, task: usize) -> Option<&(String, State)> {
        [Some(task), None].into_iter().find_map(|task| self.jobs.get(&(name.to_owned(), task)))
    }

    /// Whether a job will yet leave the queue, other than one that xrun itself runs in.
    pub fn has_jobs_to_end(&self) -> bool {
        let own = std::env::var("SLURM_JOB_ID").ok();
        let mut others = self.jobs.values().filter(|(id, _)| Some(id) != own.as_ref());
        others.any(|(_, state)| state.is_live() || *state == State::Completing)
    }
}

pub fn cancel(ids: &[String]) -> Result<(), SlurmError> {
    scancel(&["--quiet".into()], ids)
}

pub fn cancel_if_pending(ids: &[String]) -> Result<(), SlurmError> {
    scancel(&["--quiet".into(), "--state=PENDING".into()], ids)
}

pub fn cancel_named(name: &str) -> Result<(), SlurmError> {
    cancel(&[format!("--name={name}")])
}

fn scancel(options: &[String], jobs: &[String]) -> Result<(), SlurmError> {
    let jobs = Vec::from_iter(jobs.iter().filter(|job| *job != UNKNOWN_ID).cloned());
    // With no job, the options would choose among all of the user's.
    if jobs.is_empty() { Ok(()) } else { call("scancel", &[options, &jobs].concat(), "").map(drop) }
}
