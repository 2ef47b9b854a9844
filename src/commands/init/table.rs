//! A metric for each column of a text table, with a point for each row.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::findings::MOST_CANDIDATES;
use super::found::{Found, Source};
use super::grid::{Figure, Row, Table, tables};
use super::lines::{self, VALUE, loosely, matches_just};
use super::points::Column;
use super::row_form::RowForm;
use super::units::{self, SPREAD, dimension};
use super::vocabulary::{Kind, ends_in, is_statistic, is_telling, name_of, quantity};
use crate::grouping::grouped;

/// A number in a table.
struct Entry<'t, 'a> {
    table: &'t Table<'a>,
    row: &'t Row<'a>,
    column: usize,
    figure: Figure<'a>,
    name: String,
    unit: Option<String>,
    /// The label or title that has the unit in brackets.
    unit_note: Option<&'t str>,
}

/// Adds the lines of the tables that gave a metric to `taken`.
pub fn find(lines: &[&str], taken: &mut HashSet<usize>) -> Vec<Found> {
    let mut tables = tables(lines);
    tables.retain(|table| !taken.contains(&table.rows[0].at) && !lists_quantities(table));
    let entries = tables.iter().flat_map(|table| entries(table, lines));
    // Tables with the same columns are read by the same pattern, and so are one metric.
    let form = |it: &Entry| {
        (it.column, it.table.labels.len(), it.name.clone(), dimension(it.unit.as_deref()))
    };
    let series = grouped(entries.map(|entry| (form(&entry), entry)));
    let found = series.values().take(MOST_CANDIDATES).filter_map(|series| {
        let found = read(series, &tables, lines).filter(|found| found.kind != Kind::Setting)?;
        for entries in series.chunk_by(|a, b| a.table.at == b.table.at) {
            taken.extend(entries[0].table.rows.iter().map(|row| row.at));
        }
        Some(found)
    });
    found.collect()
}

/// Rows such as `loss` and `accuracy` have no unit or direction in common. They are read as text.
fn lists_quantities(table: &Table) -> bool {
    let is_quantity = |label: &str| is_telling(&name_of(label)) && !is_statistic(&name_of(label));
    2 * table.rows.iter().filter(|row| is_quantity(row.cells[0])).count() >= table.rows.len()
        && !table.labels[1..].iter().any(|it| is_quantity(it) || units::in_label(it).is_some())
}

fn entries<'t, 'a>(table: &'t Table<'a>, lines: &[&'a str]) -> Vec<Entry<'t, 'a>> {
    // `Mean` and `Max` are of whatever the corner or the title names.
    let title = table.at.checked_sub(1).map_or("", |at| lines[at].trim());
    let subject = [&table.labels[0], title].into_iter().find(|it| units::in_brackets(it).is_some());
    let subject = subject
        .filter(|subject| units::in_brackets(subject).is_some_and(|unit| !units::is_size(unit)));
    let summary = summary_suffix(table);
    let mut entries = Vec::new();
    for (column, label) in table.labels.iter().enumerate() {
        let less_unit = |label: &str| match units::in_brackets(label) {
            Some(_) => name_of(label.split(['(', '[']).next().unwrap_or_default()),
            None => name_of(label),
        };
        let mut name = less_unit(label);
        let mut unit_note = units::in_brackets(label).map(|_| label.as_str());
        if let Some(subject) = subject.filter(|_| is_statistic(&name) && unit_note.is_none()) {
            unit_note = Some(subject);
            if subject == title {
                name = format!("{}_{name}", less_unit(title));
            }
        }
        for row in table.rows.iter().filter(|row| row.cells[0].ends_with(summary)) {
            let Some(figure) = row.cells.get(column).and_then(|it| Figure::of(it)) else {
                continue;
            };
            let printed = figure.suffix.as_ref().map(|suffix| suffix.unit.as_str());
            let unit = printed.or(units::in_label(unit_note.unwrap_or(label))).map(str::to_owned);
            let kind = Kind::guess(&name, unit.as_deref());
            let says_nothing = unit.as_ref() == Some(label) || ends_in("score value result", &name);
            let name = match &unit {
                Some(unit) if says_nothing && kind.depends_on_the_machine() => quantity(unit),
                _ => name.clone(),
            };
            let unit_note = unit_note.filter(|_| printed.is_none());
            if (column > 0 && !name.is_empty()) || kind.better().is_some() {
                entries.push(Entry { table, row, column, figure, name, unit, unit_note });
            }
        }
    }
    entries
}

/// Where each benchmark has rows for its repetitions and for their spread, its median is the result.
fn summary_suffix(table: &Table) -> &'static str {
    let names = || table.rows.iter().map(|row| row.cells[0]);
    let stems = Vec::from_iter(names().filter_map(|name| name.strip_suffix("_median")));
    if names().all(|name| stems.iter().any(|stem| name.starts_with(stem))) { "_median" } else { "" }
}

fn read(series: &[Entry], tables: &[Table], lines: &[&str]) -> Option<Found> {
    let last = series.last()?;
    let width = series.iter().map(|it| it.row.cells.len().min(it.table.labels.len())).min()?;
    let columns = Vec::from_iter((0..width).map(|index| Column {
        label: last.table.labels[index].split(" (").next().unwrap_or_default().to_owned(),
        cells: series.iter().map(|it| it.row.cells[index]).collect(),
    }));
    // The value itself tells nothing apart.
    let mut others = columns.clone();
    others[last.column].cells.fill("");
    let at = Vec::from_iter(series.iter().map(|it| it.row.at));
    let (points, heading) = lines::points(lines, &at, &others, true);

    let form = RowForm {
        columns: &columns,
        points: &points,
        own: last.column,
        value: value_pattern(series),
        name_ending: summary_suffix(last.table),
        is_ragged: series.iter().any(|it| it.row.cells.len() > width),
    };
    let patterns = [false, true].map(|is_strict| match last.row.bar {
        Some(bar) => form.between_bars(bar, last.row.line.trim_start().starts_with(bar), is_strict),
        None => form.aligned(is_strict),
    });
    let numbers = || series.iter().map(|it| it.figure.number);
    let exact = patterns.iter().find(|pattern| matches_just(pattern, numbers(), lines));
    let (pattern, heading, condition) = match (exact, heading) {
        (Some(pattern), heading) => (pattern, heading.or_else(|| unit_heading(last, lines)), None),
        (None, None) => {
            (&patterns[1], Some(any_header(last.table, tables, lines)), Some("header != ''"))
        }
        (None, Some(_)) => return None,
    };
    let values = Vec::from_iter(series.iter().map(|it| (it.figure.number, it.unit.as_deref())));
    let found = Found::new(&last.name, Source::Regex(pattern.clone()), &values, points)?;
    let cell = last.row.cells[last.column];
    let example = format!("{cell} under {}", last.table.labels[last.column]);
    Some(Found { heading, condition, example, ..found })
}

fn value_pattern(series: &[Entry]) -> String {
    let has_spread = series.iter().any(|it| it.figure.has_spread);
    let spread = if has_spread { format!("(?:{SPREAD})?") } else { String::new() };
    let suffix = series.last().and_then(|it| it.figure.suffix.as_ref());
    let unit = suffix.map(|suffix| suffix.pattern.replacen(" ?", r"\s*", 1));
    format!("{VALUE}{spread}{}", unit.unwrap_or_default())
}

/// Where the rows of two tables look alike. It captures `header` only for the one that is meant.
fn any_header(meant: &Table, tables: &[Table], lines: &[&str]) -> String {
    let headers = [meant].into_iter().chain(tables).map(|table| loosely(lines[table.at].trim()));
    let mut headers = Vec::from_iter(IndexSet::<_>::from_iter(headers));
    headers[0] = format!("(?P<header>{})", headers[0]);
    format!(r"^\s*(?:{})\s*$", headers.join("|"))
}

/// Some programs choose the unit of a header by the size of the numbers.
fn unit_heading(entry: &Entry, lines: &[&str]) -> Option<String> {
    let (before, _) = entry.unit_note?.rsplit_once(entry.unit.as_deref()?)?;
    let is_on_one_line = lines[entry.table.at.saturating_sub(1)..=entry.table.at]
        .iter()
        .any(|line| line.contains(before));
    is_on_one_line.then(|| format!(r"{}(?P<unit>[^\s)\]]+)", loosely(before)))
}
