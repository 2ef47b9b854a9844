//! Judging a case's metrics against their baselines.

use indexmap::IndexMap;

use super::baseline_file::BaselineFile;
use super::finished::Finished;
use super::metric::{AllSeries, Series, metric_of, summarise_against};
use crate::manifest::Metric;
use crate::paths::shown;
use crate::plan::{Case, Sweep};
use crate::record::{Gap, MetricRecord, Status};

/// The baselines for one manifest and profile: this machine's, then the portable ones.
pub struct Baselines {
    files: [BaselineFile; 2],
    has_unmatched: [bool; 2],
}

impl Baselines {
    pub fn new(files: [BaselineFile; 2], sweep: &Sweep) -> Self {
        Self { has_unmatched: files.each_ref().map(|file| file.has_unmatched(sweep)), files }
    }

    fn path_for(&self, metric: &Metric) -> String {
        shown(&self.files[usize::from(metric.portable)].path)
    }
}

/// Summarises each series, and sets it against its baseline if it has one.
pub fn metrics(
    series: &AllSeries,
    case: &Case,
    baselines: Option<&Baselines>,
) -> IndexMap<String, MetricRecord> {
    let entries = baselines.map(|baselines| baselines.files.each_ref().map(|file| file.of(case)));
    let records = series.iter().map(|(name, Series { metric, point, samples })| {
        let entry = entries.and_then(|entries| entries[usize::from(metric.portable)]);
        let baseline = entry.and_then(|entry| entry.get(name)).filter(|_| metric.better.is_some());
        (name.clone(), summarise_against(metric, point.clone(), samples.clone(), baseline))
    });
    records.collect()
}

/// Notes the regressions, and the baselines and metrics that lack each other.
pub(super) fn compare(finished: &mut Finished, series: &AllSeries, baselines: &Baselines) {
    note_regressions(finished, series, baselines);
    note_unused_baselines(finished, series, baselines);
    note_absent_optionals(finished, baselines);
}

fn note_regressions(finished: &mut Finished, series: &AllSeries, baselines: &Baselines) {
    let (record, mut may_be_load) = (&mut finished.record, false);
    for (name, metric) in &record.verdict.metrics {
        if let Some(regression) = metric.regression() {
            let path = baselines.path_for(series[name].metric);
            record.verdict.status = Status::Regressed;
            record.verdict.reasons.push(format!("{name}: {regression}\nbaseline: {path}"));
            may_be_load |= !series[name].metric.portable;
        }
    }
    if may_be_load && let Some(load) = record.measured.load {
        let blessed = baselines.files[0].entry_of(finished.case).and_then(|entry| entry.busy);
        record.verdict.reasons.extend(load.rise_from(blessed).map(|rise| {
            let how = if blessed.is_some() { "much busier than at blessing" } else { "busy" };
            format!("the machine was {how}: {rise}\nto measure old and new under the same load, use --against REV")
        }));
    }
}

/// A metric without a baseline is a gap, unless a baseline is left without its metric.
fn note_unused_baselines(finished: &mut Finished, series: &AllSeries, baselines: &Baselines) {
    let (case, records) = (finished.case, &finished.record.verdict.metrics);
    let entries = baselines.files.each_ref().map(|file| file.of(case));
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
        let path = baselines.path_for(metric);
        return finished.fail(format!("{name} has a baseline in {path}, but was not printed; if that is meant, run with --bless"));
    }
    // A metric that was renamed, made portable or given a unit of another kind is an edit too.
    let has_lost_entry =
        (0..2).any(|home| entries[home].is_none() && baselines.has_unmatched[home]);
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
        return finished.add_gap(Gap::NotCompared, &why);
    };
    let path = baselines.path_for(metric);
    if has_lost_entry || !unused.is_empty() {
        finished.fail(format!("the manifest has changed since it was blessed, and no baseline in {path} fits; run with --bless"));
    } else {
        finished.add_gap(Gap::NoBaseline, &format!("--bless would write one to {path}"));
    }
}

/// An optional metric may be missing, but then its baseline has guarded nothing.
fn note_absent_optionals(finished: &mut Finished, baselines: &Baselines) {
    let case = finished.case;
    let mut stored =
        baselines.files.iter().filter_map(|file| file.of(case)).flat_map(|entry| entry.keys());
    let absent = stored.find_map(|name| {
        let metric = metric_of(case, name).filter(|it| it.optional && it.better.is_some())?;
        (!finished.record.verdict.metrics.contains_key(name)).then_some((name, metric))
    });
    if let Some((name, metric)) = absent {
        let verb = if metric.is_sensed { "measured" } else { "printed" };
        finished.add_gap(Gap::NotCompared, &format!("{name} has a baseline, but was not {verb}"));
    }
}
