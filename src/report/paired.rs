//! The table of ratios that `--against` and `[[compare]]` have found.

use super::digits::Digits;
use super::table::{Cell, Column, Table, Tone};
use crate::record::{CaseRecord, MetricRecord, Paired, Status};

const MOST_ROWS: usize = 50;

pub struct Row<'a> {
    case: &'a CaseRecord,
    name: &'a str,
    metric: &'a MetricRecord,
    /// The case that it is compared with, unless that is its old self.
    to: Option<&'a str>,
    min: Option<f64>,
    paired: &'a Paired,
}

impl Row<'_> {
    pub fn has_changed(&self) -> bool {
        self.paired.status != Status::Passed || self.has_improved()
    }

    fn has_improved(&self) -> bool {
        self.to.is_none() && self.metric.improved
    }

    fn verdict(&self) -> Cell {
        match self.has_improved() {
            true => Cell::from("improved").toned(Tone::Good),
            false => self.paired.status.into(),
        }
    }

    /// One of its two values, with the digits that both need.
    fn value(&self, value: f64) -> String {
        let text =
            Digits::for_values([self.paired.value, self.metric.value].into_iter()).write(value);
        self.metric.unit.iter().fold(text, |text, unit| format!("{text} {unit}"))
    }
}

pub fn rows(cases: &[CaseRecord]) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for case in cases {
        for (name, metric) in &case.verdict.metrics {
            let row = |to, min, paired| Row { case, name, metric, to, min, paired };
            rows.extend(metric.against.iter().map(|it| row(None, None, &it.paired)));
            rows.extend(metric.compared.iter().map(|it| row(Some(&it.to), it.min, &it.paired)));
        }
    }
    rows
}

/// `None` without rows. Of too many, it shows the worst.
pub fn table(mut rows: Vec<Row>) -> Option<Table> {
    let mut notes =
        vec!["a ratio above 1 is better, and comes from attempts that were made in turns".into()];
    if rows.len() > MOST_ROWS {
        rows.sort_by_key(|row| (row.paired.status != Status::Regressed, !row.has_changed()));
        notes.push(format!(
            "{MOST_ROWS} of {} ratios; the JSON and CSV reports have all",
            rows.len()
        ));
        rows.truncate(MOST_ROWS);
    }
    let texts = |text: fn(&Row) -> Option<String>| rows.iter().map(text);
    let numbers =
        |heading, text| Column::numbers("", heading, texts(text).map(|it| it.map(Cell::from)));
    let columns = vec![
        Column::key("case", texts(|row| Some(row.case.planned.name.clone()))),
        Column::key("metric", texts(|row| Some(row.name.to_owned()))),
        Column::words("verdict", rows.iter().map(|row| Some(row.verdict()))),
        numbers("value", |row| Some(row.value(row.metric.value))),
        numbers("against", |row| {
            let value = row.value(row.paired.value);
            Some(row.to.iter().fold(value, |value, to| format!("{value} ({to})")))
        }),
        numbers("ratio", |row| Some(format!("{:.3}", row.paired.ratio?))),
        numbers("interval", |row| {
            Some(format!("[{:.3}, {:.3}]", row.paired.low?, row.paired.high?))
        }),
        numbers("min", |row| Some(row.min?.to_string())),
        numbers("pairs", |row| Some(row.paired.pairs.to_string())),
    ];
    (!rows.is_empty()).then(|| Table::new(String::new(), columns, notes))
}
