//! A metric from values that come with named fields, as in JSON and CSV.

use indexmap::IndexMap;
use regex::regex;

use super::found::{Found, Source};
use super::points::{Column, Points};
use super::units::{self, dimension, is_unit};
use super::vocabulary::{Kind, ends_in, identifier, is_statistic, is_telling, quantity};

pub struct Record {
    pub value: String,
    pub fields: IndexMap<String, String>,
}

/// `label` is what the values are called. With `is_list`, the records are the entries of a list.
pub fn read(label: &str, source: Source, records: &[Record], is_list: bool) -> Option<Found> {
    let last = records.last()?;
    let columns = last.fields.keys().filter_map(|key| {
        let cells = records.iter().map(|record| record.fields.get(key).map(String::as_str));
        Some(Column { label: key.clone(), cells: cells.collect::<Option<_>>()? })
    });
    let (unit_columns, columns): (Vec<_>, Vec<_>) =
        columns.partition(|column| ends_in("unit units", &identifier(&column.label)));

    let mut name = identifier(label);
    // `time_unit` is the unit of `real_time`, and not of `iterations`.
    let unit_column = unit_columns.iter().find(|column| {
        let of = identifier(&column.label);
        let is_ours = match of.rsplit_once('_') {
            Some((quantity, _)) => name.ends_with(quantity),
            None => {
                ends_in("value score result", &name) || is_statistic(&name) || is_telling(&name)
            }
        };
        is_ours && units::in_label(label).is_none()
    });
    // A time and a rate in one column have no direction in common.
    let is_mixed = unit_column.is_some_and(|column| {
        column.cells.iter().any(|cell| dimension(Some(cell)) != dimension(Some(column.cells[0])))
    });
    let unit_column = unit_column.filter(|column| !is_mixed && is_unit(column.cells[0]));
    let unit = |row: usize| unit_column.map(|column| column.cells[row]).or(units::in_label(label));
    let values =
        Vec::from_iter(records.iter().enumerate().map(|(row, it)| (&*it.value, unit(row))));

    if is_mixed {
        name = "value".to_owned();
    } else if let Some(unit) = unit(0).filter(|_| ends_in("value score result", &name))
        && (units::is_rate(unit) || dimension(Some(unit)).starts_with('s'))
    {
        name = quantity(unit);
    }
    let points = Points::of(records.len(), &columns, is_list);
    let keys = points.by.iter().map(|(index, _)| columns[*index].label.clone()).collect();
    let found = Found::new(&name, source, &values, points)?;
    // A harness that is told how long to measure for gives times, and may not say so.
    let is_timed =
        |key: &String| regex!(r"(?:m(?:in|ax)|warmup)_time$|timer$").is_match(&identifier(key));
    let is_time = is_statistic(&name)
        && ends_in("mean median avg", &name)
        && unit_columns.is_empty()
        && last.fields.keys().any(is_timed);
    let kind = if is_time { Kind::Cost } else { found.kind };
    let unit_from = unit_column.map(|column| column.label.clone());
    Some(Found { kind, keys, unit_from, example: format!("{label} = {}", last.value), ..found })
}
