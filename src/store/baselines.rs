//! Reading and writing the files under `baselines/`.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::file::{Error, Result, Version, check_format, read, write};
use crate::judge::{BaselineEntry, BaselineFile, Baselines};
use crate::manifest::Manifest;
use crate::paths::file_name;
use crate::plan::Case;

const FORMAT: u32 = 1;

/// Stands where a machine's name would for the baselines that hold on all machines.
pub const PORTABLE: &str = "portable";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: u32,
    #[serde(default)]
    case: Vec<BaselineEntry>,
}

/// The manifest's path, the profile and the machine.
type CacheKey = (PathBuf, Option<String>, String);

/// Reads each file once.
#[derive(Default)]
pub struct BaselineCache(Mutex<HashMap<CacheKey, Arc<Baselines>>>);

impl BaselineCache {
    /// `None` if the manifest has no baselines, and the case needs none.
    pub fn get(&self, case: &Case, machine: &str) -> Result<Option<Arc<Baselines>>> {
        let manifest = case.manifest();
        let key = (manifest.path.clone(), case.spec().profile.clone(), machine.to_owned());
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(&key) && (case.is_judged || has_baselines(manifest)) {
            let files = [load_baselines(manifest, machine)?, load_baselines(manifest, PORTABLE)?];
            known.insert(key.clone(), Arc::new(Baselines::new(files, &case.sweep)));
        }
        Ok(known.get(&key).cloned())
    }
}

/// Whether any machine has a file for the manifest.
pub fn has_baselines(manifest: &Manifest) -> bool {
    let machines = manifest.reports.join("baselines").read_dir().into_iter().flatten();
    machines.flatten().any(|machine| machine.path().join(&manifest.id).exists())
}

pub fn load_baselines(manifest: &Manifest, machine: &str) -> Result<BaselineFile> {
    let path = manifest.reports.join("baselines").join(file_name(machine)).join(&manifest.id);
    let entries = read(&path)?.map(|bytes| parse(&path, &bytes)).transpose()?;
    let entries = entries.into_iter().flatten().map(|entry| (entry.key(), entry)).collect();
    Ok(BaselineFile { path, entries })
}

pub fn save_baselines(BaselineFile { path, entries }: BaselineFile) -> Result<()> {
    if entries.is_empty() && !path.exists() {
        return Ok(());
    }
    let text = toml::to_string(&File { format: FORMAT, case: entries.into_values().collect() });
    write(&path, text.map_err(|error| Error::Invalid(path.clone(), error.to_string()))?.as_bytes())
}

fn parse(path: &Path, bytes: &[u8]) -> Result<Vec<BaselineEntry>> {
    let damaged = |problem: &dyn std::fmt::Display| {
        let help = "mend the file, or delete it and run with --bless";
        Error::Invalid(path.into(), format!("{}\n  help: {help}", problem.to_string().trim_end()))
    };
    let Version { format } = toml::from_slice(bytes).map_err(|error| damaged(&error))?;
    check_format(path, format, FORMAT)?;
    let file: File = toml::from_slice(bytes).map_err(|error| damaged(&error))?;
    // A merge of two branches can leave both, and neither may win unseen.
    let mut keys = BTreeSet::new();
    if let Some(twice) = file.case.iter().position(|entry| !keys.insert(entry.key())) {
        let problem =
            format!("[[case]] {} has the profile and params of an earlier one", twice + 1);
        return Err(damaged(&problem));
    }
    let mut metrics = file.case.iter().flat_map(|entry| &entry.metrics);
    let is_sound = |samples: &[f64]| !samples.is_empty() && samples.iter().all(|it| it.is_finite());
    if let Some((name, _)) = metrics.find(|(_, metric)| !is_sound(&metric.samples)) {
        return Err(damaged(&format!("the samples of {name} must be one or more finite numbers")));
    }
    Ok(file.case)
}
