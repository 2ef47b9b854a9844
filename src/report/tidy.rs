//! Runs as data: one row for each sample.

use indexmap::IndexSet;

use super::csv::{Cells, Writer, cases, columns, params, status};
use super::entry::plain_name;
use super::pool;
use crate::manifest::label;
use crate::record::{CaseRecord, RunRecord, Status};

const OF_CASE: [&str; 6] = ["run", "machine", "commit", "manifest", "case", "status"];
const OF_METRIC: [&str; 2] = ["attempt", "metric"];
const OF_SAMPLE: [&str; 2] = ["value", "unit"];

pub fn render(runs: &[&RunRecord]) -> String {
    // The latest values of an attempt are no samples yet.
    let has_ended =
        |case: &CaseRecord| !matches!(case.verdict.status, Status::Running | Status::Waiting);
    let cases = Vec::from_iter(cases(runs).filter(|(_, case)| has_ended(case)));
    let attempts = Vec::from_iter(cases.iter().map(|(_, case)| params_of_attempts(case)));
    let is_fixed =
        |name: &str| OF_CASE.iter().chain(&OF_METRIC).chain(&OF_SAMPLE).any(|it| *it == name);
    let params = columns(attempts.iter().flatten().flat_map(Cells::keys), "params", is_fixed);
    let metrics = cases.iter().flat_map(|(_, case)| case.verdict.metrics.values());
    let groups =
        IndexSet::<_>::from_iter(metrics.flat_map(|it| &it.point).flat_map(|it| it.by.keys()));
    let is_taken = |name: &str| is_fixed(name) || params.values().any(|it| it == name);
    let groups = columns(groups.into_iter(), "by", is_taken);

    let mut writer = Writer::new();
    let headings = OF_CASE.into_iter().chain(params.values().map(String::as_str)).chain(OF_METRIC);
    writer.row(headings.chain(groups.values().map(String::as_str)).chain(OF_SAMPLE));
    for ((header, case), attempts) in cases.iter().zip(&attempts) {
        let (machine, status) = (case.machine_name(&header.machine), status(case));
        let commit = header.git.as_ref().map_or("", |git| &git.commit);
        let run = pool::label(header, runs);
        let of_case = [&run, machine, commit, &case.planned.manifest, &case.planned.name, &status];
        for (filed, metric) in &case.verdict.metrics {
            let place = |name: &&str| Some(label(metric.point.as_ref()?.by.get(*name)?));
            let place = Vec::from_iter(groups.keys().map(|name| place(name).unwrap_or_default()));
            for (sample, (attempt, _)) in metric.samples.iter().zip(case.attempts_of(filed)) {
                let values = attempts.get(attempt.saturating_sub(1)).unwrap_or(&attempts[0]);
                let values = params.keys().map(|name| values.get(*name).map_or("", String::as_str));
                let (attempt, sample) = (attempt.to_string(), sample.to_string());
                let row =
                    of_case.into_iter().chain(values).chain([&attempt, plain_name(filed, metric)]);
                let row = row.chain(place.iter().map(String::as_str));
                writer.row(row.chain([&sample, metric.unit.as_deref().unwrap_or_default()]));
            }
        }
    }
    writer.finish()
}

/// The params of each attempt, or just those of the case if its attempts are not on record.
fn params_of_attempts(case: &CaseRecord) -> Vec<Cells> {
    let attempts = case.measured.attempts.iter().flat_map(|attempts| &attempts.each);
    let each = Vec::from_iter(attempts.map(|attempt| {
        let mut values = case.planned.params.clone();
        values.extend(attempt.params.clone());
        params(case, &values)
    }));
    if each.is_empty() { vec![params(case, &case.planned.params)] } else { each }
}
