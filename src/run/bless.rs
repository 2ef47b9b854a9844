//! `--bless`: keeping the results of passing cases as the ones to expect.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use indexmap::IndexMap;

use crate::grouping::grouped;
use crate::judge::{BaselineEntry, Finished, GoldenText, Samples, golden, metric_of};
use crate::measure::clipped;
use crate::output::{say, warn};
use crate::paths::{resolved, shown};
use crate::plain_text::holds_nan;
use crate::plan::{Case, Selection, declared_golden_paths};
use crate::record::{Hardware, Status};
use crate::store::{self, PORTABLE};

pub fn bless(
    finished: &mut [Finished],
    selection: &Selection,
    machine: &Hardware,
) -> store::Result<()> {
    // Golden files go first: a case that is refused there must not set a baseline.
    let golden_files = bless_golden(finished)?;
    let baselines = bless_baselines(finished, selection, machine)?;
    let count =
        |count: usize, name: &str| format!("{count} {name}{}", if count == 1 { "" } else { "s" });
    let folders = BTreeSet::from_iter(finished.iter().map(|one| &one.case.manifest().reports));
    let folders = Vec::from_iter(folders.into_iter().map(|folder| shown(folder))).join(", ");
    say(format_args!(
        "blessed {} and {}; commit the changes in {folders}",
        count(golden_files, "golden file"),
        count(baselines, "baseline")
    ));
    Ok(())
}

fn has_passed(finished: &Finished) -> bool {
    finished.record.verdict.status == Status::Passed
}

fn bless_golden(finished: &mut [Finished]) -> store::Result<usize> {
    let passed = finished.iter().enumerate().filter(|(_, one)| has_passed(one));
    let files = grouped(passed.flat_map(|(index, one)| {
        one.golden_texts().map(move |text| (resolved(text.path), (index, text)))
    }));
    let (mut written, mut refused) = (0, IndexMap::new());
    let mut declared = HashMap::new();
    for (path, sharing) in files {
        let cases = sharing.iter().map(|(index, _)| finished[*index].case);
        let belongs_to_others = cases.clone().all(|case| !case.overridden().is_empty())
            && cases.map(Case::manifest).any(|manifest| {
                let paths = declared.entry(&manifest.path);
                paths.or_insert_with(|| declared_golden_paths(manifest)).contains(&path)
            });
        if belongs_to_others && let Some(stored) = store::read(&path)? {
            let stored = golden::parse(&stored);
            refused.extend(sharing.iter().filter_map(|(index, seen)| {
                let difference = GoldenText { path: &path, ..*seen }.compare(&stored).err()?;
                let why = "it is also that of a case without -p; delete it first to replace it";
                Some((*index, format!("the golden file was not blessed: {why}\n{difference}")))
            }));
            continue;
        }
        match common_text(&path, &sharing, finished) {
            Ok(text) => {
                store::write(&path, text.as_bytes())?;
                written += 1;
                if let Some(line) = text.lines().find(|line| holds_nan(line)) {
                    warn(format_args!("{} now expects a NaN: {}", shown(&path), clipped(line)));
                }
            }
            Err(reason) => {
                refused.extend(sharing.iter().map(|(index, _)| (*index, reason.clone())))
            }
        }
    }
    refused.into_iter().for_each(|(index, reason)| finished[index].fail(reason));
    Ok(written)
}

/// The first text, if all the others would pass against it.
fn common_text(
    path: &Path,
    sharing: &[(usize, GoldenText)],
    finished: &[Finished],
) -> Result<String, String> {
    let (first, expected) = (sharing[0].0, sharing[0].1.blessed());
    for (other, seen) in sharing {
        seen.compare(expected).map_err(|reason| {
            let diff = reason.split_once('\n').map_or("", |(_, diff)| diff);
            let parties = match (&finished[first].case.name, &finished[*other].case.name) {
                (first, other) if first == other => format!("the repeats of {first}"),
                (first, other) => format!("{first} (-) and {other} (+) share it but"),
            };
            format!("{} was not blessed: {parties} differ\n{diff}", shown(path))
        })?;
    }
    Ok(expected.iter().flat_map(|line| [line, "\n"]).collect())
}

fn bless_baselines(
    finished: &[Finished],
    selection: &Selection,
    machine: &Hardware,
) -> store::Result<usize> {
    let sweep_of = |one: &Finished| std::ptr::from_ref(one.case.spec());
    let mut sweeps = grouped(finished.iter().map(|one| (sweep_of(one), one)));
    // A case that is no longer judged gives up its entry.
    sweeps.retain(|_, cases| {
        cases.iter().any(|one| one.case.is_judged) || store::has_baselines(cases[0].case.manifest())
    });
    let mut written = 0;
    for cases in sweeps.values().filter(|cases| cases.iter().any(|one| has_passed(one))) {
        let sweep = &cases[0].case.sweep;
        let passed = Vec::from_iter(cases.iter().filter(|one| has_passed(one)));
        // Unmatched entries keep the cases that are not yet blessed again from passing unjudged.
        let is_whole = selection.filter.is_none()
            && selection.wants(sweep.manifest)
            && sweep.axes.iter().all(|axis| selection.override_of(axis.name).is_none())
            && cases.iter().all(|one| has_passed(one) || !one.case.is_judged);
        let _lock = store::lock_for_blessing(&sweep.manifest.reports)?;
        let machines =
            BTreeSet::from_iter(passed.iter().map(|one| one.record.machine_name(machine)));
        for home in machines.into_iter().chain([PORTABLE]) {
            let mut baselines = store::load_baselines(sweep.manifest, home)?;
            let is_theirs =
                |one: &Finished| home == PORTABLE || home == one.record.machine_name(machine);
            for one in passed.iter().filter(|one| is_theirs(one)) {
                baselines.insert(entry(one, home == PORTABLE));
            }
            if is_whole {
                baselines.drop_unmatched(sweep);
            }
            store::save_baselines(baselines)?;
        }
        written += passed.iter().filter(|one| one.case.is_judged).count();
    }
    Ok(written)
}

fn entry(one: &Finished, portable: bool) -> BaselineEntry {
    let judged = one.record.verdict.metrics.iter().filter(|(name, record)| {
        record.better.is_some()
            && metric_of(one.case, name).is_some_and(|metric| metric.portable == portable)
    });
    let metrics = judged.map(|(name, record)| {
        (name.clone(), Samples { unit: record.unit.clone(), samples: record.samples.clone() })
    });
    BaselineEntry::new(one.case, metrics.collect())
}
