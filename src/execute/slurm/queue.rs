//! The user's jobs as squeue lists them, and cancelling some of them.

use std::collections::HashMap;
use std::time::Instant;

use super::{SlurmError, call};

#[derive(Clone, PartialEq)]
pub enum State {
    /// With Slurm's reason.
    Pending(String),
    /// It asks for more than it may ever have, or Slurm could not start it and has put it aside.
    Stuck(String),
    Running,
    /// It has ended, and Slurm does not yet say how.
    Completing,
    Completed,
    TimeLimit,
    Cancelled,
    NotLaunched,
    /// Its script ended with an error.
    Failed,
    /// Slurm ended it for the reason that this state names.
    Ended(String),
}

/// All of the user's jobs at one moment, by name and place in their array.
pub struct Listing {
    pub time: Instant,
    jobs: HashMap<(String, Option<usize>), (String, State)>,
}

impl Listing {
    pub fn take() -> Result<Self, SlurmError> {
        let time = Instant::now();
        let options =
            ["--me", "--all", "--array", "--states=all", "--noheader", "--format=%j|%K|%i|%T|%r"];
        let text = call("squeue", &options.map(str::to_owned), "")?;
        let jobs = text.lines().filter_map(|line| {
            let [name, task, id, state, reason] = Vec::from_iter(line.splitn(5, '|'))[..] else {
                return None;
            };
            let state = State::read(state, reason);
            Some(((name.to_owned(), task.parse().ok()), (id.to_owned(), state)))
        });
        Ok(Self { time, jobs: jobs.collect() })
    }

    /// The id and the state. The tasks of an array that were cancelled unstarted share one line.
    pub fn find(&self, name: &str, task: usize) -> Option<&(String, State)> {
        [Some(task), None].into_iter().find_map(|task| self.jobs.get(&(name.to_owned(), task)))
    }
}

impl State {
    fn read(state: &str, reason: &str) -> Self {
        let never = [
            "PartitionConfig",
            "PartitionTimeLimit",
            "BadConstraints",
            "InvalidAccount",
            "InvalidQOS",
            "DependencyNeverSatisfied",
        ];
        let is_stuck = never.contains(&reason)
            || reason.contains("PerJob")
            || reason.contains("requeued held");
        match state {
            "PENDING" if is_stuck => Self::Stuck(reason.to_owned()),
            "PENDING" => Self::Pending(reason.to_owned()),
            "COMPLETING" => Self::Completing,
            "COMPLETED" => Self::Completed,
            "TIMEOUT" | "DEADLINE" => Self::TimeLimit,
            "CANCELLED" => Self::Cancelled,
            "FAILED" if reason == "JobLaunchFailure" => Self::NotLaunched,
            "FAILED" => Self::Failed,
            "BOOT_FAIL" | "NODE_FAIL" | "OUT_OF_MEMORY" | "PREEMPTED" | "REVOKED"
            | "SPECIAL_EXIT" => Self::Ended(state.to_owned()),
            _ => Self::Running,
        }
    }

    pub fn is_live(&self) -> bool {
        matches!(self, Self::Pending(_) | Self::Stuck(_) | Self::Running)
    }
}

pub fn cancel(ids: &[String]) -> Result<(), SlurmError> {
    scancel(&["--quiet".into()], ids)
}

pub fn cancel_if_pending(ids: &[String]) -> Result<(), SlurmError> {
    scancel(&["--quiet".into(), "--state=PENDING".into()], ids)
}

fn scancel(options: &[String], ids: &[String]) -> Result<(), SlurmError> {
    // With no id, the options would choose among all of the user's jobs.
    if ids.is_empty() { Ok(()) } else { call("scancel", &[options, ids].concat(), "").map(drop) }
}
