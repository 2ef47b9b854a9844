//! What is noted of each finished attempt, so that `--resume` can judge it again from its logs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Hardware, JobRecord, Load, ProgramRecord, ServiceRecord};

/// For each watched file, a mark of its content.
pub type Marks = BTreeMap<String, String>;

/// For a file or glob that checks read outside an attempt's folder, the copies within it.
pub type Copies = BTreeMap<PathBuf, Vec<PathBuf>>;

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredAttempt {
    pub run: String,
    /// The place of its case in that run's plan.
    pub case: usize,
    pub slot: Slot,
    pub dir: PathBuf,
    pub inputs: AttemptInputs,
    pub ports: BTreeMap<String, u16>,
    pub started: Started,
    /// The node and the job, if it ran at a site.
    pub node: Option<(Hardware, JobRecord)>,
    pub is_warmup: bool,
    /// If it took turns with other cases, the place of the first of them in that run's plan.
    pub group: Option<usize>,
    /// Whether another case could run beside it.
    pub had_company: bool,
    pub ending: StoredEnding,
    /// What a service did wrong, and its log.
    pub fault: Option<(String, PathBuf)>,
    pub wall_time: Duration,
    pub cpu_time: Duration,
    pub peak_memory: u64,
    pub load: Option<Load>,
    pub leaks: Vec<String>,
    /// Those of its logs and of what else the checks read in its folder, by their paths from there.
    pub sizes: BTreeMap<PathBuf, u64>,
    /// The files that were there without the program having written them.
    pub stale_files: Vec<PathBuf>,
    pub copies: Copies,
}

/// Which attempt of its case it is, whatever the order of `repeat_over`.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Slot {
    /// The value of a search.
    pub tried: Option<usize>,
    /// The value of `repeat_over`, as JSON.
    pub value: Option<String>,
    /// How many attempts with those values came before it.
    pub repeat: usize,
}

/// All that could have made an attempt turn out otherwise.
#[derive(Clone, Serialize, Deserialize)]
pub struct AttemptInputs {
    pub time: SystemTime,
    /// A hash of the commands, their variables and folders, and `[files]`.
    pub command: String,
    /// A hash of the folders that it ran after.
    pub after: String,
    pub platform: Platform,
    /// Those of `run.inputs`.
    pub globs: Vec<PathBuf>,
    pub files: Marks,
    /// Files that the command names, but that changed while the case ran.
    pub outputs: BTreeSet<String>,
}

/// The inputs that a login node and its jobs may see differently.
#[derive(Clone, Serialize, Deserialize)]
pub struct Platform {
    /// A hash of the hardware or the site, the share of it, the launcher and the container.
    pub machine: String,
    pub programs: Marks,
}

/// What an attempt started.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Started {
    pub command: Option<String>,
    pub prepare: Option<String>,
    pub program: Option<ProgramRecord>,
    pub services: Vec<ServiceRecord>,
}

/// The endings that say something about the program.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StoredEnding {
    Exited(i32),
    Signalled(i32),
    /// With the timeout that it had.
    TimedOut(Duration),
    ServiceFailed,
}

/// What earlier runs hold of one case's attempts.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Stock {
    /// Those of later runs come first.
    pub attempts: Vec<StoredAttempt>,
    /// The case's folders in those runs, in the same order.
    pub folders: Vec<PathBuf>,
    /// The runs that ended in the middle of the case.
    pub cut_short: Vec<String>,
}
