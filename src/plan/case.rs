//! One point of a sweep.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::job::Job;
use super::needs::Demand;
use super::sweep::{Axis, Sweep};
use crate::manifest::{Manifest, ParamValue, Result, Scope, Spec, in_dependency_order, label};
use crate::paths::file_name;

/// Stands for `dir` until an attempt has a folder.
pub const SOME_DIR: &str = "<dir>";

/// All of a case's params, as written.
pub type Identity = BTreeMap<String, Value>;

pub struct Case<'m> {
    pub name: String,
    pub sweep: Arc<Sweep<'m>>,
    index: usize,
    pub demand: Demand,
    pub warmup: usize,
    pub repeat: usize,
    /// It has a performance metric.
    pub is_judged: bool,
    /// The files that its checks read outside `dir`, which other cases may write too.
    pub(super) files: Vec<PathBuf>,
    /// The name of the workspace binary that it runs.
    pub app: Option<String>,
    /// The unmet need because of which its profile was taken.
    pub fallback: Option<String>,
    /// The unmet need because of which it will not run.
    pub skip: Option<String>,
}

impl<'m> Case<'m> {
    /// The case at a point of the sweep, unless that is excluded. Renders all its templates once,
    /// so that none fails after something has run.
    pub(super) fn new(sweep: &Arc<Sweep<'m>>, index: usize) -> Result<Option<Self>> {
        let spec = sweep.spec;
        let scope = scope(sweep.manifest, sweep.point(index).collect(), Path::new(SOME_DIR))?;
        for condition in &spec.exclude {
            if condition.holds(&scope)? {
                return Ok(None);
            }
        }
        let is_named = |(axis, value): &(&Axis, &ParamValue)| {
            axis.values().len() > 1 || tells_apart(axis, value)
        };
        let name = match describe(sweep.point(index).filter(is_named)) {
            params if params.is_empty() => sweep.name.clone(),
            params => format!("{}[{params}]", sweep.name),
        };
        let (warmup, repeat) = (spec.run.warmup.get(&scope)?, spec.run.repeat.get(&scope)?.get());
        let job = Job::render(sweep.manifest, spec, scope)?;
        let is_judged = job.checks.metrics.iter().any(|metric| metric.spec.better.is_some());
        let files = job.checks.files().filter(|path| !path.to_string_lossy().contains(SOME_DIR));
        Ok(Some(Self {
            name,
            sweep: sweep.clone(),
            index,
            demand: Demand::render(spec, &job.scope, is_judged)?,
            warmup,
            repeat,
            is_judged,
            files: files.map(Path::to_owned).collect(),
            app: job.app().map(str::to_owned),
            fallback: None,
            skip: None,
        }))
    }

    /// The names of the workspace binaries that it runs.
    pub fn apps(&self) -> impl Iterator<Item = &str> {
        self.app.as_deref().into_iter()
    }

    pub fn manifest(&self) -> &'m Manifest {
        self.sweep.manifest
    }

    pub fn spec(&self) -> &'m Spec {
        self.sweep.spec
    }

    pub fn params(&self) -> impl Iterator<Item = (&Axis<'m>, &ParamValue)> {
        self.sweep.point(self.index)
    }

    pub fn identity(&self) -> Identity {
        self.params().map(|(axis, value)| (axis.name.to_owned(), value.written.clone())).collect()
    }

    /// The params to which `-p` gave a value that the manifest does not have.
    pub fn overridden(&self) -> Vec<String> {
        let overridden = self.params().filter(|(axis, value)| axis.is_override(value));
        overridden.map(|(axis, _)| axis.name.to_owned()).collect()
    }

    pub fn scope(&self, dir: &Path) -> Result<Scope<'m>> {
        scope(self.manifest(), self.params().collect(), dir)
    }

    /// What to run and check in an attempt whose folder is `dir`.
    pub fn job(&self, dir: &Path) -> Result<Job<'m>> {
        Job::render(self.manifest(), self.spec(), self.scope(dir)?)
    }

    /// Where its golden output is kept if the manifest names no path.
    pub fn default_golden_path(&self) -> PathBuf {
        let manifest = self.manifest();
        let mut path =
            manifest.reports.join("golden").join(Path::new(&manifest.id).with_extension(""));
        let params = describe(self.params().filter(|(axis, value)| tells_apart(axis, value)));
        let params = if params.is_empty() { "output" } else { &params };
        path.extend(self.spec().profile.as_deref().map(file_name));
        path.join(format!("{}.txt", file_name(params)))
    }
}

/// Whether the value sets a case apart from others that the manifest declares.
fn tells_apart(axis: &Axis, value: &ParamValue) -> bool {
    axis.declared.len() > 1 || axis.is_override(value)
}

fn describe<'a>(params: impl Iterator<Item = (&'a Axis<'a>, &'a ParamValue)>) -> String {
    let params = params.map(|(axis, value)| format!("{}={}", axis.name, label(&value.written)));
    Vec::from_iter(params).join(",")
}

pub(super) fn scope<'m>(
    manifest: &Manifest,
    params: Vec<(&Axis<'m>, &ParamValue)>,
    dir: &Path,
) -> Result<Scope<'m>> {
    let mut scope = Scope::default();
    scope.set("dir", dir.to_string_lossy());
    scope.set("root", manifest.root.to_string_lossy());
    let params = in_dependency_order(params, |(_, value), (other, _)| {
        value.uses.iter().any(|name| name == other.name)
    });
    let params = params.map_err(|cycle| {
        let names = Vec::from_iter(cycle.iter().map(|(axis, _)| axis.name));
        cycle[0].1.place.error(format!("these params depend on themselves: {}", names.join(", ")))
    })?;
    for (axis, value) in params {
        let value = value.render(&scope)?;
        scope.set(axis.name, value);
    }
    Ok(scope)
}
