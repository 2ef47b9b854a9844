//! Reading the runs that are stored.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::file::{Error, Result};
use super::runs::RunRecord;

/// The folders of the runs under `reports`, oldest first.
pub fn run_folders(reports: &Path) -> Result<Vec<PathBuf>> {
    let runs = reports.join("runs");
    let mut folders = if runs.exists() { holding(&runs, "run.json")? } else { Vec::new() };
    folders.sort();
    Ok(folders)
}

/// A run, with its cases in the order of its plan.
pub fn load_run(folder: &Path) -> Result<RunRecord> {
    let mut cases = holding(folder, "result.json")?;
    cases.sort_by_key(|case| case.file_name()?.to_str()?.split('-').next()?.parse::<usize>().ok());
    let cases = cases.iter().map(|case| read_json(&case.join("result.json")));
    Ok(RunRecord {
        header: read_json(&folder.join("run.json"))?,
        cases: cases.collect::<Result<_>>()?,
    })
}

/// Whether an xrun is still writing to this run.
pub fn is_running(folder: &Path) -> bool {
    fs::File::open(folder.join("lock")).is_ok_and(|lock| lock.try_lock_shared().is_err())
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
