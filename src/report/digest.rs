//! The little of a run that history needs, and its form as sections of the run's summary.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::entry::{identity, is_trusted, listed_metrics, plain_name};
use super::summary::closing_line;
use crate::record::{CaseRecord, MetricRecord, RunRecord};
use crate::store::Sections;

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub(super) closing_line: String,
    pub(super) has_failed: bool,
    pub(super) ended: usize,
    pub metrics: IndexSet<String>,
}

/// A metric of a case that has results to trust.
pub struct Reading {
    pub(super) source: Source,
    pub(super) value: Value,
}

#[derive(Serialize, Deserialize)]
pub struct Source {
    pub case: String,
    pub(super) profile: Option<String>,
    pub(super) identity: String,
    /// If it is not that of the run.
    pub(super) machine: Option<String>,
    /// The name under which the metric is filed.
    pub(super) filed: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Value {
    pub metric: MetricRecord,
    pub kept_from: Option<String>,
    /// How many were made, if not all counted.
    pub attempts: Option<usize>,
}

impl Outcome {
    /// The other sections have the names of metrics.
    pub const SECTION: &str = "[outcome]";

    pub fn parse(sections: &Sections) -> Option<Self> {
        serde_json::from_str(sections.get(Self::SECTION)?).ok()
    }

    fn of(run: &RunRecord) -> Self {
        let cases = &run.cases;
        let metrics = cases.iter().flat_map(|case| &case.verdict.metrics);
        let metrics = IndexSet::<_>::from_iter(metrics.map(|(filed, it)| plain_name(filed, it)));
        Self {
            closing_line: closing_line(run),
            has_failed: run.has_failed(),
            ended: cases.iter().filter(|case| !case.verdict.status.is_unfinished()).count(),
            metrics: metrics.into_iter().map(str::to_owned).collect(),
        }
    }
}

impl Reading {
    pub fn of(case: &CaseRecord, filed: &str) -> Option<Self> {
        let metric = case.verdict.metrics.get(filed).filter(|_| is_trusted(case))?.clone();
        let source = Source {
            case: case.planned.name.clone(),
            profile: case.planned.profile.clone(),
            identity: identity(case),
            machine: case.measured.machine.as_ref().map(|machine| machine.name.clone()),
            filed: filed.to_owned(),
        };
        let (kept_from, attempts) =
            (case.measured.kept_from.clone(), case.counted().map(|it| it.1));
        Some(Self { source, value: Value { metric, kept_from, attempts } })
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The wanted ones in the sections of metrics. The values of the others are never parsed.
    pub fn parse(sections: &Sections, is_wanted: impl Fn(&Source) -> bool) -> Option<Vec<Self>> {
        let mut readings = Vec::new();
        for line in sections.values().flat_map(|section| section.lines()) {
            let (source, value) = line.split_once('\t')?;
            let source = serde_json::from_str(source).ok()?;
            if is_wanted(&source) {
                readings.push(Self { source, value: serde_json::from_str(value).ok()? });
            }
        }
        Some(readings)
    }
}

/// The outcome, and for each metric a line for each reading. A curve has the points that tables show.
pub fn sections(run: &RunRecord) -> Sections {
    let mut sections = Sections::from([(Outcome::SECTION.to_owned(), json(&Outcome::of(run)))]);
    for case in &run.cases {
        let metrics = case.verdict.metrics.iter().map(|(filed, metric)| (filed.as_str(), metric));
        let points = listed_metrics(case).into_iter().filter(|(_, it)| it.point.is_some());
        for (filed, metric) in metrics.filter(|(_, it)| it.point.is_none()).chain(points) {
            let line = |it: Reading| format!("{}\t{}\n", json(&it.source), json(&it.value));
            let section = sections.entry(plain_name(filed, metric).to_owned()).or_default();
            section.extend(Reading::of(case, filed).map(line));
        }
    }
    sections
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("all keys are text")
}
