//! A run, and what is kept beside each result so that `--resume` can use it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::CaseRecord;

/// What is known of a run when it starts.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunHeader {
    pub format: u32,
    pub run: String,
    pub machine: Hardware,
    /// The xrun command, with paths from the root.
    pub command: String,
    /// Absent where the root is in no git repository.
    pub git: Option<Revision>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against: Option<OldRevision>,
    /// From `--name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Absent in the runs of the first release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<StoredSource>,
    /// Known only when the run has ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost_baselines: Vec<LostBaseline>,
}

/// A baseline file with cases that the run should have had, and did not.
#[derive(Clone, Serialize, Deserialize)]
pub struct LostBaseline {
    pub file: String,
    /// It names the file too.
    pub reason: String,
    /// As it does under `--strict`.
    pub fails_run: bool,
}

/// The copies that a run keeps of what it was made from.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredSource {
    /// From the folder of reports.
    pub folder: String,
    /// Absent where git knows of no uncommitted change.
    pub diff: Option<StoredDiff>,
}

#[derive(Clone, Copy, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum StoredDiff {
    #[strum(to_string = "the uncommitted changes are in uncommitted.diff")]
    Stored,
    #[strum(to_string = "the uncommitted changes are not stored, as their diff is over 1 MiB")]
    TooLarge,
    #[strum(to_string = "the uncommitted changes are not stored, as git diff failed")]
    Failed,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Hardware {
    pub name: String,
    pub cpu: String,
    pub gpus: Vec<String>,
    pub driver: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Revision {
    pub commit: String,
    pub dirty: bool,
}

/// The other side of `--against`.
#[derive(Clone, Serialize, Deserialize)]
pub struct OldRevision {
    /// As it was typed.
    pub name: String,
    pub commit: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RunRecord {
    #[serde(flatten)]
    pub header: RunHeader,
    pub cases: Vec<CaseRecord>,
}

impl RunRecord {
    pub fn has_failed(&self) -> bool {
        self.cases.iter().any(|case| case.verdict.status.is_failure())
            || self.header.lost_baselines.iter().any(|lost| lost.fails_run)
    }
}

/// `plan.json`: what a run sets out to do.
#[derive(Serialize, Deserialize)]
pub struct RunPlan {
    pub is_resumed: bool,
    pub cases: Vec<PlanEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct PlanEntry {
    /// The same for this case in every run.
    pub key: String,
    /// What to report if it never ends.
    pub record: CaseRecord,
}

/// `result.json`.
#[derive(Serialize, Deserialize)]
pub struct CaseResult<Record = CaseRecord> {
    #[serde(flatten)]
    pub record: Record,
    pub inputs: Option<Inputs>,
}

/// What a result depends on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Inputs {
    /// A hash of the manifest, the params, the commands and the cases that it ran after.
    pub definition: String,
    /// The program and the files that the arguments name, each with a mark of its content.
    pub files: BTreeMap<String, String>,
    /// Files that the arguments name, but that changed while the case ran.
    pub outputs: Vec<String>,
}

impl Inputs {
    /// Counts these files among the outputs.
    pub fn without(mut self, outputs: Vec<String>) -> Self {
        self.files.retain(|path, _| !outputs.contains(path));
        self.outputs.extend(outputs);
        self
    }
}

/// The text of one attempt that `[golden]` and `[[agree]]` judge. `evidence.json` lists these.
#[derive(Default, Serialize, Deserialize)]
pub struct Evidence {
    pub golden: Option<Vec<String>>,
    pub captured: Vec<Vec<String>>,
    /// `run.may_fail` excused the attempt, so it has no text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_excused: bool,
}
