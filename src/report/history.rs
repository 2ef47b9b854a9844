//! Runs over time.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::digest::{Outcome, Reading, Source, Value};
use super::entry::{identity, is_trusted, listed_metrics, plain_name};
use super::pivot::in_unit_of;
use super::series::{Series, difference, legend};
use super::summary;
use super::table::{Cell, Column, Table, Tone};
use crate::grouping::grouped;
use crate::record::{CaseRecord, MetricRecord, RunHeader, RunRecord};

/// For each metric, on the page.
pub const MOST_TRENDS: usize = 48;

/// What tells a reader which run this was.
pub(super) struct RunLabel {
    pub run: String,
    pub commit: Option<String>,
    machine: String,
    name: Option<String>,
}

impl RunLabel {
    fn of(header: &RunHeader) -> Self {
        Self {
            run: header.run.clone(),
            commit: summary::commit(header),
            machine: header.machine.name.clone(),
            name: header.name.clone(),
        }
    }
}

pub(super) struct PastRun {
    pub label: Arc<RunLabel>,
    pub metric: MetricRecord,
    /// The run that measured it, if that is not the label's.
    kept_from: Option<String>,
    attempts: Option<usize>,
}

/// One metric of one case on one machine, oldest first.
#[derive(Default)]
pub struct Trend {
    case: String,
    machine: String,
    metric: String,
    pub(super) runs: Vec<PastRun>,
}

/// The values that metrics have had.
#[derive(Default)]
pub struct History {
    /// By the machine, the case's identity and the name under which the metric is filed.
    trends: IndexMap<(String, String, String), Trend>,
}

/// A case, the name under which it files a metric, and that metric.
type Followed<'a> = (&'a CaseRecord, &'a str, &'a MetricRecord);

/// By metric, what the page could show over time. Only the first `MOST_TRENDS` get a history.
pub(super) fn followed(run: &RunRecord) -> IndexMap<&str, Vec<Followed<'_>>> {
    let all = run.cases.iter().filter(|case| is_trusted(case)).flat_map(|case| {
        let listed = listed_metrics(case).into_iter();
        listed.map(move |(filed, metric)| (plain_name(filed, metric), (case, filed, metric)))
    });
    let mut metrics = grouped(all);
    for cases in metrics.values_mut().filter(|cases| cases.len() > MOST_TRENDS) {
        cases.sort_by_key(|(.., metric)| !metric.regressed);
    }
    metrics
}

impl History {
    /// For the page of `run`. `read` gets the metrics and the sources to look for in earlier runs.
    pub fn up_to(
        run: &RunRecord,
        read: impl FnOnce(&[&str], &(dyn Fn(&Source) -> bool + Sync)) -> Self,
    ) -> Self {
        let followed = followed(run);
        let shown = followed.values().flat_map(|cases| cases.iter().take(MOST_TRENDS));
        let readings =
            Vec::from_iter(shown.filter_map(|(case, filed, _)| Reading::of(case, filed)));
        let wanted = HashSet::<_>::from_iter(
            readings.iter().map(|it| (&it.source.identity, &it.source.filed)),
        );
        let is_wanted = |source: &Source| wanted.contains(&(&source.identity, &source.filed));
        let mut history = read(&Vec::from_iter(followed.keys().copied()), &is_wanted);
        history.add(&run.header, readings);
        history
    }

    /// Runs come oldest first.
    pub fn add(&mut self, header: &RunHeader, readings: Vec<Reading>) {
        let label = Arc::new(RunLabel::of(header));
        for Reading { source, value: Value { metric, kept_from, attempts } } in readings {
            let machine = source.machine.unwrap_or_else(|| label.machine.clone());
            let trend = self.trends.entry((machine, source.identity, source.filed));
            let trend = trend.or_insert_with_key(|(machine, _, metric)| Trend {
                machine: machine.clone(),
                metric: metric.clone(),
                ..Trend::default()
            });
            trend.case = match source.profile {
                Some(profile) => format!("{} (profile {profile})", source.case),
                None => source.case,
            };
            let is_known = |known: &PastRun| {
                kept_from.as_ref() == Some(known.kept_from.as_ref().unwrap_or(&known.label.run))
            };
            if kept_from.is_none() || !trend.runs.iter().any(is_known) {
                trend.runs.push(PastRun { label: label.clone(), metric, kept_from, attempts });
            }
        }
    }

    pub(super) fn trend(&self, machine: &str, case: &CaseRecord, metric: &str) -> Option<&Trend> {
        self.trends.get(&(machine.to_owned(), identity(case), metric.to_owned()))
    }

    /// One for each case, metric and machine.
    pub fn into_trends(self) -> Vec<Trend> {
        self.trends.into_values().collect()
    }
}

impl Trend {
    pub fn table(&self) -> Table {
        let Self { machine, metric: name, .. } = self;
        let labels = || self.runs.iter().map(|past| &past.label);
        let metrics = || self.runs.iter().map(|past| &past.metric);
        let series = Series::new(name, metrics());
        let values = self.runs.iter().map(|past| Some(series.counted(&past.metric, past.attempts)));
        let steps = metrics().zip(metrics().skip(1)).map(|(old, new)| {
            Some(
                difference(in_unit_of(old.summarised_by(new.summary).value, old, new)?, new.value)
                    .into(),
            )
        });
        let columns = vec![
            Column::key("run", labels().map(|label| Some(label.run.clone()))),
            Column::words("name", labels().map(|label| label.name.clone().map(Cell::from))),
            Column::words("commit", labels().map(|label| label.commit.clone().map(Cell::from))),
            Column::numbers("", &series.heading, values),
            Column::numbers("", "vs previous", std::iter::once(None).chain(steps)),
            Column::numbers("", "vs baseline", metrics().map(super::series::change)),
        ];
        let notes = series.descriptions.into_iter().chain(legend(metrics())).collect();
        Table::new(format!("{} on {machine}", self.case), columns, notes)
    }
}

/// A line for each run.
#[derive(Default)]
pub struct RunList {
    /// With its result and its command.
    runs: Vec<(RunLabel, Cell, String)>,
}

impl RunList {
    pub fn add(&mut self, header: &RunHeader, outcome: Outcome, is_running: bool) {
        let Outcome { closing_line, has_failed, ended, .. } = outcome;
        let result = if is_running { format!("running; {ended} ended") } else { closing_line };
        let result = Cell::from(result).toned(if has_failed { Tone::Bad } else { Tone::Plain });
        self.runs.push((RunLabel::of(header), result, header.command.clone()));
    }

    pub fn table(&self) -> Table {
        let labels = || self.runs.iter().map(|(label, ..)| label);
        let has_one_machine = labels().all(|label| label.machine == self.runs[0].0.machine);
        let machine = |label: &RunLabel| (!has_one_machine).then(|| label.machine.clone().into());
        let columns = vec![
            Column::key("run", labels().map(|label| Some(label.run.clone()))),
            Column::words("name", labels().map(|label| label.name.clone().map(Cell::from))),
            Column::words("commit", labels().map(|label| label.commit.clone().map(Cell::from))),
            Column::words("machine", labels().map(machine)),
            Column::words("result", self.runs.iter().map(|(_, result, _)| Some(result.clone()))),
            Column::words("command", self.runs.iter().map(|(.., line)| Some(line.clone().into()))),
        ];
        Table::new(String::new(), columns, Vec::new())
    }
}
