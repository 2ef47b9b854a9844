//! The table that `[table]` describes: some params down the side, one across the top.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::entry::{Entry, is_trusted, param_label};
use super::layout::Sheet;
use super::series::{Series, change};
use super::table::{Cell, Column, Table};
use crate::grouping::grouped;
use crate::manifest::{Better, units};
use crate::record::MetricRecord;

/// Something that tells rows apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key<'a> {
    /// Or a group of a metric's `by`.
    Param(&'a str),
    Profile,
    Manifest,
    Case,
}

impl<'a> Key<'a> {
    pub fn heading(self) -> &'a str {
        match self {
            Self::Param(name) => name,
            Self::Profile => "profile",
            Self::Manifest => "manifest",
            Self::Case => "case",
        }
    }

    pub fn of(self, entry: &Entry) -> Option<String> {
        match self {
            Self::Param(name) => entry.param(name).map(|value| param_label(entry.case, value)),
            Self::Profile => entry.case.planned.profile.clone(),
            Self::Manifest => Some(entry.case.planned.manifest.clone()),
            Self::Case => Some(entry.case.planned.name.clone()),
        }
    }

    pub fn varies(self, entries: &[&Entry]) -> bool {
        entries.windows(2).any(|pair| self.of(pair[0]) != self.of(pair[1]))
    }

    /// The param across the top.
    pub fn across(entry: &Entry<'a>) -> Option<Self> {
        entry.case.planned.table.as_ref()?.columns.as_deref().map(Self::Param)
    }
}

struct Grid<'a> {
    /// The entries of each row, by the name of their column.
    rows: Vec<HashMap<String, &'a Entry<'a>>>,
    columns: IndexSet<String>,
    reference: Option<&'a String>,
}

pub fn table(title: &str, sheet: &Sheet, entries: &[&Entry]) -> Table {
    let keys = row_keys(sheet, entries);
    let mut rows = IndexMap::<_, HashMap<_, _>>::new();
    for entry in entries {
        rows.entry(row_of(entry, &keys)).or_default().insert(column_of(entry), *entry);
    }
    let key_column = |(index, key): (usize, &Key)| {
        Column::key(key.heading(), rows.keys().map(|row| row[index].clone()))
    };
    let mut columns = Vec::from_iter(keys.iter().enumerate().map(key_column));

    let reference =
        entries.iter().find_map(|entry| entry.case.planned.table.as_ref()?.relative_to.as_ref());
    let names = reference.cloned().into_iter().chain(entries.iter().map(|entry| column_of(entry)));
    let grid = Grid { columns: names.collect(), rows: rows.into_values().collect(), reference };
    // Beside a single metric, a heading need not repeat its name.
    let about = |name: &str, what: &str| match sheet.metrics.len() {
        1 => what.to_owned(),
        _ => format!("{name} {what}"),
    };
    let mut notes = Vec::new();
    for (index, name) in sheet.metrics.iter().enumerate() {
        let series = Series::new(name, entries.iter().filter_map(|entry| entry.trusted(name)));
        columns.extend(grid.values(name, &series, index == 0));
        columns.extend(grid.ratios(name, &series));
        columns
            .extend(grid.across(&about(name, "95% CI"), |at| series.interval(at.trusted(name)?)));
        notes.extend(series.descriptions);
    }
    for name in &sheet.metrics {
        columns.extend(grid.across(&about(name, "vs baseline"), |at| change(at.trusted(name)?)));
    }

    let profile = entries.first().and_then(|entry| entry.case.planned.profile.as_ref());
    let title = match profile.filter(|_| !keys.contains(&Key::Profile)) {
        Some(profile) => format!("{title} (profile {profile})"),
        None => title.to_owned(),
    };
    Table::new(title, columns, notes)
}

/// The declared rows, and whatever else it takes to give each entry a cell of its own.
pub fn row_keys<'a>(sheet: &Sheet<'a>, entries: &[&Entry<'a>]) -> IndexSet<Key<'a>> {
    let specs = entries.iter().filter_map(|entry| entry.case.planned.table.as_ref());
    let mut keys =
        IndexSet::from_iter(specs.flat_map(|spec| &spec.rows).map(|name| Key::Param(name)));
    keys.extend(Some(Key::Profile).filter(|key| key.varies(entries)));
    keys.extend(Some(Key::Manifest).filter(|key| sheet.title.is_none() && key.varies(entries)));
    let is_a_row = |key: &Key| entries.iter().any(|entry| Key::across(entry) != Some(*key));
    let groups = sheet.groups.iter().map(|group| Key::Param(group)).filter(is_a_row);
    let groups = Vec::from_iter(groups.filter(|group| !keys.contains(group)));
    let params = entries.iter().flat_map(|entry| entry.case.planned.params.keys());
    let params = IndexSet::<_>::from_iter(params.map(|name| Key::Param(name)));
    for candidates in [Vec::from_iter(params), vec![Key::Manifest], vec![Key::Case]] {
        let cell = |entry| (row_of(entry, keys.iter().chain(&groups)), column_of(entry));
        let cells = grouped(entries.iter().map(|&entry| (cell(entry), entry)));
        let tells_apart = |key: &Key| cells.values().any(|sharing| key.varies(sharing));
        keys.extend(candidates.into_iter().filter(tells_apart));
    }
    // A case's points are adjacent, so its groups change fastest and read best at the right.
    keys.extend(groups);
    keys
}

pub fn row_of<'k>(
    entry: &Entry,
    keys: impl IntoIterator<Item = &'k Key<'k>>,
) -> Vec<Option<String>> {
    keys.into_iter().map(|key| key.of(entry)).collect()
}

/// Empty in a table without `columns`.
pub fn column_of(entry: &Entry) -> String {
    Key::across(entry).and_then(|key| key.of(entry)).unwrap_or_default()
}

impl Grid<'_> {
    /// One column of the table for each value of the `columns` param.
    fn across(&self, group: &str, cell: impl Fn(&Entry) -> Option<Cell>) -> Vec<Column> {
        let column = |name: &String| {
            let cells = self.rows.iter().map(|row| cell(row.get(name)?));
            match name.as_str() {
                "" => Column::numbers("", group, cells),
                name => Column::numbers(group, name, cells),
            }
        };
        self.columns.iter().map(column).collect()
    }

    /// A case with no results to trust shows its status instead, under the first metric.
    fn values(&self, name: &str, series: &Series, shows_status: bool) -> Vec<Column> {
        self.across(&series.heading, |entry| match entry.trusted(name) {
            Some(metric) => Some(series.value(metric)),
            None if !is_trusted(entry.case) => {
                shows_status.then(|| entry.case.verdict.status.into())
            }
            // What the sensors could not give keeps its column.
            None => {
                let power = entry.case.measured.power.as_ref()?;
                power.missing.iter().any(|it| it == name).then(Cell::missing)
            }
        })
    }

    fn ratios(&self, name: &str, series: &Series) -> Vec<Column> {
        let Some(reference) = self.reference else { return Vec::new() };
        let column = |other: &String| {
            let cells = self.rows.iter().map(|row| {
                ratio(row.get(other)?.trusted(name)?, row.get(reference)?.trusted(name)?)
            });
            Column::numbers(&series.heading, &format!("{other} vs {reference}"), cells)
        };
        self.columns.iter().filter(|other| *other != reference).map(column).collect()
    }
}

/// Above 1 is better, whichever way the metric points.
fn ratio(metric: &MetricRecord, reference: &MetricRecord) -> Option<Cell> {
    let value = in_unit_of(metric.value, metric, reference)?;
    let ratio = match metric.better? {
        Better::Higher => value / reference.value,
        Better::Lower => reference.value / value,
    };
    (value > 0.0 && reference.value > 0.0).then(|| format!("{ratio:.2}×").into())
}

/// A quantity in `metric`'s unit, converted to that of `other`.
pub fn in_unit_of(quantity: f64, metric: &MetricRecord, other: &MetricRecord) -> Option<f64> {
    let [from, to] = [metric, other].map(|metric| metric.unit.as_deref().unwrap_or_default());
    units::convert(quantity, from, to)
}
