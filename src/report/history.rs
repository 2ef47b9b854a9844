//! Runs over time. Each is boiled down as it is added, so only one need be in memory.

use std::rc::Rc;

use indexmap::IndexMap;

use super::entry::{identity, is_trusted, listed_metrics, plain_name};
use super::pivot::in_unit_of;
use super::series::{Series, difference, legend};
use super::summary;
use super::table::{Cell, Column, Table, Tone};
use crate::record::{CaseRecord, MetricRecord, RunRecord, Status};

/// What tells a reader which run this was.
pub(super) struct RunLabel {
    pub run: String,
    pub commit: Option<String>,
    machine: String,
}

impl RunLabel {
    fn of(run: &RunRecord) -> Self {
        let (header, commit) = (&run.header, summary::commit(&run.header));
        Self { run: header.run.clone(), commit, machine: header.machine.name.clone() }
    }
}

pub(super) struct PastRun {
    pub label: Rc<RunLabel>,
    pub metric: MetricRecord,
    /// The run that measured it, if that is not the label's.
    kept_from: Option<String>,
}

/// One metric of one case on one machine, oldest first.
#[derive(Default)]
pub(super) struct Trend {
    case: String,
    pub runs: Vec<PastRun>,
}

/// The values that metrics have had.
#[derive(Default)]
pub struct History {
    /// By the machine, the case's identity and the name under which the metric is filed.
    trends: IndexMap<(String, String, String), Trend>,
}

impl History {
    /// Adds the metrics that the run's tables could show. Runs come oldest first.
    pub fn add(&mut self, run: &RunRecord) {
        self.add_chosen(run, listed_metrics);
    }

    /// Adds the metric or the point of this name, from the cases that `is_wanted` picks.
    pub fn add_metric(&mut self, run: &RunRecord, name: &str, is_wanted: impl Fn(&str) -> bool) {
        self.add_chosen(run, |case| match case.verdict.metrics.get_key_value(name) {
            _ if !is_wanted(&case.planned.name) => Vec::new(),
            Some((name, metric)) => vec![(name.as_str(), metric)],
            None => {
                let listed = listed_metrics(case).into_iter();
                listed.filter(|(filed, metric)| plain_name(filed, metric) == name).collect()
            }
        });
    }

    fn add_chosen(
        &mut self,
        run: &RunRecord,
        choose: impl Fn(&CaseRecord) -> Vec<(&str, &MetricRecord)>,
    ) {
        let label = Rc::new(RunLabel::of(run));
        for case in run.cases.iter().filter(|case| is_trusted(case)) {
            let (identity, machine) = (identity(case), case.machine_name(&run.header.machine));
            for (name, metric) in choose(case) {
                let key = (machine.to_owned(), identity.clone(), name.to_owned());
                let trend = self.trends.entry(key).or_default();
                trend.case = match &case.planned.profile {
                    Some(profile) => format!("{} (profile {profile})", case.planned.name),
                    None => case.planned.name.clone(),
                };
                let origin = case.measured.kept_from.as_ref();
                let is_known = |known: &PastRun| {
                    origin == Some(known.kept_from.as_ref().unwrap_or(&known.label.run))
                };
                if origin.is_none() || !trend.runs.iter().any(is_known) {
                    let (label, metric) = (label.clone(), metric.clone());
                    trend.runs.push(PastRun { label, metric, kept_from: origin.cloned() });
                }
            }
        }
    }

    pub(super) fn trend(&self, machine: &str, case: &CaseRecord, metric: &str) -> Option<&Trend> {
        self.trends.get(&(machine.to_owned(), identity(case), metric.to_owned()))
    }

    /// One for each case, metric and machine.
    pub fn tables(&self) -> Vec<Table> {
        let trends = self.trends.iter();
        trends.map(|((machine, _, metric), trend)| trend.table(machine, metric)).collect()
    }
}

impl Trend {
    fn table(&self, machine: &str, name: &str) -> Table {
        let labels = || self.runs.iter().map(|past| &past.label);
        let metrics = || self.runs.iter().map(|past| &past.metric);
        let series = Series::new(name, metrics());
        let steps = metrics()
            .zip(metrics().skip(1))
            .map(|(old, new)| Some(difference(in_unit_of(old.value, old, new)?, new.value).into()));
        let columns = vec![
            Column::key("run", labels().map(|label| Some(label.run.clone()))),
            Column::words("commit", labels().map(|label| label.commit.clone().map(Cell::from))),
            Column::numbers("", &series.heading, metrics().map(|it| Some(series.value(it)))),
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
    pub fn add(&mut self, run: &RunRecord, is_running: bool) {
        let has_failed = run.cases.iter().any(|case| case.verdict.status.is_failure());
        let result = if is_running {
            let ended = run.cases.iter().filter(|case| case.verdict.status != Status::Interrupted);
            format!("running; {} ended", ended.count())
        } else {
            summary::closing_line(&run.cases)
        };
        let result = Cell::from(result).toned(if has_failed { Tone::Bad } else { Tone::Plain });
        self.runs.push((RunLabel::of(run), result, run.header.command.clone()));
    }

    pub fn table(&self) -> Table {
        let labels = || self.runs.iter().map(|(label, ..)| label);
        let has_one_machine = labels().all(|label| label.machine == self.runs[0].0.machine);
        let machine = |label: &RunLabel| (!has_one_machine).then(|| label.machine.clone().into());
        let columns = vec![
            Column::key("run", labels().map(|label| Some(label.run.clone()))),
            Column::words("commit", labels().map(|label| label.commit.clone().map(Cell::from))),
            Column::words("machine", labels().map(machine)),
            Column::words("result", self.runs.iter().map(|(_, result, _)| Some(result.clone()))),
            Column::words("command", self.runs.iter().map(|(.., line)| Some(line.clone().into()))),
        ];
        Table::new(String::new(), columns, Vec::new())
    }
}
