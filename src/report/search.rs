//! The values that a search tried.

use indexmap::IndexSet;

use super::series::{Series, legend};
use super::table::{Cell, Column, Table, Tone};
use crate::record::{CaseRecord, MetricRecord, SearchPoint, SearchRecord, Trial};

/// Those of the case's table that the points have, or else the wall time.
pub fn metrics<'a>(case: &'a CaseRecord, search: &'a SearchRecord) -> Vec<&'a str> {
    let measured = || search.points.iter().flat_map(|point| &point.metrics);
    let listed = case.planned.table.iter().flat_map(|table| &table.metrics).map(String::as_str);
    let mut names =
        IndexSet::<_>::from_iter(listed.filter(|it| measured().any(|(name, _)| name == it)));
    if names.is_empty() {
        let declared = measured().filter(|(_, metric)| metric.declared && metric.point.is_none());
        names.extend(declared.map(|(name, _)| name.as_str()));
    }
    if names.is_empty() { vec!["wall_time"] } else { names.into_iter().collect() }
}

/// Only a point that passed has results to trust.
pub fn trusted<'a>(point: &'a SearchPoint, metric: &str) -> Option<&'a MetricRecord> {
    point.metrics.get(metric).filter(|_| point.status == Trial::Passed)
}

pub fn table(case: &CaseRecord) -> Option<Table> {
    let search = case.measured.search.as_ref()?;
    let mut points = Vec::from_iter(search.points.iter().zip(1_usize..));
    points.sort_by_key(|(point, _)| point.value);
    let status = |point: &SearchPoint| match point.status {
        Trial::Passed if Some(point.value) == search.largest => {
            Cell::from("largest").toned(Tone::Good)
        }
        Trial::Passed => "passed".into(),
        Trial::TooLarge => "too large".into(),
        Trial::Failed => Cell::from("failed").toned(Tone::Bad),
        Trial::Interrupted => "interrupted".into(),
    };
    let mut columns = vec![
        Column::key(&search.param, points.iter().map(|(point, _)| Some(point.value.to_string()))),
        Column::numbers("", "try", points.iter().map(|(_, order)| Some(order.to_string().into()))),
        Column::words("status", points.iter().map(|(point, _)| Some(status(point)))),
    ];
    let (mut shown, mut notes) = (Vec::new(), Vec::new());
    for name in metrics(case, search) {
        let values = || points.iter().map(|(point, _)| trusted(point, name));
        let series = Series::new(name, values().flatten());
        let cells = values().zip(&points);
        let cells = cells.map(|(metric, (point, _))| Some(series.counted(metric?, point.made)));
        columns.push(Column::numbers("", &series.heading, cells));
        shown.extend(values().flatten());
        notes.extend(series.descriptions);
    }
    notes.extend(legend(shown.into_iter()));
    let title = format!("{}: search over {}", case.planned.name, search.param);
    Some(Table::new(title, columns, notes))
}
