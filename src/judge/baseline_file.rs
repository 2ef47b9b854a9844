//! The baselines of one manifest on one machine, and which case each belongs to.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::plan::{Case, Identity, Sweep, sorted_text};

/// A case's blessed samples, by the name of the metric.
pub type Baseline = BTreeMap<String, Samples>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Samples {
    pub unit: Option<String>,
    pub samples: Vec<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BaselineEntry {
    profile: Option<String>,
    /// The params that had their values from `-p`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    overridden: Vec<String>,
    #[serde(default, skip_serializing_if = "Identity::is_empty")]
    params: Identity,
    pub metrics: Baseline,
}

impl BaselineEntry {
    pub fn new(case: &Case, metrics: Baseline) -> Self {
        let profile = case.spec().profile.clone();
        Self { profile, overridden: case.overridden(), params: case.identity(), metrics }
    }

    /// The same whatever order the keys of a table-valued param are in.
    pub fn key(&self) -> Key {
        (self.profile.clone(), sorted_text(Value::from_iter(self.params.clone())))
    }

    /// Whether it is for this profile, but for params that the manifest no longer has.
    fn is_unmatched(&self, sweep: &Sweep) -> bool {
        let is_matched = self.params.len() == sweep.axes.len()
            && sweep.axes.iter().all(|axis| {
                let is_overridden = self.overridden.iter().any(|name| name == axis.name);
                let value = self.params.get(axis.name);
                value.is_some_and(|value| is_overridden || axis.declares(value))
            });
        self.profile == sweep.spec.profile && (!is_matched || sweep.excludes(&self.params))
    }
}

type Key = (Option<String>, String);

pub struct BaselineFile {
    pub path: PathBuf,
    pub entries: BTreeMap<Key, BaselineEntry>,
}

impl BaselineFile {
    pub fn of(&self, case: &Case) -> Option<&Baseline> {
        Some(&self.entries.get(&BaselineEntry::new(case, Baseline::new()).key())?.metrics)
    }

    /// Whether an edit of the manifest has left entries of this profile without a case.
    pub fn has_unmatched(&self, sweep: &Sweep) -> bool {
        self.entries.values().any(|entry| entry.is_unmatched(sweep))
    }

    pub fn drop_unmatched(&mut self, sweep: &Sweep) {
        self.entries.retain(|_, entry| !entry.is_unmatched(sweep));
    }

    /// An entry without metrics only takes the old one away.
    pub fn insert(&mut self, entry: BaselineEntry) {
        if entry.metrics.is_empty() {
            self.entries.remove(&entry.key());
        } else {
            self.entries.insert(entry.key(), entry);
        }
    }
}
