//! The baselines of one manifest on one machine, and which case each belongs to.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::manifest::{Manifest, Spec, label};
use crate::plan::{Case, Identity, Sweep, sorted_text};
use crate::record::Load;

/// A case's blessed samples, by the name of the metric.
pub type Baseline = BTreeMap<String, Samples>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Samples {
    pub unit: Option<String>,
    pub samples: Vec<f64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BaselineEntry {
    pub(super) profile: Option<String>,
    /// The params that had their values from `-p`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    overridden: Vec<String>,
    /// The share of the machine that other work took, if that is known.
    pub(super) busy: Option<f64>,
    #[serde(default, skip_serializing_if = "Identity::is_empty")]
    pub(super) params: Identity,
    pub metrics: Baseline,
}

impl BaselineEntry {
    pub fn new(case: &Case, metrics: Baseline, load: Option<Load>) -> Self {
        let profile = case.spec().profile.clone();
        let busy = load.map(|load| (load.busy * 100.0).round() / 100.0);
        Self { profile, overridden: case.overridden(), busy, params: case.identity(), metrics }
    }

    pub fn key_of(case: &Case) -> Key {
        Self::new(case, Baseline::new(), None).key()
    }

    /// That of its case, with all the params.
    pub fn name(&self, stem: &str) -> String {
        let params = self.params.iter().map(|(name, value)| format!("{name}={}", label(value)));
        let params = Vec::from_iter(params).join(",");
        let name = if params.is_empty() { stem.to_owned() } else { format!("{stem}[{params}]") };
        self.profile.iter().fold(name, |name, profile| format!("{name} in profile {profile}"))
    }

    /// Whether a run of all of `spec` should have its case.
    pub fn is_due(&self, spec: &Spec) -> bool {
        self.profile == spec.profile && self.overridden.is_empty()
    }

    pub fn has_lost_profile(&self, manifest: &Manifest) -> bool {
        self.profile.as_ref().is_some_and(|name| manifest.profile(name).is_none())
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

#[derive(Clone)]
pub struct BaselineFile {
    pub path: PathBuf,
    pub entries: BTreeMap<Key, BaselineEntry>,
}

impl BaselineFile {
    pub fn of(&self, case: &Case) -> Option<&Baseline> {
        Some(&self.entry_of(case)?.metrics)
    }

    pub(super) fn entry_of(&self, case: &Case) -> Option<&BaselineEntry> {
        self.entries.get(&BaselineEntry::key_of(case))
    }

    /// The cases, and the metrics of other cases, that only this file has.
    pub fn missing_from(&self, other: &Self, stem: &str) -> impl Iterator<Item = String> {
        self.entries.iter().flat_map(|(key, entry)| match other.entries.get(key) {
            None => vec![entry.name(stem)],
            Some(other) => {
                let names = entry.metrics.keys().filter(|it| !other.metrics.contains_key(*it));
                names.map(|name| format!("{name} of {}", entry.name(stem))).collect()
            }
        })
    }

    /// Whether an edit of the manifest has left entries of this profile without a case.
    pub fn has_unmatched(&self, sweep: &Sweep) -> bool {
        self.entries.values().any(|entry| entry.is_unmatched(sweep))
    }

    pub fn drop_unmatched(&mut self, sweep: &Sweep) {
        self.entries.retain(|_, entry| !entry.is_unmatched(sweep));
    }

    /// An entry without metrics only takes the old one away.
    pub fn insert(&mut self, mut entry: BaselineEntry) {
        let old = self.entries.remove(&entry.key());
        // The load alone makes no diff.
        if let Some(old) = old.filter(|old| old.metrics == entry.metrics) {
            entry.busy = old.busy;
        }
        if !entry.metrics.is_empty() {
            self.entries.insert(entry.key(), entry);
        }
    }
}
