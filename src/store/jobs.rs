//! The files through which xrun on a login node and xrun in a Slurm job speak to each other.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::file::{Error, Result, check_format, read};
use super::runs::write_json;
use crate::execute::{Apps, slurm::Partition};
use crate::manifest::Words;
use crate::record::{CaseRecord, Evidence, Inputs, Platform, Stock};

const FORMAT: u32 = 1;
pub const JOB_SPEC: &str = "order.json";
pub const JOB_HANDLE: &str = "job.json";

/// What planning knows of a site. Given the same, every machine comes to the same cases.
#[derive(Clone, Serialize, Deserialize)]
pub struct SiteInfo {
    pub site: String,
    pub partition: Partition,
    pub launcher: Option<Words>,
    /// The need that a node found unmet, by the case's key.
    pub unmet: BTreeMap<String, String>,
}

/// `order.json`: what the jobs of one submission are to do.
#[derive(Serialize, Deserialize)]
pub struct JobSpec {
    /// xrun's own, and the folder in which it was given them.
    pub arguments: Vec<OsString>,
    pub cwd: PathBuf,
    pub manifests: Vec<PathBuf>,
    #[serde(rename = "terms")]
    pub site_info: SiteInfo,
    pub apps: Apps,
    pub run: PathBuf,
    pub work: Work,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Work {
    /// Finds the unmet needs.
    #[serde(rename = "survey")]
    Probe,
    /// Runs every `[setup]`.
    Setups,
    /// One for each job of the array.
    Cases(Vec<Task>),
}

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub key: String,
    pub index: usize,
    pub name: String,
    /// The end of the name, which is the same whatever other manifests are run.
    pub params: String,
    /// A hash of what the manifest said when the job was submitted.
    pub definition: String,
    /// The folders of the cases that it runs after, by their keys.
    pub after: BTreeMap<String, PathBuf>,
    /// What the login node sees for each turn, which its attempts are stored with.
    #[serde(default)]
    pub platforms: Vec<Platform>,
    /// The earlier attempts that it may keep.
    #[serde(default)]
    pub stock: Stock,
}

/// What a job found of its case. Verdicts against stored files are left to the login node.
#[derive(Serialize, Deserialize)]
pub struct CaseReply {
    pub record: CaseRecord,
    pub evidence: Vec<Evidence>,
    /// The files that its arguments name and that it wrote.
    pub outputs: Vec<String>,
    pub time: Duration,
}

/// One job, known by what is settled before it is submitted.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobAddress {
    /// No other submission has this name.
    pub name: String,
    pub folder: PathBuf,
    pub task: usize,
}

impl JobAddress {
    pub fn reply(&self) -> PathBuf {
        self.folder.join(format!("{}.json", self.task))
    }

    pub fn log(&self) -> PathBuf {
        self.folder.join(format!("{}.log", self.task))
    }
}

/// `job.json`, which lies in a case's folder for as long as its job is unaccounted for.
#[derive(Serialize, Deserialize)]
pub struct JobHandle {
    pub site: String,
    pub address: JobAddress,
    pub inputs: Option<Inputs>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    content: T,
}

pub fn send<T: Serialize>(path: &Path, content: &T) -> Result<()> {
    write_json(path, &Versioned { format: FORMAT, content }, serde_json::to_vec)
}

/// `None` if the file is not there yet.
pub fn receive<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = read(path)? else { return Ok(None) };
    let invalid = |error: serde_json::Error| Error::Invalid(path.to_owned(), error.to_string());
    let Versioned { format, content } = serde_json::from_slice(&bytes).map_err(invalid)?;
    check_format(path, format, FORMAT)?;
    serde_json::from_value(content).map(Some).map_err(invalid)
}
