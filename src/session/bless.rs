//! `--bless`: keeping the results of passing cases as the ones to expect.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::case_run::Finished;
use super::say;
use crate::check::{Samples, Status, golden};
use crate::paths::{resolved, shown};
use crate::plan::Selection;
use crate::store::{self, Baselines, Entry};

pub fn bless(finished: &mut [Finished], selection: &Selection, machine: &str) -> store::Result<()> {
    // Golden files go first: a case that is refused there must not set a baseline.
    let golden_files = bless_golden(finished)?;
    let baselines = bless_baselines(finished, selection, machine)?;
    let count =
        |count: usize, name: &str| format!("{count} {name}{}", if count == 1 { "" } else { "s" });
    say(format_args!(
        "blessed {} and {}",
        count(golden_files, "golden file"),
        count(baselines, "baseline")
    ));
    Ok(())
}

fn has_passed(finished: &Finished) -> bool {
    finished.record.status == Status::Passed
}

fn bless_golden(finished: &mut [Finished]) -> store::Result<usize> {
    let mut files = IndexMap::<PathBuf, Vec<usize>>::new();
    for (index, one) in finished.iter().enumerate().filter(|(_, one)| has_passed(one)) {
        if let Some(path) = one.golden_path() {
            files.entry(resolved(&path)).or_default().push(index);
        }
    }
    let mut written = 0;
    for (path, sharing) in files {
        match common_text(&path, Vec::from_iter(sharing.iter().map(|index| &finished[*index]))) {
            Ok(text) => {
                store::write(&path, text.as_bytes())?;
                written += 1;
            }
            Err(reason) => sharing.iter().for_each(|index| finished[*index].fail(reason.clone())),
        }
    }
    Ok(written)
}

/// The first case's text, if every attempt of every case would pass against it.
fn common_text(path: &Path, sharing: Vec<&Finished>) -> Result<String, String> {
    let first = sharing[0];
    let expected = first.measurements[0].golden.as_deref().unwrap_or_default();
    for other in &sharing {
        let texts = other
            .measurements
            .iter()
            .filter_map(|measurement| measurement.golden.as_deref().zip(other.golden.as_ref()));
        for (seen, rule) in texts {
            golden::compare(rule, path, expected, seen).map_err(|reason| {
                let diff = reason.split_once('\n').map_or("", |(_, diff)| diff);
                let parties = match (&first.record.name, &other.record.name) {
                    (first, other) if first == other => format!("the repeats of {first}"),
                    (first, other) => format!("{first} (-) and {other} (+) share it but"),
                };
                format!("{} was not blessed: {parties} differ\n{diff}", shown(path))
            })?;
        }
    }
    Ok(expected.iter().flat_map(|line| [line, "\n"]).collect())
}

fn bless_baselines(
    finished: &[Finished],
    selection: &Selection,
    machine: &str,
) -> store::Result<usize> {
    let mut sweeps = IndexMap::<_, Vec<&Finished>>::new();
    for one in finished.iter().filter(|one| one.case.is_judged) {
        sweeps.entry((&one.case.manifest().path, &one.case.spec().profile)).or_default().push(one);
    }
    let mut written = 0;
    for cases in sweeps.values().filter(|cases| cases.iter().any(|one| has_passed(one))) {
        let sweep = &cases[0].case.sweep;
        let mut baselines = Baselines::load(sweep.manifest, machine)?;
        for one in cases.iter().filter(|one| has_passed(one)) {
            let judged = one.record.metrics.iter().filter(|(_, metric)| metric.better.is_some());
            let metrics = judged.map(|(name, metric)| {
                (
                    name.clone(),
                    Samples { unit: metric.unit.clone(), samples: metric.samples.clone() },
                )
            });
            baselines.insert(Entry::new(one.case, metrics.collect()));
            written += 1;
        }
        // Unmatched entries keep the cases that are not yet blessed again from passing unjudged.
        let is_whole = selection.filter.is_none()
            && sweep.axes.iter().all(|axis| selection.override_of(axis.name).is_none());
        if is_whole && cases.iter().all(|one| has_passed(one)) {
            baselines.drop_unmatched(sweep);
        }
        baselines.save()?;
    }
    Ok(written)
}
