//! Where a result stands in the table that `[table]` describes: its row and its column.

use indexmap::IndexSet;

use super::entry::{Entry, param_label};
use super::layout::Sheet;
use crate::grouping::grouped;
use crate::manifest::{TableSpec, units};
use crate::record::MetricRecord;

/// Something that tells rows apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key<'a> {
    /// Or a group of a metric's `by`.
    Param(&'a str),
    Profile,
    Manifest,
    /// These two have values only in a run that is pooled.
    Machine,
    Run,
    Case,
}

impl<'a> Key<'a> {
    pub fn heading(self) -> &'a str {
        match self {
            Self::Param(name) => name,
            Self::Profile => "profile",
            Self::Manifest => "manifest",
            Self::Machine => TableSpec::MACHINE,
            Self::Run => TableSpec::RUN,
            Self::Case => "case",
        }
    }

    pub fn of(self, entry: &Entry) -> Option<String> {
        match self {
            Self::Param(name) => match entry.param(name) {
                Some(value) => Some(param_label(entry.case, value)),
                None => {
                    [Self::Machine, Self::Run].iter().find(|key| key.heading() == name)?.of(entry)
                }
            },
            Self::Machine => {
                Self::Run.of(entry).and(Some(entry.case.measured.machine.as_ref()?.name.clone()))
            }
            Self::Run => entry.case.measured.run.clone(),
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

/// The declared rows, and whatever else it takes to give each entry a cell of its own.
pub fn row_keys<'a>(sheet: &Sheet<'a>, entries: &[&Entry<'a>]) -> IndexSet<Key<'a>> {
    let specs = entries.iter().filter_map(|entry| entry.case.planned.table.as_ref());
    let rows = specs.clone().flat_map(|spec| &spec.rows);
    let mut keys = IndexSet::from_iter(rows.map(|name| Key::Param(name)));
    // Results of different machines must not pass for those of one.
    let names_origin = specs.clone().any(TableSpec::names_origin);
    keys.extend(Some(Key::Machine).filter(|key| !names_origin && key.varies(entries)));
    keys.extend(Some(Key::Profile).filter(|key| key.varies(entries)));
    keys.extend(Some(Key::Manifest).filter(|key| sheet.title.is_none() && key.varies(entries)));
    let is_a_row = |key: &Key| entries.iter().any(|entry| Key::across(entry) != Some(*key));
    let groups = sheet.groups.iter().map(|group| Key::Param(group)).filter(is_a_row);
    let groups = Vec::from_iter(groups.filter(|group| !keys.contains(group)));
    let params = entries.iter().flat_map(|entry| entry.case.planned.params.keys());
    let params = IndexSet::<_>::from_iter(params.map(|name| Key::Param(name)));
    let last_resorts = [Key::Manifest, Key::Machine, Key::Run, Key::Case].map(|key| vec![key]);
    for candidates in [Vec::from_iter(params)].into_iter().chain(last_resorts) {
        let cell = |entry| (row_of(entry, keys.iter().chain(&groups)), column_of(entry));
        let cells = grouped(entries.iter().map(|&entry| (cell(entry), entry)));
        if cells.len() == entries.len() {
            break;
        }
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

/// A quantity in `metric`'s unit, converted to that of `other`.
pub fn in_unit_of(quantity: f64, metric: &MetricRecord, other: &MetricRecord) -> Option<f64> {
    let [from, to] = [metric, other].map(|metric| metric.unit.as_deref().unwrap_or_default());
    units::convert(quantity, from, to)
}
