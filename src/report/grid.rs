//! The table that `[table]` describes: some params down the side, one across the top.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::digits::{Digits, brief};
use super::entry::{Entry, is_trusted};
use super::layout::Sheet;
use super::pivot::{Key, column_of, in_unit_of, row_keys, row_of};
use super::reference::Reference;
use super::series::{Series, change};
use super::table::{Cell, Column, Table};
use crate::manifest::{Best, Better, Style};
use crate::record::{MetricRecord, Status};

struct Row<'a> {
    keys: Vec<Option<String>>,
    /// By the name of their column.
    entries: HashMap<String, &'a Entry<'a>>,
}

struct Grid<'a> {
    rows: Vec<Row<'a>>,
    columns: IndexSet<String>,
    style: &'a Style,
}

pub fn table(title: &str, sheet: &Sheet, style: &Style, entries: &[&Entry]) -> Table {
    let keys = row_keys(sheet, entries);
    let reference = Reference::find(style, &keys, entries);
    let first = reference.as_ref().and_then(|reference| reference.column);
    let mut grid = Grid::new(style, &keys, first, entries);
    let mut notes = Vec::from_iter(grid.sort_and_limit());

    let key_column = |(index, key): (usize, &Key)| {
        let digits = style.digits.get(key.heading()).copied().map(Digits::fixed);
        let label = |row: &Row| {
            let label = style.label(row.keys[index].as_ref()?);
            let number = digits.zip(label.parse().ok());
            Some(number.map_or_else(|| label.to_owned(), |(digits, it)| digits.write(it)))
        };
        Column::key(style.label(key.heading()), grid.rows.iter().map(label))
    };
    let mut columns = Vec::from_iter(keys.iter().enumerate().map(key_column));
    // Beside a single metric, a heading need not repeat its name.
    let about = |name: &str, what: &str| match sheet.metrics.len() {
        1 => what.to_owned(),
        _ => format!("{} {what}", style.label(name)),
    };
    let aside = |column| Column { is_aside: !style.is_plain(), ..column };
    for (index, name) in sheet.metrics.iter().enumerate() {
        let series = Series::styled(name, grid.metrics(name), style);
        let mut values = grid.values(name, &series, index == 0);
        if style.best == Some(Best::Bold) {
            grid.mark_best(name, &mut values, first.is_some() || grid.rows.len() == 1);
        }
        columns.extend(values);
        if let Some(reference) = &reference {
            let ratio = |entry: &Entry| reference.ratio(entry, name);
            columns.extend(match first {
                Some(_) => grid.beside_first(&series.heading, ratio),
                None => grid.across(&about(name, &format!("vs {}", reference.name)), ratio),
            });
        }
        if style.spread.is_none() {
            let intervals =
                grid.across(&about(name, "95% CI"), |at| series.interval(at.trusted(name)?));
            columns.extend(intervals.into_iter().map(aside));
        }
        notes.extend(series.descriptions);
    }
    for name in &sheet.metrics {
        let changes = grid.across(&about(name, "vs baseline"), |at| change(at.trusted(name)?));
        columns.extend(changes.into_iter().map(aside));
    }
    notes.extend(
        entries.iter().find_map(|entry| Key::across(entry)).and_then(|it| grid.columns_note(it)),
    );
    let shown = Vec::from_iter(grid.entries());
    notes.extend(reference.iter().flat_map(|reference| reference.notes(&shown, &sheet.metrics)));

    let profile = entries.first().and_then(|entry| entry.case.planned.profile.as_ref());
    let title = match profile.filter(|_| !keys.contains(&Key::Profile)) {
        Some(profile) => format!("{title} (profile {profile})"),
        None => title.to_owned(),
    };
    Table::new(title, columns, notes)
}

impl<'a> Grid<'a> {
    fn new(
        style: &'a Style,
        keys: &IndexSet<Key>,
        first: Option<&String>,
        entries: &[&'a Entry],
    ) -> Self {
        let mut rows = IndexMap::<_, HashMap<_, _>>::new();
        for entry in entries {
            rows.entry(row_of(entry, keys)).or_default().insert(column_of(entry), *entry);
        }
        let rows = rows.into_iter().map(|(keys, entries)| Row { keys, entries }).collect();
        let columns = first.cloned().into_iter().chain(entries.iter().map(|it| column_of(it)));
        Self { rows, columns: columns.collect(), style }
    }

    /// Row by row.
    fn entries(&self) -> impl Iterator<Item = &'a Entry<'a>> {
        let rows = self.rows.iter();
        rows.flat_map(|row| self.columns.iter().filter_map(|name| row.entries.get(name).copied()))
    }

    fn metrics(&self, name: &str) -> impl Iterator<Item = &'a MetricRecord> {
        self.entries().filter_map(move |entry| entry.trusted(name))
    }

    /// A row ranks by its best value, and comes last if it has none. Says what was left out.
    fn sort_and_limit(&mut self) -> Option<String> {
        if let Some(name) = &self.style.sort {
            // A point ranks by its case, if the metric has no `by`.
            let metric = |entry: &Entry<'a>| {
                let of_case =
                    entry.case.verdict.metrics.get(name).filter(|_| is_trusted(entry.case));
                entry.trusted(name).or(of_case)
            };
            let first = self.entries().find_map(metric);
            let rank = |row: &Row<'a>| {
                let scores = row.entries.values().filter_map(|it| score(metric(it)?, first?));
                scores.fold(f64::NEG_INFINITY, f64::max)
            };
            self.rows.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        }
        let (limit, all) = (self.style.limit?.get(), self.rows.len());
        self.rows.truncate(limit);
        (limit < all).then(|| format!("{limit} of {all} rows; {} left out", all - limit))
    }

    /// Says what is across the top, to the reader of a paper who sees only numbers there.
    fn columns_note(&self, across: Key) -> Option<String> {
        let (style, param) = (self.style, across.heading());
        let is_mute = |value: &String| style.label_alone(param, value) != style.label(value);
        (!style.is_plain() && self.columns.iter().all(is_mute))
            .then(|| format!("columns: {}", style.label(param)))
    }

    fn column(
        &self,
        group: &str,
        heading: &str,
        name: &str,
        cell: impl Fn(&Entry) -> Option<Cell>,
    ) -> Column {
        Column::numbers(group, heading, self.rows.iter().map(|row| cell(row.entries.get(name)?)))
    }

    /// One column of the table for each value of the `columns` param.
    fn across(&self, group: &str, cell: impl Fn(&Entry) -> Option<Cell>) -> Vec<Column> {
        let column = |name: &String| match name.as_str() {
            "" => self.column("", group, name, &cell),
            name => self.column(group, self.style.label(name), name, &cell),
        };
        self.columns.iter().map(column).collect()
    }

    /// One for each value but the first, with which they are compared.
    fn beside_first(&self, group: &str, cell: impl Fn(&Entry) -> Option<Cell>) -> Vec<Column> {
        let column = |name: &String| {
            let [other, first] = [name, &self.columns[0]].map(|name| self.style.label(name));
            self.column(group, &format!("{other} vs {first}"), name, &cell)
        };
        self.columns.iter().skip(1).map(column).collect()
    }

    /// A case with no results to trust shows its status instead, under the first metric.
    fn values(&self, name: &str, series: &Series, shows_status: bool) -> Vec<Column> {
        self.across(&series.heading, |entry| match entry.trusted(name) {
            Some(metric) => Some(series.of_case(metric, entry.case)),
            None if entry.case.verdict.status == Status::Running
                && entry.metrics.contains_key(name) =>
            {
                Some(Cell { spread: "(running)".into(), ..brief(entry.metrics[name].value).into() })
            }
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

    /// The best of each row or else of each column, and all that tie with it.
    fn mark_best(&self, name: &str, values: &mut [Column], is_by_row: bool) {
        let Some(first) = self.metrics(name).next() else { return };
        let mut contests = HashMap::<_, Vec<_>>::new();
        for (down, row) in self.rows.iter().enumerate() {
            for (along, column) in self.columns.iter().enumerate() {
                let score = row.entries.get(column).and_then(|it| score(it.trusted(name)?, first));
                let contest = contests.entry(if is_by_row { down } else { along }).or_default();
                contest.extend(score.map(|score| (score, down, along)));
            }
        }
        for contest in contests.values() {
            let best = contest.iter().map(|(score, ..)| *score).fold(f64::NEG_INFINITY, f64::max);
            for &(score, down, along) in contest {
                values[along].cells[down].iter_mut().for_each(|cell| cell.is_best = score == best);
            }
        }
    }
}

/// Higher is better, whichever way the metric points. It is in the unit of `first`.
fn score(metric: &MetricRecord, first: &MetricRecord) -> Option<f64> {
    let value = in_unit_of(metric.value, metric, first)?;
    Some(if metric.better? == Better::Higher { value } else { -value })
}
