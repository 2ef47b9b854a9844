//! The folder of a run: its header and plan, and for each case its result and its attempts.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::file::{Error, Result, write};
use super::journal::Journal;
use crate::paths::file_name;
use crate::record::{CaseRecord, CaseResult, Evidence, Inputs, RunHeader, RunPlan, StoredAttempt};

/// The version of run folders and of the JSON report.
pub const FORMAT: u32 = 1;

pub struct RunFolder {
    path: PathBuf,
    /// Tells others that the run is live, until xrun ends in whatever way.
    _lock: Option<File>,
    journal: Journal,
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
        loop {
            let path =
                runs.join(if number == 1 { time.clone() } else { format!("{time}.{number:03}") });
            match fs::create_dir(&path) {
                Ok(()) => {
                    return Ok(Self {
                        _lock: Some(lock(&path.join("lock"))?),
                        ..Self::visit(&path)
                    });
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                Err(error) => return Err(Error::Write(path, error)),
            }
        }
    }

    /// The folder of a run that an xrun on another machine leads.
    pub fn visit(path: &Path) -> Self {
        Self { path: path.to_owned(), _lock: None, journal: Journal::default() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn store_header(&self, header: &RunHeader) -> Result<()> {
        write_json(&self.path.join("run.json"), header, serde_json::to_vec_pretty)
    }

    /// Makes the folder a stored run. The header comes last, as readers go by that.
    pub fn begin(&self, plan: &RunPlan, header: &RunHeader) -> Result<()> {
        write_json(&self.path.join("plan.json"), plan, serde_json::to_vec)
            .and_then(|()| self.store_header(header))
            .inspect_err(|_| drop(fs::remove_dir_all(&self.path)))
    }

    pub fn case_dir(&self, index: usize, name: &str) -> PathBuf {
        case_dir(&self.path, index, name)
    }

    pub fn setup_dir(&self, index: usize) -> PathBuf {
        self.path.join(format!("setup-{}", index + 1))
    }

    pub fn store(&self, index: usize, record: &CaseRecord, inputs: Option<Inputs>) -> Result<()> {
        let path = self.case_dir(index, &record.planned.name).join("result.json");
        write_json(&path, &CaseResult { record, inputs }, serde_json::to_vec_pretty)
    }

    pub fn store_attempt(&self, attempt: &StoredAttempt) -> Result<()> {
        self.journal.append(&self.path, attempt)
    }

    pub fn store_evidence(&self, index: usize, name: &str, evidence: &[Evidence]) -> Result<()> {
        write_json(&self.case_dir(index, name).join("evidence.json"), &evidence, serde_json::to_vec)
    }
}

pub fn run_id(folder: &Path) -> Cow<'_, str> {
    folder.file_name().unwrap_or_default().to_string_lossy()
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

pub fn runs_folder(reports: &Path) -> Result<PathBuf> {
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
