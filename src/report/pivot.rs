//! The table that `[table]` describes: some params down the side, one across the top.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::layout::{Series, change, declared_metrics, numbers};
use super::table::{Align, Column, Table};
use crate::check::{CaseRecord, MetricRecord, Status};
use crate::manifest::{Better, TableSpec, label, units};

/// Something that tells rows apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key<'a> {
    Param(&'a str),
    Profile,
    Manifest,
    Case,
}

impl<'a> Key<'a> {
    fn heading(self) -> &'a str {
        match self {
            Self::Param(name) => name,
            Self::Profile => "profile",
            Self::Manifest => "manifest",
            Self::Case => "case",
        }
    }

    fn of(self, case: &CaseRecord) -> Option<String> {
        match self {
            // Paths are shown from the root, so that a table reads the same on every machine.
            Self::Param(name) => case
                .params
                .get(name)
                .map(|value| label(value).replace(&format!("{}/", case.root), "")),
            Self::Profile => case.profile.clone(),
            Self::Manifest => Some(case.manifest.clone()),
            Self::Case => Some(case.name.clone()),
        }
    }

    fn varies(self, cases: &[&CaseRecord]) -> bool {
        cases.windows(2).any(|pair| self.of(pair[0]) != self.of(pair[1]))
    }
}

struct Grid<'a> {
    /// The cases of each row, by the name of their column.
    rows: Vec<HashMap<String, &'a CaseRecord>>,
    columns: IndexSet<String>,
    reference: Option<&'a String>,
}

pub fn table(title: &str, cases: &[&CaseRecord]) -> Table {
    let specs = || cases.iter().filter_map(|case| case.table.as_ref());
    let keys = row_keys(cases);
    let mut rows = IndexMap::<_, HashMap<_, _>>::new();
    for case in cases {
        rows.entry(row_of(case, &keys)).or_default().insert(column_of(case), *case);
    }
    let key_column = |(index, key): (usize, &Key)| {
        let cells = Vec::from_iter(rows.keys().map(|row| row[index].clone()));
        let is_numeric = cells.iter().flatten().all(|cell| cell.parse::<f64>().is_ok());
        Column {
            group: String::new(),
            heading: key.heading().to_owned(),
            align: if is_numeric { Align::Right } else { Align::Left },
            cells,
        }
    };
    let mut columns = Vec::from_iter(keys.iter().enumerate().map(key_column));

    let reference = specs().find_map(|spec| spec.relative_to.as_ref());
    let names = reference.cloned().into_iter().chain(cases.iter().map(|case| column_of(case)));
    let grid = Grid { columns: names.collect(), rows: rows.into_values().collect(), reference };
    let mut metrics =
        IndexSet::<&str>::from_iter(specs().flat_map(|spec| &spec.metrics).map(String::as_str));
    if metrics.is_empty() {
        metrics.extend(declared_metrics(cases));
    }
    for (index, name) in metrics.iter().enumerate() {
        columns.extend(grid.values(name, &Series::new(name, cases), index == 0));
        columns.extend(grid.ratios(name, &Series::new(name, cases)));
    }
    let judged = metrics.iter().filter(|name| {
        cases
            .iter()
            .any(|case| case.metrics.get(**name).is_some_and(|metric| metric.baseline.is_some()))
    });
    let judged = Vec::from_iter(judged);
    for name in &judged {
        columns.extend(grid.changes(name, metrics.len() > 1));
    }

    let profile = cases[0].profile.as_ref().filter(|_| !keys.contains(&Key::Profile));
    Table::new(
        profile.map_or_else(|| title.to_owned(), |profile| format!("{title} (profile {profile})")),
        columns,
    )
}

/// The declared rows, and whatever else it takes to give each case a cell of its own.
fn row_keys<'a>(cases: &[&'a CaseRecord]) -> IndexSet<Key<'a>> {
    let declared =
        cases.iter().filter_map(|case| case.table.as_ref()).flat_map(|spec: &TableSpec| &spec.rows);
    let mut keys = IndexSet::from_iter(declared.map(|name| Key::Param(name)));
    if Key::Profile.varies(cases) {
        keys.insert(Key::Profile);
    }
    let params = IndexSet::<_>::from_iter(
        cases.iter().flat_map(|case| case.params.keys()).map(|name| Key::Param(name)),
    );
    for candidates in [Vec::from_iter(params), vec![Key::Manifest], vec![Key::Case]] {
        let mut cells = HashMap::<_, Vec<_>>::new();
        for case in cases {
            cells.entry((row_of(case, &keys), column_of(case))).or_default().push(*case);
        }
        keys.extend(
            candidates.into_iter().filter(|key| cells.values().any(|sharing| key.varies(sharing))),
        );
    }
    keys
}

fn row_of(case: &CaseRecord, keys: &IndexSet<Key>) -> Vec<Option<String>> {
    keys.iter().map(|key| key.of(case)).collect()
}

/// Empty in a table without `columns`.
fn column_of(case: &CaseRecord) -> String {
    let param = case.table.as_ref().and_then(|spec| spec.columns.as_ref());
    param.and_then(|name| Key::Param(name).of(case)).unwrap_or_default()
}

impl Grid<'_> {
    /// One column of the table for each value of the `columns` param.
    fn across(&self, group: &str, cell: impl Fn(&CaseRecord) -> Option<String>) -> Vec<Column> {
        let column = |name: &String| {
            let cells = self.rows.iter().map(|row| cell(row.get(name)?)).collect();
            if name.is_empty() { numbers("", group, cells) } else { numbers(group, name, cells) }
        };
        self.columns.iter().map(column).collect()
    }

    /// A case with no results to trust shows its status instead, under the first metric.
    fn values(&self, name: &str, series: &Series, shows_status: bool) -> Vec<Column> {
        self.across(&series.heading, |case| match trusted(case, name) {
            Some(metric) => Some(series.write(metric)),
            None => (shows_status && !is_trusted(case)).then(|| case.status.to_string()),
        })
    }

    fn ratios(&self, name: &str, series: &Series) -> Vec<Column> {
        let Some(reference) = self.reference else {
            return Vec::new();
        };
        let column = |other: &String| {
            let cells = self.rows.iter().map(|row| {
                ratio(trusted(row.get(other)?, name)?, trusted(row.get(reference)?, name)?)
            });
            numbers(&series.heading, &format!("{other} vs {reference}"), cells.collect())
        };
        self.columns.iter().filter(|other| *other != reference).map(column).collect()
    }

    fn changes(&self, name: &str, is_one_of_several: bool) -> Vec<Column> {
        let group = if is_one_of_several {
            format!("{name} vs baseline")
        } else {
            "vs baseline".to_owned()
        };
        self.across(&group, |case| change(trusted(case, name)?))
    }
}

fn is_trusted(case: &CaseRecord) -> bool {
    matches!(case.status, Status::Passed | Status::Regressed)
}

fn trusted<'a>(case: &'a CaseRecord, metric: &str) -> Option<&'a MetricRecord> {
    case.metrics.get(metric).filter(|_| is_trusted(case))
}

/// Above 1 is better, whichever way the metric points.
fn ratio(metric: &MetricRecord, reference: &MetricRecord) -> Option<String> {
    let unit = |metric: &MetricRecord| metric.unit.clone().unwrap_or_default();
    let value = units::convert(metric.value, &unit(metric), &unit(reference))?;
    let ratio = match metric.better? {
        Better::Higher => value / reference.value,
        Better::Lower => reference.value / value,
    };
    (value > 0.0 && reference.value > 0.0).then(|| format!("{ratio:.2}×"))
}
