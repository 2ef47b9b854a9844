//! Which tables a run has, and the plain one for cases without `[table]`.

use indexmap::{IndexMap, IndexSet};

use super::digits::Digits;
use super::pivot;
use super::table::{Align, Column, Table};
use crate::check::{CaseRecord, MetricRecord, Status};

#[derive(PartialEq, Eq, Hash)]
enum Kind<'a> {
    Titled(&'a str),
    /// Manifests without `[table]` share one if they have the same metrics.
    Plain(Vec<&'a str>),
}

/// The tables, in the order in which their first cases come.
pub fn tables(cases: &[CaseRecord]) -> Vec<Table> {
    let mut by_manifest = IndexMap::<&str, Vec<&CaseRecord>>::new();
    for case in cases.iter().filter(|case| case.table.is_none()) {
        by_manifest.entry(&case.manifest).or_default().push(case);
    }
    let metrics: IndexMap<_, _> =
        by_manifest.iter().map(|(manifest, cases)| (*manifest, declared_metrics(cases))).collect();

    let mut groups = IndexMap::<Kind, Vec<&CaseRecord>>::new();
    for case in cases {
        let kind = match &case.table {
            Some(table) => Kind::Titled(&table.title),
            None => Kind::Plain(metrics[case.manifest.as_str()].clone()),
        };
        groups.entry(kind).or_default().push(case);
    }
    let table = |(kind, cases): (Kind, Vec<&CaseRecord>)| match kind {
        Kind::Titled(title) => pivot::table(title, &cases),
        Kind::Plain(metrics) => plain(&cases, &metrics),
    };
    groups.into_iter().map(table).filter(|table| !table.columns.is_empty()).collect()
}

/// The metrics that the cases declare, or the wall time if they declare none.
pub(super) fn declared_metrics<'a>(cases: &[&'a CaseRecord]) -> Vec<&'a str> {
    let declared =
        cases.iter().flat_map(|case| &case.metrics).filter(|(_, metric)| metric.declared);
    let names: IndexSet<&str> = declared.map(|(name, _)| name.as_str()).collect();
    if names.is_empty() { vec!["wall_time"] } else { names.into_iter().collect() }
}

fn plain(cases: &[&CaseRecord], metrics: &[&str]) -> Table {
    let text = |heading: &str, cell: fn(&CaseRecord) -> Option<String>| Column {
        group: String::new(),
        heading: heading.to_owned(),
        align: Align::Left,
        cells: cases.iter().map(|case| cell(case)).collect(),
    };
    let mut columns = vec![
        text("case", |case| Some(case.name.clone())),
        text("profile", |case| case.profile.clone()),
        text("status", |case| Some(status(case))),
    ];
    for name in metrics {
        let series = Series::new(name, cases);
        let cells = |cell: &dyn Fn(&MetricRecord) -> Option<String>| {
            cases.iter().map(|case| cell(case.metrics.get(*name)?)).collect()
        };
        columns.push(numbers("", &series.heading, cells(&|metric| Some(series.write(metric)))));
        columns.push(numbers("", "vs baseline", cells(&change)));
    }
    Table::new(String::new(), columns)
}

fn status(case: &CaseRecord) -> String {
    let gaps = case.gaps.iter().filter(|_| case.status == Status::Passed).map(ToString::to_string);
    Vec::from_iter(std::iter::once(case.status.to_string()).chain(gaps)).join(", ")
}

/// How one metric is written throughout a table.
pub(super) struct Series {
    pub heading: String,
    digits: Digits,
    /// `None` if the cases have different units, so that each cell needs its own.
    shared_unit: Option<Option<String>>,
}

impl Series {
    pub fn new(name: &str, cases: &[&CaseRecord]) -> Self {
        let metrics = || cases.iter().filter_map(|case| case.metrics.get(name));
        let units = IndexSet::<_>::from_iter(metrics().map(|metric| metric.unit.clone()));
        let shared_unit = (units.len() <= 1).then(|| units.into_iter().next().flatten());
        let heading = match &shared_unit {
            Some(Some(unit)) => format!("{name} ({unit})"),
            _ => name.to_owned(),
        };
        Self {
            heading,
            digits: Digits::for_values(metrics().map(|metric| metric.value)),
            shared_unit,
        }
    }

    pub fn write(&self, metric: &MetricRecord) -> String {
        let value = self.digits.write(metric.value);
        match (&self.shared_unit, &metric.unit) {
            (None, Some(unit)) => format!("{value} {unit}"),
            _ => value,
        }
    }
}

pub(super) fn numbers(group: &str, heading: &str, cells: Vec<Option<String>>) -> Column {
    Column { group: group.to_owned(), heading: heading.to_owned(), align: Align::Right, cells }
}

/// The change against the baseline.
pub(super) fn change(metric: &MetricRecord) -> Option<String> {
    let difference = metric.value - metric.baseline?;
    let change = metric
        .change()
        .map_or_else(|| format!("{difference:+}"), |change| format!("{:+.1}%", change * 100.0));
    Some(if metric.regressed { format!("regressed {change}") } else { change })
}
