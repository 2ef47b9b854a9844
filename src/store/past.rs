//! Reading the runs that are stored.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::file::{Error, Result, Version, check_format};
use super::runs::{FORMAT, case_dir};
use crate::record::{CaseResult, Evidence, PlanEntry, RunHeader, RunPlan, RunRecord, Status};

/// The folders of the runs under `reports`, oldest first.
pub fn run_folders(reports: &Path) -> Result<Vec<PathBuf>> {
    let runs = reports.join("runs");
    let entries = runs.exists().then(|| fs::read_dir(&runs)).transpose();
    let entries = entries.map_err(|error| Error::Read(runs, error))?;
    let mut folders = Vec::from_iter(entries.into_iter().flatten().flatten().map(|it| it.path()));
    folders.retain(|folder| folder.join("run.json").exists());
    folders.sort();
    Ok(folders)
}

/// A run, with its cases in the order of its plan. Those without a result are `interrupted`.
pub fn load_run(folder: &Path) -> Result<RunRecord> {
    let plan = load_plan(folder)?;
    let is_running = is_running(folder);
    let cases = plan.cases.into_iter().enumerate().map(|(index, PlanEntry { mut record, .. })| {
        let reasons = &mut record.verdict.reasons;
        match load_result(folder, index, &record.planned.name) {
            Ok(Some(result)) => return result.record,
            Ok(None) if record.verdict.status == Status::Skipped => {}
            Ok(None) if is_running => reasons.push("the run is still going".to_owned()),
            Ok(None) => reasons.push("the run ended without storing a result".to_owned()),
            Err(error) => reasons.push(error.to_string()),
        }
        record
    });
    Ok(RunRecord { header: load_header(folder)?, cases: cases.collect() })
}

pub fn load_header(folder: &Path) -> Result<RunHeader> {
    let header = folder.join("run.json");
    let Version { format } = read_json(&header)?;
    check_format(&header, format, FORMAT)?;
    read_json(&header)
}

pub fn load_plan(folder: &Path) -> Result<RunPlan> {
    load_header(folder)?;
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

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = fs::read(path).map_err(|error| Error::Read(path.to_owned(), error))?;
    serde_json::from_slice(&bytes)
        .map_err(|error| Error::Invalid(path.to_owned(), error.to_string()))
}
