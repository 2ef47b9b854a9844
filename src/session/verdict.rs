//! Judging a case that has ended against what is stored: its golden output and its baseline.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;

use super::case_run::Finished;
use super::run::Context;
use crate::check::{Baseline, Gap, Status, golden, judge};
use crate::manifest::Metric;
use crate::paths::shown;
use crate::plan::Case;
use crate::store::{self, Baselines};

/// The baselines for one manifest and profile.
pub struct Gate {
    baselines: Baselines,
    has_unmatched: bool,
}

impl Gate {
    /// Reads them before anything runs, so that a damaged file costs no time.
    pub fn load_all<'a>(
        cases: &'a [Case],
        machine: &str,
    ) -> store::Result<HashMap<(&'a Path, Option<&'a str>), Self>> {
        let mut gates = HashMap::new();
        for case in cases.iter().filter(|case| case.is_judged) {
            if let std::collections::hash_map::Entry::Vacant(slot) = gates.entry(Self::key(case)) {
                let baselines = Baselines::load(case.manifest(), machine)?;
                slot.insert(Self {
                    has_unmatched: baselines.has_unmatched(&case.sweep),
                    baselines,
                });
            }
        }
        Ok(gates)
    }

    fn key<'a>(case: &Case<'a>) -> (&'a Path, Option<&'a str>) {
        (&case.manifest().path, case.spec().profile.as_deref())
    }
}

pub fn reach(finished: &mut Finished, context: &Context) {
    let (case, options) = (finished.case, context.options);
    let is_complete = finished.record.status == Status::Passed;
    let gate = context.gates.get(&Gate::key(case)).filter(|_| is_complete && !options.bless);
    summarise_metrics(finished, gate, options.strict);
    if !options.bless && finished.record.status != Status::Interrupted {
        compare_golden(finished, options.strict);
        finished.measurements.iter_mut().for_each(|measurement| measurement.golden = None);
    }
    if options.strict {
        if case.skip.is_some() {
            finished.fail("a skip is a failure (--strict)".to_owned());
        } else if let Some(need) = case.fallback.as_ref().filter(|_| is_complete) {
            finished.fail(format!("{need}, so a fallback profile ran (--strict)"));
        }
    }
}

fn summarise_metrics(finished: &mut Finished, gate: Option<&Gate>, is_strict: bool) {
    let mut samples = IndexMap::<&str, (&Metric, Vec<f64>)>::new();
    for &(metric, sample) in
        finished.measurements.iter().flat_map(|measurement| &measurement.samples)
    {
        samples.entry(&metric.name).or_insert((metric, Vec::new())).1.push(sample);
    }
    let entry = gate.and_then(|gate| gate.baselines.of(finished.case));
    let path = gate.map(|gate| shown(&gate.baselines.path)).unwrap_or_default();
    let mut lacks_baseline = false;
    for (name, (metric, samples)) in samples {
        let stored = entry.and_then(|entry| entry.get(name)).filter(|_| metric.better.is_some());
        let baseline = stored.and_then(|stored| stored.median_in(metric.unit.as_deref()));
        lacks_baseline |= metric.better.is_some() && baseline.is_none();
        let (record, regression) = judge(metric, samples, baseline);
        finished.record.metrics.insert(name.to_owned(), record);
        if let Some(regression) = regression {
            finished.record.status = Status::Regressed;
            finished.record.reasons.push(format!("{regression}\nbaseline: {path}"));
        }
    }
    let Some(gate) = gate.filter(|_| lacks_baseline) else {
        return;
    };
    // A renamed metric, or one in a unit of another kind, is an edit of the manifest too.
    let is_unused = |name: &String| {
        finished.record.metrics.get(name).is_none_or(|metric| metric.baseline.is_none())
    };
    if entry.map_or(gate.has_unmatched, |entry: &Baseline| entry.keys().any(is_unused)) {
        finished.fail(format!("the manifest has changed since {path} was blessed, and no baseline there fits; run with --bless"));
    } else {
        finished.add_gap(Gap::NoBaseline, &format!("--bless would write one to {path}"), is_strict);
    }
}

fn compare_golden(finished: &mut Finished, is_strict: bool) {
    let mut seen = finished
        .measurements
        .iter()
        .filter_map(|measurement| measurement.golden.as_deref())
        .peekable();
    let (Some(rule), Some(path), Some(_)) = (&finished.golden, finished.golden_path(), seen.peek())
    else {
        return;
    };
    let missing = format!("the golden file {} is missing", shown(&path));
    let compared = match store::read(&path) {
        Ok(Some(stored)) => {
            let expected = golden::parse(&stored);
            seen.try_for_each(|seen| golden::compare(rule, &path, &expected, seen))
        }
        Ok(None) if finished.case.overridden().is_empty() => {
            Err(format!("{missing}; run with --bless to write it"))
        }
        Ok(None) => return finished.add_gap(Gap::NotCompared, &missing, is_strict),
        Err(error) => Err(error.to_string()),
    };
    if let Err(reason) = compared {
        finished.fail(reason);
    }
}
