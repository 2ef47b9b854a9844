//! Judging a case against what is stored: its golden output and its baseline.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexMap;

use super::finished::{Finished, GoldenText};
use super::run::Context;
use crate::check::{Gap, MetricRecord, Point, Status, golden, judge};
use crate::manifest::Metric;
use crate::paths::shown;
use crate::plan::Case;
use crate::store::{self, Baselines, PORTABLE};

/// The samples of a metric, or of one of its points.
pub struct Series<'m> {
    pub metric: &'m Metric,
    pub point: Option<Point>,
    pub samples: Vec<f64>,
}

/// The baselines for one manifest and profile: this machine's, then the portable ones.
pub struct Gate {
    files: [Baselines; 2],
    has_unmatched: [bool; 2],
}

/// The manifest's path, the profile and the machine.
type GateKey = (PathBuf, Option<String>, String);

/// Reads each file once.
#[derive(Default)]
pub struct Gates(Mutex<HashMap<GateKey, Arc<Gate>>>);

impl Gates {
    /// `None` if the manifest has no baselines, and the case needs none.
    pub fn get(&self, case: &Case, machine: &str) -> store::Result<Option<Arc<Gate>>> {
        let key = (case.manifest().path.clone(), case.spec().profile.clone(), machine.to_owned());
        let mut gates = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !gates.contains_key(&key) && (case.is_judged || Baselines::exist(case.manifest())) {
            let load = |home| Baselines::load(case.manifest(), home);
            let files = [load(machine)?, load(PORTABLE)?];
            let has_unmatched = files.each_ref().map(|file| file.has_unmatched(&case.sweep));
            gates.insert(key.clone(), Arc::new(Gate { files, has_unmatched }));
        }
        Ok(gates.get(&key).cloned())
    }
}

impl Gate {
    fn path_for(&self, metric: &Metric) -> String {
        shown(&self.files[usize::from(metric.portable)].path)
    }
}

/// The metric whose samples are filed under `name`, which may be that of a point.
pub fn metric_of<'m>(case: &Case<'m>, name: &str) -> Option<&'m Metric> {
    case.spec().metrics.iter().find(|metric| match name.strip_prefix(&metric.name) {
        Some(rest) if metric.by.is_empty() => rest.is_empty(),
        Some(rest) => rest.starts_with('['),
        None => false,
    })
}

pub fn judge_all(
    series: &IndexMap<String, Series>,
    case: &Case,
    gate: Option<&Gate>,
) -> IndexMap<String, MetricRecord> {
    let entries = gate.map(|gate| gate.files.each_ref().map(|file| file.of(case)));
    let records = series.iter().map(|(name, Series { metric, point, samples })| {
        let entry = entries.and_then(|entries| entries[usize::from(metric.portable)]);
        let baseline = entry.and_then(|entry| entry.get(name)).filter(|_| metric.better.is_some());
        (name.clone(), judge(metric, point.clone(), samples.clone(), baseline))
    });
    records.collect()
}

pub fn reach(finished: &mut Finished, series: &IndexMap<String, Series>, context: &Context) {
    let (case, options) = (finished.case, context.options);
    let is_complete = finished.record.status == Status::Passed;
    let gate = context.gate(case, &finished.record).unwrap_or_else(|error| {
        finished.fail(error.to_string());
        None
    });
    let gate = gate.as_deref().filter(|_| is_complete);
    finished.record.metrics = judge_all(series, case, gate);
    if let Some(gate) = gate {
        note_regressions(finished, series, gate);
        note_idle_baselines(finished, series, gate, options.strict);
        note_absent_optionals(finished, gate, options.strict);
    }
    if is_complete && let Some(why) = unchecked_power(finished) {
        finished.add_gap(Gap::NotCompared, &why, options.strict);
    }
    if !options.bless && finished.record.status != Status::Interrupted {
        compare_golden(finished, options.strict);
        finished.evidence.iter_mut().for_each(|evidence| evidence.golden = None);
    }
    if options.strict {
        if case.skip.is_some() {
            finished.fail("a skip is a failure (--strict)".to_owned());
        } else if let Some(need) = case.fallback.as_ref().filter(|_| is_complete) {
            finished.fail(format!("{need}, so a fallback profile ran (--strict)"));
        }
    }
}

fn note_regressions(finished: &mut Finished, series: &IndexMap<String, Series>, gate: &Gate) {
    let record = &mut finished.record;
    for (name, metric) in &record.metrics {
        if let Some(regression) = metric.regression() {
            let path = gate.path_for(series[name].metric);
            record.status = Status::Regressed;
            record.reasons.push(format!("{name}: {regression}\nbaseline: {path}"));
        }
    }
}

/// A metric without a baseline is a gap, unless a baseline is left without its metric.
fn note_idle_baselines(
    finished: &mut Finished,
    series: &IndexMap<String, Series>,
    gate: &Gate,
    is_strict: bool,
) {
    let (case, records) = (finished.case, &finished.record.metrics);
    let entries = gate.files.each_ref().map(|file| file.of(case));
    let stored = entries.iter().flatten().flat_map(|entry| entry.keys());
    let unused = stored.filter(|name| match records.get(*name) {
        Some(record) => record.baseline.is_none(),
        None => metric_of(case, name).is_none_or(|metric| !metric.optional),
    });
    let unused = Vec::from_iter(unused);
    let lost_point = unused.iter().filter(|name| !records.contains_key(**name)).find_map(|name| {
        let metric = metric_of(case, name).filter(|metric| metric.better.is_some())?;
        let mut measured = series.values().map(|series| &series.metric.name);
        measured.any(|other| *other == metric.name).then_some((name, metric))
    });
    if let Some((name, metric)) = lost_point {
        let path = gate.path_for(metric);
        return finished.fail(format!("{name} has a baseline in {path}, but was not printed; if that is meant, run with --bless"));
    }
    // A metric that was renamed, made portable or given a unit of another kind is an edit too.
    let has_lost_entry = (0..2).any(|home| entries[home].is_none() && gate.has_unmatched[home]);
    let mut lacking =
        records.iter().filter(|(_, record)| record.better.is_some() && record.baseline.is_none());
    let Some(metric) = lacking.next().map(|(name, _)| series[name].metric) else {
        let judges_nothing = case.spec().metrics.iter().all(|metric| metric.better.is_none());
        let subject = match unused.first() {
            Some(name) => name.as_str(),
            None if has_lost_entry && judges_nothing => "this manifest",
            None => return,
        };
        let why = format!(
            "{subject} has a baseline, but is no longer judged; if that is meant, run with --bless"
        );
        return finished.add_gap(Gap::NotCompared, &why, is_strict);
    };
    let path = gate.path_for(metric);
    if has_lost_entry || !unused.is_empty() {
        finished.fail(format!("the manifest has changed since it was blessed, and no baseline in {path} fits; run with --bless"));
    } else {
        finished.add_gap(Gap::NoBaseline, &format!("--bless would write one to {path}"), is_strict);
    }
}

/// An optional metric may be missing, but then its baseline has guarded nothing.
fn note_absent_optionals(finished: &mut Finished, gate: &Gate, is_strict: bool) {
    let case = finished.case;
    let mut stored =
        gate.files.iter().filter_map(|file| file.of(case)).flat_map(|entry| entry.keys());
    let absent = stored.find(|name| {
        !finished.record.metrics.contains_key(*name)
            && metric_of(case, name)
                .is_some_and(|metric| metric.optional && metric.better.is_some())
    });
    if let Some(name) = absent {
        let is_sensed = metric_of(case, name).is_some_and(|metric| metric.is_sensed);
        let verb = if is_sensed { "measured" } else { "printed" };
        let why = format!("{name} has a baseline, but was not {verb}");
        finished.add_gap(Gap::NotCompared, &why, is_strict);
    }
}

/// A figure that is missing fails nothing, but then its bounds have guarded nothing.
fn unchecked_power(finished: &Finished) -> Option<String> {
    let power = finished.record.power.as_ref()?;
    if power.region.is_none() {
        return Some("[power] has no region to measure".to_owned());
    }
    let name = power.missing.iter().find(|name| {
        let has_bound = |it: &Metric| it.min.is_some() || it.max.is_some() || it.equals.is_some();
        !finished.record.metrics.contains_key(*name)
            && metric_of(finished.case, name).is_some_and(has_bound)
    })?;
    Some(format!("{name} has a bound, but was not measured"))
}

fn compare_golden(finished: &mut Finished, is_strict: bool) {
    let mut gap = None;
    let compared = finished.golden_texts().try_for_each(|GoldenText { path, rule, lines }| {
        let missing = format!("the golden file {} is missing", shown(path));
        match store::read(path).map_err(|error| error.to_string())? {
            Some(stored) => golden::compare(rule, path, &golden::parse(&stored), lines),
            None if finished.case.overridden().is_empty() => {
                let former = finished.case.former_golden_path(path).map(|former| {
                    format!("\n{} is from another sweep: rename it, or delete it", shown(&former))
                });
                Err(format!(
                    "{missing}; run with --bless to write it{}",
                    former.unwrap_or_default()
                ))
            }
            None => {
                gap = Some(missing);
                Ok(())
            }
        }
    });
    if let Some(missing) = gap {
        finished.add_gap(Gap::NotCompared, &missing, is_strict);
    }
    if let Err(reason) = compared {
        finished.fail(reason);
    }
}
