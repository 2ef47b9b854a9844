//! The folder of a run: its header and plan, and for each case its result and its attempts.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::file::{Error, Result, write};
use crate::check::CaseRecord;
use crate::execute::Hardware;
use crate::paths::file_name;

/// The version of run folders and of the JSON report.
pub(super) const FORMAT: u32 = 1;

/// What is known of a run when it starts.
#[derive(Serialize, Deserialize)]
pub struct RunHeader {
    pub format: u32,
    pub run: String,
    pub machine: Hardware,
    /// The xrun command, with paths from the root.
    pub command: String,
    /// Absent where the root is in no git repository.
    pub git: Option<Revision>,
}

#[derive(Serialize, Deserialize)]
pub struct Revision {
    pub commit: String,
    pub dirty: bool,
}

#[derive(Serialize, Deserialize)]
pub struct RunRecord {
    #[serde(flatten)]
    pub header: RunHeader,
    pub cases: Vec<CaseRecord>,
}

/// `plan.json`: what a run sets out to do.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub is_resumed: bool,
    pub cases: Vec<Planned>,
}

#[derive(Serialize, Deserialize)]
pub struct Planned {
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
}

pub struct RunFolder {
    path: PathBuf,
    pub id: String,
    /// Tells others that the run is live, until xrun ends in whatever way.
    _lock: Option<File>,
}

impl RunFolder {
    /// A new folder, named after the time in UTC. Runs that start in the same second get a number.
    pub fn create(reports: &Path) -> Result<Self> {
        let runs = runs_folder(reports)?;
        let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let time = time.trim_end_matches('Z').replace(':', "-");
        // A number that `prune` has freed would sort this run before earlier ones.
        let names = fs::read_dir(&runs).into_iter().flatten().flatten().map(|it| it.file_name());
        let taken = names.filter_map(|name| {
            name.to_str()?.strip_prefix(&time)?.strip_prefix('.')?.parse::<u16>().ok()
        });
        let mut number = taken.max().map_or(1, |last| u32::from(last) + 1);
        let id = loop {
            let id = if number == 1 { time.clone() } else { format!("{time}.{number:03}") };
            match fs::create_dir(runs.join(&id)) {
                Ok(()) => break id,
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                Err(error) => return Err(Error::Write(runs.join(id), error)),
            }
        };
        let path = runs.join(&id);
        Ok(Self { _lock: Some(lock(&path.join("lock"))?), path, id })
    }

    /// The folder of a run that an xrun on another machine leads.
    pub fn visit(path: &Path) -> Self {
        let id = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { path: path.to_owned(), id, _lock: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn store_header(&self, header: &RunHeader) -> Result<()> {
        write_json(&self.path.join("run.json"), header, serde_json::to_vec_pretty)
    }

    /// Makes the folder a stored run. The header comes last, as readers go by that.
    pub fn begin(
        &self,
        plan: &Plan,
        machine: Hardware,
        command: String,
        git: Option<Revision>,
    ) -> Result<RunHeader> {
        let header = RunHeader { format: FORMAT, run: self.id.clone(), machine, command, git };
        write_json(&self.path.join("plan.json"), plan, serde_json::to_vec)
            .and_then(|()| self.store_header(&header))
            .inspect_err(|_| drop(fs::remove_dir_all(&self.path)))?;
        Ok(header)
    }

    pub fn case_dir(&self, index: usize, name: &str) -> PathBuf {
        case_dir(&self.path, index, name)
    }

    pub fn setup_dir(&self, index: usize) -> PathBuf {
        self.path.join(format!("setup-{}", index + 1))
    }

    pub fn store(&self, index: usize, record: &CaseRecord, inputs: Option<Inputs>) -> Result<()> {
        let path = self.case_dir(index, &record.name).join("result.json");
        write_json(&path, &CaseResult { record, inputs }, serde_json::to_vec_pretty)
    }

    pub fn store_evidence(&self, index: usize, name: &str, evidence: &[Evidence]) -> Result<()> {
        write_json(&self.case_dir(index, name).join("evidence.json"), &evidence, serde_json::to_vec)
    }
}

/// The number keeps the folders in the order of the plan, and apart whatever the names are.
pub fn case_dir(run: &Path, index: usize, name: &str) -> PathBuf {
    let readable = name.replacen('[', "-", 1);
    run.join(format!("{}-{}", index + 1, file_name(readable.trim_end_matches(']'))))
}

/// Waits until no other xrun is changing the baselines in `reports`, and keeps them out.
pub fn lock_for_blessing(reports: &Path) -> Result<File> {
    lock(&runs_folder(reports)?.join(".lock"))
}

/// A passing folder beside the runs, for a job that comes before its run.
pub fn scratch(reports: &Path) -> Result<tempfile::TempDir> {
    let runs = runs_folder(reports)?;
    tempfile::tempdir_in(&runs).map_err(|error| Error::Write(runs, error))
}

fn runs_folder(reports: &Path) -> Result<PathBuf> {
    let runs = reports.join("runs");
    let ignore = runs.join(".gitignore");
    if !ignore.exists() {
        write(&ignore, b"*\n")?;
    }
    Ok(runs)
}

fn lock(path: &Path) -> Result<File> {
    let file = File::create(path).map_err(|error| Error::Write(path.to_owned(), error))?;
    // Some cluster file systems have no locks, and a single xrun needs none.
    let _ = file.lock();
    Ok(file)
}

pub(super) fn write_json<T>(
    path: &Path,
    value: &T,
    encode: fn(&T) -> serde_json::Result<Vec<u8>>,
) -> Result<()> {
    write(path, &encode(value).map_err(|error| Error::Write(path.to_owned(), error.into()))?)
}
