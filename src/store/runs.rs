//! The folder of a run: `run.json`, and for each case its `result.json` and its attempts.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::file::{Error, Result, write};
use crate::check::CaseRecord;
use crate::execute::Hardware;
use crate::paths::file_name;

/// The version of run folders and of the JSON report.
const FORMAT: u32 = 1;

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

pub struct RunFolder {
    path: PathBuf,
}

impl RunFolder {
    /// A new folder, named after the time in UTC. Runs that start in the same second get a number.
    pub fn create(reports: &Path, machine: Hardware, command: String) -> Result<(Self, RunHeader)> {
        let runs = reports.join("runs");
        let ignore = runs.join(".gitignore");
        if !ignore.exists() {
            write(&ignore, b"*\n")?;
        }
        let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let time = time.trim_end_matches('Z').replace(':', "-");
        let (mut id, mut number) = (time.clone(), 1);
        while let Err(error) = fs::create_dir(runs.join(&id)) {
            if error.kind() != ErrorKind::AlreadyExists {
                return Err(Error::Write(runs.join(id), error));
            }
            number += 1;
            id = format!("{time}.{number:03}");
        }
        let folder = Self { path: runs.join(&id) };
        let header = RunHeader { format: FORMAT, run: id, machine, command, git: None };
        write_json(&folder.path.join("run.json"), &header)?;
        Ok((folder, header))
    }

    /// The number keeps the folders in the order of the plan, and apart whatever the names are.
    pub fn case_dir(&self, index: usize, name: &str) -> PathBuf {
        let readable = name.replacen('[', "-", 1);
        self.path.join(format!("{}-{}", index + 1, file_name(readable.trim_end_matches(']'))))
    }

    pub fn store(&self, index: usize, record: &CaseRecord) -> Result<()> {
        write_json(&self.case_dir(index, &record.name).join("result.json"), record)
    }
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec_pretty(value)
        .map_err(|error| Error::Write(path.to_owned(), error.into()))?;
    write(path, &json)
}
