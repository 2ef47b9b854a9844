//! What a job's state and reason in squeue mean for whoever waits for it.

/// Parts of the reasons that only a change to the job or to the site would end. They are from
/// Slurm's `job_state_reason.c`, and the sentences that squeue shows in the place of some.
const NEVER: [&str; 7] = [
    "InvalidAccount",
    "InvalidQOS",
    "DependencyNeverSatisfied",
    "ReservationDeleted",
    "ReservationInvalid",
    "JobHoldMaxRequeue",
    "requeued held",
];

/// The same, but true of one partition, with its nodes and its QOS. `PartitionNodeLimit` is left
/// out, as it can also mean that nodes are down.
const NEVER_HERE: [&str; 11] = [
    "PartitionConfig",
    "PartitionTimeLimit",
    "BadConstraints",
    "MaxMemPerLimit",
    "PerJob",
    "PerNode",
    "QOSMin",
    "QOSNotAllowed",
    "AccountNotAllowed",
    "not permitted to use this partition",
    "can't use this partition",
];

#[derive(Clone, PartialEq)]
pub enum State {
    Pending {
        reason: String,
        outlook: Outlook,
    },
    Running,
    Suspended,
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

/// What it would take for a pending job to start.
#[derive(Clone, Copy, PartialEq)]
pub enum Outlook {
    /// Its turn.
    Queued,
    /// Someone's `scontrol release`.
    Held,
    /// Another partition. Slurm keeps one reason for a job, from the last partition that it tried.
    Unfit { has_other_partitions: bool },
    /// A change to the job.
    Stuck,
}

impl State {
    pub(super) fn read(state: &str, reason: &str, partitions: &str) -> Self {
        // Some versions join the words of a sentence with underscores.
        let words = reason.replace('_', " ");
        let is_among = |parts: &[&str]| parts.iter().any(|part| words.contains(part));
        let pending = |outlook| Self::Pending { reason: reason.to_owned(), outlook };
        match state {
            "RESV_DEL_HOLD" => pending(Outlook::Stuck),
            "PENDING" | "REQUEUE_HOLD" if is_among(&NEVER) => pending(Outlook::Stuck),
            "REQUEUE_HOLD" => pending(Outlook::Held),
            "PENDING" if is_among(&["JobHeld", "in held state"]) => pending(Outlook::Held),
            "PENDING" if is_among(&NEVER_HERE) => {
                pending(Outlook::Unfit { has_other_partitions: partitions.contains(',') })
            }
            "PENDING" | "REQUEUED" | "REQUEUE_FED" => pending(Outlook::Queued),
            "SUSPENDED" | "STOPPED" => Self::Suspended,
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
        matches!(self, Self::Pending { .. } | Self::Running | Self::Suspended)
    }
}
