//! The baselines of one manifest on one machine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::file::{Error, Result, read, write};
use crate::check::Baseline;
use crate::manifest::Manifest;
use crate::paths::file_name;
use crate::plan::{Case, Identity, Sweep};

const FORMAT: u32 = 1;

/// Stands where a machine's name would for the baselines that hold on all machines.
pub const PORTABLE: &str = "portable";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: u32,
    #[serde(default)]
    case: Vec<Entry>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    profile: Option<String>,
    /// The params that had their values from `-p`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    overridden: Vec<String>,
    #[serde(default, skip_serializing_if = "Identity::is_empty")]
    params: Identity,
    metrics: Baseline,
}

impl Entry {
    pub fn new(case: &Case, metrics: Baseline) -> Self {
        Self {
            profile: case.spec().profile.clone(),
            overridden: case.overridden(),
            params: case.identity(),
            metrics,
        }
    }

    /// The same whatever order the keys of a table-valued param are in.
    fn key(&self) -> Key {
        let mut params = Value::from_iter(self.params.clone());
        params.sort_all_objects();
        (self.profile.clone(), params.to_string())
    }

    /// Whether it is for this profile, but for params that the manifest no longer has.
    fn is_unmatched(&self, sweep: &Sweep) -> bool {
        let is_matched = self.params.len() == sweep.axes.len()
            && sweep.axes.iter().all(|axis| {
                let is_overridden = self.overridden.iter().any(|name| name == axis.name);
                self.params
                    .get(axis.name)
                    .is_some_and(|value| is_overridden || axis.declares(value))
            });
        self.profile == sweep.spec.profile && (!is_matched || sweep.excludes(&self.params))
    }
}

type Key = (Option<String>, String);

pub struct Baselines {
    pub path: PathBuf,
    entries: BTreeMap<Key, Entry>,
}

impl Baselines {
    pub fn load(manifest: &Manifest, machine: &str) -> Result<Self> {
        let path = manifest.reports.join("baselines").join(file_name(machine)).join(&manifest.id);
        let entries = read(&path)?.map(|bytes| parse(&bytes)).transpose();
        let entries = entries.map_err(|problem| Error::Invalid(path.clone(), problem))?;
        Ok(Self {
            path,
            entries: entries.into_iter().flatten().map(|entry| (entry.key(), entry)).collect(),
        })
    }

    /// Whether any machine has a file for the manifest.
    pub fn exist(manifest: &Manifest) -> bool {
        let machines = manifest.reports.join("baselines").read_dir().into_iter().flatten();
        machines.flatten().any(|machine| machine.path().join(&manifest.id).exists())
    }

    pub fn of(&self, case: &Case) -> Option<&Baseline> {
        self.entries.get(&Entry::new(case, Baseline::new()).key()).map(|entry| &entry.metrics)
    }

    /// Whether an edit of the manifest has left entries of this profile without a case.
    pub fn has_unmatched(&self, sweep: &Sweep) -> bool {
        self.entries.values().any(|entry| entry.is_unmatched(sweep))
    }

    pub fn drop_unmatched(&mut self, sweep: &Sweep) {
        self.entries.retain(|_, entry| !entry.is_unmatched(sweep));
    }

    /// An entry without metrics only takes the old one away.
    pub fn insert(&mut self, entry: Entry) {
        if entry.metrics.is_empty() {
            self.entries.remove(&entry.key());
        } else {
            self.entries.insert(entry.key(), entry);
        }
    }

    pub fn save(self) -> Result<()> {
        if self.entries.is_empty() && !self.path.exists() {
            return Ok(());
        }
        let file = File { format: FORMAT, case: self.entries.into_values().collect() };
        let text = toml::to_string(&file)
            .map_err(|error| Error::Invalid(self.path.clone(), error.to_string()))?;
        write(&self.path, text.as_bytes())
    }
}

fn parse(bytes: &[u8]) -> std::result::Result<Vec<Entry>, String> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let damaged = |problem: &dyn std::fmt::Display| {
        format!(
            "{}\n  help: mend the file, or delete it and run with --bless",
            problem.to_string().trim_end()
        )
    };
    let Version { format } = toml::from_slice(bytes).map_err(|error| damaged(&error))?;
    if format > FORMAT {
        return Err(format!("it has format {format}, which needs a newer xrun"));
    }
    let file: File = toml::from_slice(bytes).map_err(|error| damaged(&error))?;
    // A merge of two branches can leave both, and neither may win unseen.
    let mut keys = BTreeSet::new();
    if let Some(twice) = file.case.iter().position(|entry| !keys.insert(entry.key())) {
        let number = twice + 1;
        return Err(damaged(&format!(
            "[[case]] {number} has the profile and params of an earlier one"
        )));
    }
    let mut metrics = file.case.iter().flat_map(|entry| &entry.metrics);
    match metrics.find(|(_, metric)| {
        metric.samples.is_empty() || metric.samples.iter().any(|sample| !sample.is_finite())
    }) {
        Some((name, _)) => {
            Err(damaged(&format!("the samples of {name} must be one or more finite numbers")))
        }
        None => Ok(file.case),
    }
}
