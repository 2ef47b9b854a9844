//! From manifests to the cases to run, each with a profile that this machine can serve.

mod after;
mod case;
mod checks;
mod container;
mod glob;
mod golden;
mod golden_folder;
mod launch;
mod needs;
mod overrides;
mod query;
mod recipe;
mod scope;
mod search;
mod selection;
mod service;
mod sweep;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use after::Target;
pub use case::{Case, Identity, SOME_DIR, tells_apart};
pub use checks::{Agree, Expect, Golden, Input, Metric, Origin};
pub use container::{Image, LABEL, Occasion, Owner, Request, Runtime};
pub use golden::declared_golden_paths;
pub use launch::{HOST_FILES, HOST_LISTS, Launcher, LauncherKind};
pub use needs::{Demand, Host, Platform};
pub use query::{JsonQuery, Query};
pub use recipe::{Invocation, Recipe};
pub use search::Grid;
pub use selection::Selection;
pub use service::Service;
pub use sweep::{Sweep, sorted_text};

use self::needs::Probing;
use crate::grouping::grouped;
use crate::manifest::{Error, MOST_CASES, Manifest, Result, Spec};

/// How many cases of a profile that is not in use are rendered to check it.
const CHECKED_CASES: usize = 64;

/// The cases in the order of their manifests. The platform is asked only once all are known to be valid.
pub fn plan<'m>(
    manifests: &'m [Manifest],
    selection: &Selection,
    platform: &mut dyn Platform,
) -> Result<Vec<Case<'m>>> {
    let mut sweeps = Vec::new();
    let mut size = 0;
    let awaited = manifests.iter().flat_map(Manifest::specs).flat_map(|spec| &spec.after);
    let awaited = HashSet::from_iter(awaited.map(|after| &*after.path));
    for (manifest, name) in manifests.iter().zip(short_names(manifests)) {
        let is_needed = selection.wants(manifest) || awaited.contains(&*manifest.path);
        for spec in manifest.specs() {
            let sweep = Sweep::new(manifest, spec, &name, selection);
            if is_needed && std::ptr::eq(selection.spec(manifest), spec) {
                let sweep = sweep?;
                size = within_limit(size, &sweep)?;
                sweeps.push(sweep);
            } else {
                check_unused(sweep)?;
            }
        }
    }
    let expanded: Vec<Vec<Case>> = sweeps.iter().map(expand).collect::<Result<_>>()?;
    let mut planner = Planner { selection, platform, awaited, cases: Vec::new() };
    for (sweep, cases) in sweeps.iter().zip(expanded) {
        planner.admit(sweep, cases, Vec::new())?;
    }
    let mut cases = after::link(planner.cases, selection)?;
    keep_writers_apart(&mut cases);
    Ok(cases)
}

/// Every need of the cases of `spec` that the host does not meet, in words.
pub fn unmet_needs(
    manifest: &Manifest,
    spec: &Spec,
    selection: &Selection,
    host: &mut dyn Host,
) -> Result<Vec<String>> {
    let mut all = indexmap::IndexSet::new();
    for case in expand(&Sweep::new(manifest, spec, &manifest.stem, selection)?)? {
        all.extend(needs::all_unmet(&case, host, Probing::Always)?);
    }
    Ok(Vec::from_iter(all))
}

/// Side by side, cases that write one file would be judged on each other's output.
fn keep_writers_apart(cases: &mut [Case]) {
    let mut writers = HashMap::<PathBuf, HashSet<usize>>::new();
    for (index, case) in cases.iter().enumerate().filter(|(_, case)| case.skip.is_none()) {
        for file in &case.files {
            writers.entry(crate::paths::resolved(file)).or_default().insert(index);
        }
    }
    for index in writers.into_values().filter(|sharing| sharing.len() > 1).flatten() {
        cases[index].shares_files = true;
    }
}

/// Each manifest's file name, or its path where two have the same one.
fn short_names(manifests: &[Manifest]) -> Vec<String> {
    let namesakes = grouped(manifests.iter().map(|manifest| (&manifest.stem, manifest)));
    let name = |manifest: &Manifest| match namesakes[&manifest.stem].len() {
        1 => manifest.stem.clone(),
        _ => crate::paths::shown(&manifest.path.with_extension("")),
    };
    manifests.iter().map(name).collect()
}

fn within_limit(so_far: usize, sweep: &Sweep) -> Result<usize> {
    Some(so_far.saturating_add(sweep.size())).filter(|size| *size <= MOST_CASES).ok_or_else(|| {
        Error::new(format!("{} takes this run past the limit of 100,000 cases", sweep.manifest.id))
            .help("sweep fewer values, or run a part at a time with -p")
    })
}

fn expand<'m>(sweep: &Arc<Sweep<'m>>) -> Result<Vec<Case<'m>>> {
    let cases = (0..sweep.size()).filter_map(|index| Case::new(sweep, index).transpose());
    cases.map(|case| case.and_then(|case| case.check_golden_path().map(|()| case))).collect()
}

/// A profile for another machine may use environment variables that are only set there.
fn check_unused(sweep: Result<Arc<Sweep>>) -> Result<()> {
    let excuse = |error: Error| if error.depends_on_environment { Ok(()) } else { Err(error) };
    let sweep = match sweep {
        Ok(sweep) => sweep,
        Err(error) => return excuse(error),
    };
    let mut cases = (0..sweep.size().min(CHECKED_CASES)).map(|index| Case::new(&sweep, index));
    cases.try_for_each(|case| case.map(drop).or_else(excuse))
}

struct Planner<'a, 'm> {
    selection: &'a Selection,
    platform: &'a mut dyn Platform,
    /// The manifests that others run after.
    awaited: HashSet<&'m Path>,
    cases: Vec<Case<'m>>,
}

impl<'m> Planner<'_, 'm> {
    fn may_run(&self, case: &Case) -> bool {
        self.selection.keeps(case) || self.awaited.contains(&*case.manifest().path)
    }

    /// Takes in the cases of a sweep. One whose needs are not met gives way to those cases of the
    /// fallback profile that match it in every param which that profile leaves alone.
    fn admit(
        &mut self,
        sweep: &Sweep<'m>,
        cases: Vec<Case<'m>>,
        mut tried: Vec<&'m String>,
    ) -> Result<()> {
        let (manifest, spec) = (sweep.manifest, sweep.spec);
        tried.extend(&spec.profile);
        let otherwise = spec.needs.otherwise.as_ref().filter(|name| !tried.contains(name));
        let fallback = otherwise.and_then(|name| manifest.profile(name));
        let mut unmet = Vec::new();
        for mut case in cases {
            let is_kept = self.may_run(&case);
            if is_kept || fallback.is_some() {
                case.skip = self.platform.unmet(&case)?;
                case.launcher = case.ranks.and_then(|_| self.platform.launcher_for(manifest));
                case.runtime = case.container.as_ref().map(|it| self.platform.runtime_for(it));
            }
            if case.skip.is_some() && fallback.is_some() {
                unmet.push(case);
            } else if is_kept {
                // With no fallback, which would take the case off a GPU that its sweep still uses.
                if case.skip.is_none() {
                    case.skip = self.platform.outdated_gpu(&case)?;
                }
                case.fallback.take_if(|_| case.skip.is_some());
                self.cases.push(case);
            }
        }
        let Some(fallback) = fallback.filter(|_| !unmet.is_empty()) else { return Ok(()) };

        let fallback = Sweep::new(manifest, fallback, &sweep.name, self.selection)?;
        within_limit(self.cases.len(), &fallback)?;
        let shared = sweep.shared_with(&fallback);
        let key = |case: &Case| {
            let identity = case.identity();
            Vec::from_iter(shared.iter().map(|name| identity[*name].to_string()))
        };
        let mut stand_ins = expand(&fallback)?;
        let reasons: HashMap<_, _> =
            unmet.iter().map(|case| (key(case), case.skip.clone())).collect();
        let covered: HashSet<_> = stand_ins.iter().map(key).collect();
        stand_ins.retain_mut(|case| {
            case.fallback = reasons.get(&key(case)).cloned().flatten();
            case.fallback.is_some()
        });
        // A case that the profile excludes has no stand-in, and is reported as skipped.
        unmet.retain(|case| !covered.contains(&key(case)) && self.may_run(case));
        self.cases.extend(unmet);
        self.admit(&fallback, stand_ins, tried)
    }
}
