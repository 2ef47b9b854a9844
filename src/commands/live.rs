//! The report of a run that is still going: which cases are running, and their latest values.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use clap::Parser;
use indexmap::{IndexMap, IndexSet};
use walkdir::WalkDir;

use super::list::plan_with;
use super::{Cli, Command};
use crate::execute::Machine;
use crate::judge::{self, Series};
use crate::manifest::label;
use crate::measure::latest_samples;
use crate::plan::{Case, Identity, Selection};
use crate::record::{CaseRecord, RunRecord, Status};
use crate::store;

/// Fills in the cases of a live run that have no result yet.
pub fn fill_in(run: &mut RunRecord, folder: &Path) {
    let Ok(plan) = store::load_plan(folder) else { return };
    let finished =
        HashSet::<_>::from_iter(store::load_attempts(folder).into_iter().map(|it| it.dir));
    let mut started = HashMap::new();
    for (place, (record, entry)) in run.cases.iter_mut().zip(&plan.cases).enumerate() {
        let dir = store::case_dir(folder, place, &record.planned.name);
        if record.verdict.status != Status::Interrupted || dir.join("result.json").exists() {
            continue;
        }
        record.verdict.status = Status::Waiting;
        if let Some(last) = last_attempt(&dir) {
            if !finished.contains(&last) {
                record.verdict.status = Status::Running;
            }
            record.measured.dir = last.to_string_lossy().into_owned();
            started.insert(entry.key.clone(), record);
        }
    }
    // The metrics are the manifest's. If it no longer gives these cases, there are no values.
    let Some(selection) = selection(&run.header.command, started.keys()) else { return };
    let Ok(manifests) = selection.load() else { return };
    let Ok((cases, _)) = plan_with(&selection, &manifests, &mut Machine::for_listing()) else {
        return;
    };
    for case in &cases {
        if let Some(record) = started.remove(&case.key()) {
            add_latest(record, case);
        }
    }
}

fn last_attempt(case_dir: &Path) -> Option<PathBuf> {
    let is_search = |path: &Path| number_in(path, "at-").is_some();
    let folders = WalkDir::new(case_dir).min_depth(1).max_depth(2).into_iter().flatten();
    let folders = folders.filter(|it| it.file_type().is_dir()).map(|it| it.into_path());
    let attempts = folders.filter(|path| {
        path.parent().is_some_and(|parent| parent == case_dir || is_search(parent))
            && number_in(path, "").or(number_in(path, "warmup-")).is_some()
    });
    let start = |path: &Path| path.metadata().and_then(|it| it.created().or(it.modified())).ok();
    attempts.max_by_key(|path| (start(path), number_in(path, "")))
}

fn number_in(path: &Path, prefix: &str) -> Option<usize> {
    path.file_name()?.to_str()?.strip_prefix(prefix)?.parse().ok()
}

/// That of the run's command, for the manifests of the cases with these keys.
fn selection<'a>(command: &str, keys: impl Iterator<Item = &'a String>) -> Option<Selection> {
    let Command::Run(options) = Cli::try_parse_from(shlex::split(command)?).ok()?.into_command()
    else {
        return None;
    };
    let keys = keys
        .filter_map(|key| serde_json::from_str::<(PathBuf, Option<String>, Identity)>(key).ok());
    let paths = Vec::from_iter(IndexSet::<_>::from_iter(keys.map(|key| key.0)));
    (!paths.is_empty()).then(|| Selection {
        paths,
        filter: None,
        tags: Vec::new(),
        ..options.selection
    })
}

fn add_latest(record: &mut CaseRecord, case: &Case) {
    let (dir, status) = (PathBuf::from(&record.measured.dir), record.verdict.status);
    let Some(number) = number_in(&dir, "").filter(|number| *number > 0) else {
        return record.add_note("warming up".to_owned());
    };
    let (turn, tried) =
        ((number - 1) % case.turns(), dir.parent().and_then(|it| number_in(it, "at-")));
    let Ok(recipe) = case.recipe(turn, tried, &dir, None, &|_| String::new()) else { return };
    let (samples, diverged) = latest_samples(recipe, &dir).unwrap_or_default();
    // Of a curve, the last point.
    let latest = IndexMap::<_, _>::from_iter(samples.iter().map(|it| (&it.metric.name, it)));
    let series = latest.values().map(|it| {
        (it.name(), Series { metric: it.metric, point: it.point(), samples: vec![it.value] })
    });
    record.verdict.metrics = judge::metrics(&series.collect(), case, None);

    let mut note = format!(
        "{} attempt {number}",
        if status == Status::Running { "running" } else { "waiting after" }
    );
    note.extend(case.repeat_value(turn).map(|(name, value)| format!(", {name}={}", label(value))));
    note.extend(
        case.spec().search.iter().zip(tried).map(|(it, value)| format!(", {}={value}", it.param)),
    );
    note.extend(record.verdict.metrics.iter().map(|(name, metric)| {
        format!("; {name} {} {}", metric.value, metric.unit.as_deref().unwrap_or_default())
            .trim_end()
            .to_owned()
    }));
    note.extend(diverged.iter().filter_map(|it| Some(format!("; {}", it.lines().next()?))));
    record.add_note(note);
}
