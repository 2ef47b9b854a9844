//! `relative_to`: which result each one is compared with, and their ratio.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::entry::Entry;
use super::pivot::{Key, column_of, in_unit_of, row_of};
use super::table::Cell;
use crate::manifest::{Better, Style};
use crate::record::MetricRecord;

pub struct Reference<'a> {
    /// `None` for a reference row.
    pub column: Option<&'a String>,
    /// What a heading calls it.
    pub name: String,
    /// What a result has in common with its reference.
    shared: Vec<Key<'a>>,
    /// By their values of `shared`.
    entries: HashMap<Vec<Option<String>>, &'a Entry<'a>>,
}

impl<'a> Reference<'a> {
    /// `None` if the table asks for none. `keys` are those of its rows.
    pub fn find(
        style: &'a Style,
        keys: &IndexSet<Key<'a>>,
        entries: &[&'a Entry<'a>],
    ) -> Option<Self> {
        if !style.reference.is_empty() {
            return Some(Self::row(style, keys, entries));
        }
        let column =
            entries.iter().find_map(|it| it.case.planned.table.as_ref()?.relative_to.as_ref())?;
        let found = entries.iter().filter(|entry| column_of(entry) == *column);
        Some(Self {
            column: Some(column),
            name: style.label(column).to_owned(),
            shared: keys.iter().copied().collect(),
            entries: found.map(|entry| (row_of(entry, keys), *entry)).collect(),
        })
    }

    /// Of several rows with the values, a result is compared with the one that is otherwise like it.
    fn row(style: &'a Style, keys: &IndexSet<Key<'a>>, entries: &[&'a Entry<'a>]) -> Self {
        let is_reference = |entry: &&Entry| {
            style.reference.iter().all(|(name, it)| Key::Param(name).of(entry).as_ref() == Some(it))
        };
        let found = Vec::from_iter(entries.iter().copied().filter(is_reference));
        let is_free = |key: &Key| !style.reference.contains_key(key.heading());
        let across = entries.iter().find_map(|entry| Key::across(entry));
        let mut shared = Vec::from_iter(across.filter(is_free));
        let mut values =
            Vec::from_iter(style.reference.iter().map(|(k, v)| (k.as_str(), v.clone())));
        for key in keys.iter().copied().filter(is_free) {
            let kinds = |more: Option<&Key>| {
                let rows = found.iter().map(|entry| row_of(entry, shared.iter().chain(more)));
                HashSet::<_>::from_iter(rows).len()
            };
            if kinds(Some(&key)) > kinds(None) {
                shared.push(key);
            } else if !key.varies(&found) && key.varies(entries) {
                // Rows that differ in this have the same reference, so the heading says which.
                values.extend(found.first().and_then(|it| Some((key.heading(), key.of(it)?))));
            }
        }
        let words = values.iter().map(|(name, value)| style.label_alone(name, value));
        let entries = found.iter().map(|entry| (row_of(entry, &shared), *entry)).collect();
        Self { column: None, name: Vec::from_iter(words).join(", "), shared, entries }
    }

    pub fn ratio(&self, entry: &Entry, name: &str) -> Option<Cell> {
        let ratio = ratio(self.pair(entry, name)?)?;
        Some(Cell { number: Some(ratio), ..format!("{ratio:.2}×").into() })
    }

    /// Why ratios are missing, and whether they say little.
    pub fn notes(&self, entries: &[&Entry], names: &[&str]) -> Vec<String> {
        let lacks_one = |entry: &&Entry| !self.entries.contains_key(&row_of(entry, &self.shared));
        let missing = (self.column.is_none() && entries.iter().any(lacks_one)).then(|| {
            let keys = self.shared.iter().map(|key| key.heading());
            match Vec::from_iter(keys.filter(|_| !self.entries.is_empty())).join(" and ") {
                keys if keys.is_empty() => {
                    format!("no ratios, as there is no row of {}", self.name)
                }
                keys => format!("no ratio where no row of {} has the same {keys}", self.name),
            }
        });
        let pairs =
            entries.iter().flat_map(|it| names.iter().filter_map(|name| self.pair(it, name)));
        let pairs = pairs.filter(|pair| !std::ptr::eq(pair[0], pair[1]) && ratio(*pair).is_some());
        let counts = Vec::from_iter(pairs.flatten().map(|metric| metric.samples.len()));
        let weak = counts.contains(&1).then(|| match counts.iter().all(|count| *count == 1) {
            true => "ratios are from one sample each".to_owned(),
            false => "some ratios rest on one sample".to_owned(),
        });
        missing.into_iter().chain(weak).collect()
    }

    fn pair<'e>(&'e self, entry: &Entry<'e>, name: &str) -> Option<[&'e MetricRecord; 2]> {
        let reference = self.entries.get(&row_of(entry, &self.shared))?;
        Some([entry.trusted(name)?, reference.trusted(name)?])
    }
}

/// Above 1 is better, whichever way the metric points.
fn ratio([metric, reference]: [&MetricRecord; 2]) -> Option<f64> {
    let value = in_unit_of(metric.value, metric, reference)?;
    let ratio = match metric.better? {
        Better::Higher => value / reference.value,
        Better::Lower => reference.value / value,
    };
    (value > 0.0 && reference.value > 0.0).then_some(ratio)
}
