//! Reading the runs that are stored.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::file::{Error, Result, Version, check_format};
use super::runs::{FORMAT, case_dir};
use crate::record::{CaseResult, Evidence, PlanEntry, RunPlan, RunRecord, Status};

/// The folders of the runs under `reports`, oldest first.
pub fn run_folders(reports: &Path) -> Result<Vec<PathBuf>> {
    let runs = reports.join("runs");
    let mut folders = if runs.exists() { holding(&runs, "run.json")? } else { Vec::new() };
    folders.sort();
    Ok(folders)
}

/// A run, with its cases in the order of its plan. Those without a result are `interrupted`.
pub fn load_run(folder: &Path) -> Result<RunRecord> {
    let plan = load_plan(folder)?;
    let is_running = is_running(folder);
    let cases = plan.cases.into_iter().enumerate().map(|(index, PlanEntry { mut record, .. })| {
        match load_result(folder, index, &record.planned.name) {
            Ok(Some(result)) => return result.record,
            Ok(None) if record.verdict.status == Status::Skipped => {}
            Ok(None) if is_running => {
                record.verdict.reasons.push("the run is still going".to_owned())
            }
            Ok(None) => {
                record.verdict.reasons.push("the run ended without storing a result".to_owned())
            }
            Err(error) => record.verdict.reasons.push(error.to_string()),
        }
        record
    });
    Ok(RunRecord { header: read_json(&folder.join("run.json"))?, cases: cases.collect() })
}

pub fn load_plan(folder: &Path) -> Result<RunPlan> {
    let header = folder.join("run.json");
    let Version { format } = read_json(&header)?;
    check_format(&header, format, FORMAT)?;
    read_json(&folder.join("plan.json"))
}

/// `None` if the case has not ended.
pub fn load_result(folder: &Path, index: usize, name: &str) -> Result<Option<CaseResult>> {
    let path = case_dir(folder, index, name).join("result.json");
    path.exists().then(|| read_json(&path)).transpose()
}

pub fn load_evidence(folder: &Path, index: usize, name: &str) -> Result<Vec<Evidence>> {
    read_json(&case_dir(folder, index, name).join("evidence.json"))
}

/// Whether an xrun is still writing to this run.
pub fn is_running(folder: &Path) -> bool {
    fs::File::open(folder.join("lock"))
        .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}

fn holding(parent: &Path, file: &str) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(parent).map_err(|error| Error::Read(parent.to_owned(), error))?;
    Ok(entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.join(file).exists())
        .collect())
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = fs::read(path).map_err(|error| Error::Read(path.to_owned(), error))?;
    serde_json::from_slice(&bytes)
        .map_err(|error| Error::Invalid(path.to_owned(), error.to_string()))
}
