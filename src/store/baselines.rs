//! Reading and writing the files under `baselines/`.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::blessing::Blessing;
use super::file::{Error, Result, Version, check_format, read};
use crate::judge::{BaselineEntry, BaselineFile, Baselines, Neighbour};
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

/// Reads each file once, and never in the middle of a blessing that was cut short.
#[derive(Default)]
pub struct BaselineCache(Mutex<HashMap<CacheKey, Option<Arc<Baselines>>>>);

impl BaselineCache {
    /// `None` if the manifest has no baselines, and needs none.
    pub fn get(&self, case: &Case, machine: &str) -> Result<Option<Arc<Baselines>>> {
        let manifest = case.manifest();
        let key = (manifest.path.clone(), case.spec().profile.clone(), machine.to_owned());
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(baselines) = known.get(&key) {
            return Ok(baselines.clone());
        }
        Blessing::recover(&manifest.reports)?;
        let has_better = case.spec().metrics.iter().any(|metric| metric.better.is_some());
        let mut baselines = None;
        if has_better || has_baselines(manifest) {
            let files = [load_baselines(manifest, machine)?, load_baselines(manifest, PORTABLE)?];
            baselines = Some(Arc::new(Baselines::new(files, &case.sweep)));
        }
        Ok(known.entry(key).or_insert(baselines).clone())
    }
}

/// The folders under `baselines/`.
fn machines(manifest: &Manifest) -> impl Iterator<Item = PathBuf> + use<> {
    let machines = manifest.reports.join("baselines").read_dir().into_iter().flatten();
    machines.flatten().map(|machine| machine.path())
}

/// Whether any machine has a file for the manifest.
pub fn has_baselines(manifest: &Manifest) -> bool {
    machines(manifest).any(|machine| machine.join(&manifest.id).exists())
}

/// The manifest's files, as far as they can be read.
pub fn baselines_on_all_machines(manifest: &Manifest) -> Vec<Neighbour> {
    machines(manifest).filter_map(|machine| neighbour(&machine, &manifest.id)).collect()
}

/// The files of manifests that are gone from the root of this one, as far as they can be read.
pub fn orphaned_baselines(beside: &Manifest) -> Vec<Neighbour> {
    let mut orphans = Vec::new();
    for machine in machines(beside) {
        for file in WalkDir::new(&machine).min_depth(1).sort_by_file_name().into_iter().flatten() {
            let id = file.path().strip_prefix(&machine).ok().and_then(Path::to_str);
            let gone = id.filter(|id| id.ends_with(".toml") && !beside.root.join(id).exists());
            orphans.extend(gone.and_then(|id| neighbour(&machine, id)));
        }
    }
    orphans
}

fn neighbour(machine: &Path, id: &str) -> Option<Neighbour> {
    let file = load(Some(machine.join(id)).filter(|path| path.exists())?).ok()?;
    let machine = Some(machine.file_name()?.to_str()?.to_owned()).filter(|it| it != PORTABLE);
    Some(Neighbour { machine, manifest: id.to_owned(), file })
}

pub fn baselines_path(manifest: &Manifest, machine: &str) -> PathBuf {
    manifest.reports.join("baselines").join(file_name(machine)).join(&manifest.id)
}

pub fn load_baselines(manifest: &Manifest, machine: &str) -> Result<BaselineFile> {
    load(baselines_path(manifest, machine))
}

fn load(path: PathBuf) -> Result<BaselineFile> {
    let entries = read(&path)?.map(|bytes| parse(&path, &bytes)).transpose()?;
    let entries = entries.into_iter().flatten().map(|entry| (entry.key(), entry)).collect();
    Ok(BaselineFile { path, entries })
}

pub fn stage_baselines(file: BaselineFile, blessing: &mut Blessing) -> Result<()> {
    let BaselineFile { path, entries } = file;
    let text = toml::to_string(&File { format: FORMAT, case: entries.into_values().collect() });
    let text = text.map_err(|error| Error::Invalid(path.clone(), error.to_string()))?;
    blessing.stage(&path, text.as_bytes())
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
