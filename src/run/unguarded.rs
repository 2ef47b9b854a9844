//! Cases and baselines that have lost each other.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::Context;
use crate::grouping::{abridged, grouped};
use crate::judge::{BaselineEntry, Finished, note_near_misses};
use crate::manifest::{Manifest, Spec};
use crate::paths::{file_name, resolved, shown};
use crate::plan::Selection;
use crate::record::{Gap, LostBaseline};
use crate::store::{self, PORTABLE};

/// Tells each case that has no baseline of those that it nearly has.
pub(super) fn explain(context: &Context, finished: &mut [Finished]) {
    let lacking =
        finished.iter_mut().filter(|one| one.record.verdict.gaps.contains(&Gap::NoBaseline));
    let mut orphans = HashMap::new();
    for cases in grouped(lacking.map(|one| (&one.case.manifest().path, one))).into_values() {
        let manifest = cases[0].case.manifest();
        let own = store::baselines_on_all_machines(manifest);
        let orphans =
            orphans.entry(&manifest.root).or_insert_with(|| store::orphaned_baselines(manifest));
        let files = Vec::from_iter(own.iter().chain(&*orphans));
        note_near_misses(cases, &files, &context.environment.hardware);
    }
}

/// The files with blessed cases that this run should have had, and did not.
pub fn lost_baselines(
    context: &Context,
    manifests: &[Manifest],
    finished: &[Finished],
) -> Vec<LostBaseline> {
    let (selection, mut lost) = (&context.options.selection, Vec::new());
    if context.options.against.is_some() {
        return Vec::new();
    }
    for (manifest, cases) in by_manifest(manifests, finished) {
        // A fallback stands in for cases, and is reported in its own words.
        let has_fallback = cases.iter().any(|one| one.case.fallback.is_some());
        let Some(spec) = whole_spec(selection, manifest).filter(|_| !has_fallback) else {
            continue;
        };
        let run = cases.iter().map(|one| BaselineEntry::key_of(one.case));
        let run = LazyCell::new(|| HashSet::<_>::from_iter(run));
        for home in homes(context, &cases) {
            let path = shown(&store::baselines_path(manifest, home));
            let file = store::load_baselines(manifest, home);
            let damaged = |error: store::Error| lost.push((path.clone(), error.to_string()));
            let Ok(file) = file.map_err(damaged) else { continue };
            let unrun = file.entries.iter().filter(|(key, entry)| {
                entry.has_lost_profile(manifest) || (entry.is_due(spec) && !run.contains(*key))
            });
            let names = abridged(unrun.map(|(_, entry)| entry.name(&manifest.stem)));
            if !names.is_empty() {
                let help = "if that is meant, run with --bless or delete them";
                lost.push(no_longer_run(path, &names, help));
            }
        }
    }
    lost.extend(lost_manifests(context, manifests, finished));
    let fails_run = context.options.strict;
    let strict = if fails_run { " (--strict)" } else { "" };
    let record = |(file, why): (_, String)| LostBaseline { file, reason: why + strict, fails_run };
    lost.into_iter().map(record).collect()
}

fn no_longer_run(file: String, cases: &str, help: &str) -> (String, String) {
    let why = format!("{file} has cases that are no longer run: {cases}; {help}");
    (file, why)
}

/// Those that were blessed in a folder which the command line names, and are there no more.
fn lost_manifests(
    context: &Context,
    manifests: &[Manifest],
    finished: &[Finished],
) -> Vec<(String, String)> {
    let Selection { paths, overrides, filter, tags, .. } = &context.options.selection;
    let folders = paths.iter().filter_map(|path| path.canonicalize().ok());
    let folders = Vec::from_iter(folders.filter(|path| path.is_dir()));
    if folders.is_empty() || !overrides.is_empty() || filter.is_some() || !tags.is_empty() {
        return Vec::new();
    }
    let homes = homes(context, &Vec::from_iter(finished));
    let homes = Vec::from_iter(homes.into_iter().map(file_name));
    // A folder outside the root may hold the baselines of other projects too.
    let own = manifests.iter().filter(|it| resolved(&it.reports).starts_with(&it.root));
    let mut lost = Vec::new();
    for (root, manifests) in grouped(own.map(|manifest| (&manifest.root, manifest))) {
        let was_named = |path: &Path| folders.iter().any(|folder| path.starts_with(folder));
        for orphan in store::orphaned_baselines(manifests[0]) {
            if was_named(&root.join(&orphan.manifest))
                && orphan.machine.is_none_or(|machine| homes.contains(&machine))
                && !orphan.file.entries.is_empty()
            {
                let (path, gone) = (shown(&orphan.file.path), orphan.manifest);
                let help = "rename the file as the manifest was, or delete it";
                lost.push(no_longer_run(path, &format!("{gone} is gone"), help));
            }
        }
    }
    lost
}

/// Every manifest with its cases, of which it may have none.
pub(super) fn by_manifest<'f, 'a, 'm>(
    manifests: &'f [Manifest],
    finished: &'f [Finished<'a, 'm>],
) -> Vec<(&'f Manifest, Vec<&'f Finished<'a, 'm>>)> {
    let mut cases = grouped(finished.iter().map(|one| (&one.case.manifest().path, one)));
    manifests.iter().map(|it| (it, cases.swap_remove(&it.path).unwrap_or_default())).collect()
}

/// The part of the manifest that was asked for, unless -k, -p or --tag left some of it out.
pub(super) fn whole_spec<'m>(selection: &Selection, manifest: &'m Manifest) -> Option<&'m Spec> {
    let mut names = manifest.specs().flat_map(|spec| &spec.names);
    let is_narrowed = selection.filter.is_some()
        || !selection.wants(manifest)
        || names.any(|name| selection.override_of(name).is_some());
    (!is_narrowed).then(|| selection.spec(manifest))
}

/// Where the baselines of these cases are kept: under the machines that they ran on, and portably.
pub(super) fn homes<'a>(context: &'a Context, cases: &[&'a Finished]) -> Vec<&'a str> {
    let here = &context.environment.hardware;
    let machines = cases.iter().map(|one| one.record.machine_name(here));
    let homes = machines.chain(cases.is_empty().then_some(&*here.name)).chain([PORTABLE]);
    Vec::from_iter(indexmap::IndexSet::<_>::from_iter(homes))
}
