//! Baselines that a case would have, but for the name of something.

use std::collections::BTreeSet;

use serde_json::Value;

use super::baseline_file::{BaselineEntry, BaselineFile};
use super::finished::Finished;
use crate::grouping::{abridged, grouped};
use crate::manifest::label;
use crate::paths::{file_name, shown};
use crate::plan::{Identity, sorted_text};
use crate::record::Hardware;

/// A file under `baselines/`, and what its path says.
pub struct Neighbour {
    /// The name of its folder. `None` for portable baselines.
    pub machine: Option<String>,
    pub manifest: String,
    pub file: BaselineFile,
}

/// Notes the nearest misses of cases that have no baseline. They are all of one manifest, and
/// `files` are its own and those whose manifest is gone.
pub fn note_near_misses(cases: Vec<&mut Finished>, files: &[&Neighbour], run: &Hardware) {
    // An empty value, as from a variable that is not set, may stand for any.
    let blanks = |one: &Finished| {
        let params = one.case.identity().into_iter();
        Vec::from_iter(params.filter(|(_, value)| value == "").map(|(name, _)| name))
    };
    for (blanks, cases) in grouped(cases.into_iter().map(|one| (blanks(one), one))) {
        let entries =
            files.iter().flat_map(|it| it.file.entries.values().map(move |entry| (*it, entry)));
        let alike = grouped(entries.map(|it| (however_spelt(&it.1.params, &blanks), it)));
        for one in cases {
            let alike = alike.get(&however_spelt(&one.case.identity(), &blanks));
            let machine = file_name(one.record.machine_name(run));
            let why = emptied(one, files, &machine).or_else(|| nearest(one, alike?, &machine));
            if let Some(why) = why {
                one.record.add_note(format!("no baseline, {why}"));
                one.is_stored = false;
            }
        }
    }
}

/// The same for `1`, `1.0` and `"1"`, and for `true` and `"True"`.
fn however_spelt(params: &Identity, blanks: &[String]) -> Vec<(String, String)> {
    let plain = |value: &Value| {
        let text = label(value).trim().to_lowercase();
        text.parse::<f64>().map_or(text, |number| number.to_string())
    };
    let kept = params.iter().filter(|(name, _)| !blanks.contains(name));
    kept.map(|(name, value)| (name.clone(), plain(value))).collect()
}

fn emptied(one: &Finished, files: &[&Neighbour], machine: &str) -> Option<String> {
    let is_own = |it: &Neighbour| {
        it.manifest == one.case.manifest().id && it.machine.as_ref().is_none_or(|it| it == machine)
    };
    let empty = files.iter().find(|it| is_own(it) && it.file.entries.is_empty())?;
    Some(format!("and {} has no entries", shown(&empty.file.path)))
}

fn nearest(
    one: &Finished,
    alike: &[(&Neighbour, &BaselineEntry)],
    machine: &str,
) -> Option<String> {
    let is_lacking = |name: &String| {
        let metric = one.record.verdict.metrics.get(name);
        metric.is_some_and(|metric| metric.better.is_some() && metric.baseline.is_none())
    };
    let useful = alike.iter().filter(|(_, entry)| entry.metrics.keys().any(is_lacking));
    let misses = useful.map(|(file, entry)| differences(one, machine, file, entry));
    let misses = BTreeSet::from_iter(misses.filter(|miss| !miss.is_empty()));
    let fewest = misses.iter().map(Vec::len).min()?;
    let nearest = misses.iter().filter(|miss| miss.len() == fewest);
    Some(format!("but there is one for {}", abridged(nearest.map(|miss| miss.join(" and ")))))
}

fn differences(
    one: &Finished,
    machine: &str,
    file: &Neighbour,
    entry: &BaselineEntry,
) -> Vec<String> {
    let other_machine = file.machine.as_ref().filter(|other| *other != machine);
    let mut all =
        Vec::from_iter(other_machine.map(|it| format!("machine {it} (this is {machine})")));
    if file.manifest != one.case.manifest().id {
        all.push(format!("manifest {} (which is gone)", file.manifest));
    }
    if entry.profile != one.case.spec().profile {
        all.push(entry.profile.as_ref().map_or("no profile".into(), |it| format!("profile {it}")));
    }
    for (name, value) in one.case.identity() {
        let blessed = entry.params.get(&name).filter(|blessed| **blessed != value);
        all.extend(blessed.map(|it| format!("{name}={} (not {value})", sorted_text(it.clone()))));
    }
    all
}
