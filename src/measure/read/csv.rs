//! A metric's values in a column of CSV, as programs and spreadsheets write it.

use std::borrow::Cow;

use regex::regex;

use super::points::Points;
use super::{cell, listed};
use crate::manifest::{Metric, units};
use crate::measure::output::{Output, Part, Result, clipped};
use crate::measure::values::{Fault, Reading};
use crate::plain_text::csv::{DELIMITERS, Row, rows};

/// For a file with a single column, in which a comma can only be part of a number.
const NO_DELIMITER: u8 = 0;
/// When the column is missing, the headers to show are looked for in this many rows.
const ROWS_SHOWN_FROM: usize = 50;

impl Row {
    fn position(&self, header: &str) -> Option<usize> {
        // NumPy writes its header as a comment.
        let is_commented = || Some(self.cells.first()?.strip_prefix('#')?.trim() == header);
        let position = self.cells.iter().position(|cell| cell == header);
        position.or_else(|| is_commented()?.then_some(0))
    }

    fn has_number(&self) -> bool {
        self.cells.iter().any(|cell| regex!(r"^[-+−]?\.?[0-9]\S*(?: ?\S+)?$").is_match(cell))
    }

    fn text(&self, delimiter: u8) -> String {
        clipped(&self.cells.join(&char::from(delimiter).to_string()))
    }
}

/// The first row that has the column beside others, and the delimiter that splits it so. Else the
/// first that has it alone, which might only be a title.
fn find_header(part: &Part, column: &str) -> Result<Option<(u8, Row)>> {
    let (mut best, mut alone) = (None::<(u8, Row)>, None);
    for delimiter in DELIMITERS {
        let limit = best.as_ref().map_or(usize::MAX, |(_, header)| header.number - 1);
        for row in rows(part.path, &part.name, delimiter)?.take(limit) {
            let row = row?;
            match (row.position(column), row.filled().count(), row.cells.len()) {
                (None, ..) => {}
                (_, 1, 1) => drop(alone.get_or_insert((NO_DELIMITER, row))),
                (_, 1, _) => drop(alone.get_or_insert((delimiter, row))),
                _ => {
                    best = Some((delimiter, row));
                    break;
                }
            }
        }
    }
    Ok(best.or(alone))
}

/// Gives the reason to state if there was no value.
pub fn read(column: &str, output: &Output, points: &mut Points) -> Result<String> {
    let (column, mut lacking, mut has_column) = (column.trim(), None, false);
    for part in output.each_part() {
        match find_header(&part, column)? {
            Some((delimiter, header)) => {
                has_column = true;
                Table { part: &part, column, delimiter, header }.read(points)?;
            }
            None if lacking.is_none() => {
                lacking = why_lacking(&part, column)?.map(|why| (why, part.is_log))
            }
            None => {}
        }
    }
    match lacking {
        // One of the two streams is expected to lack it, but not one of a glob's files.
        Some((why, false)) if has_column && !points.metric.optional => Err(why),
        _ if has_column => Ok(format!("the column '{column}' has no value")),
        Some((why, _)) => Ok(why),
        None => Ok(format!("found no column '{column}', as there is no text to read")),
    }
}

/// `None` if the file is empty.
fn why_lacking(part: &Part, column: &str) -> Result<Option<String>> {
    let mut widest = None::<Row>;
    for delimiter in DELIMITERS {
        for row in rows(part.path, &part.name, delimiter)?.take(ROWS_SHOWN_FROM) {
            let (row, rank) = (row?, |row: &Row| {
                (!row.has_number() && row.cells.len() > 1, row.filled().count())
            });
            widest = widest.filter(|widest| rank(widest) >= rank(&row)).or(Some(row));
        }
    }
    Ok(widest.map(|row| no_column(part, column, &row)))
}

fn no_column(part: &Part, column: &str, header: &Row) -> String {
    let why = format!(
        "{} has no column '{column}'; its headers are {}",
        part.name,
        listed(header.filled())
    );
    match header.cells.len() {
        1 => why + "\ncolumns are split at commas, semicolons, tabs or |; for others, use `regex`",
        _ => why,
    }
}

struct Table<'a> {
    part: &'a Part<'a>,
    column: &'a str,
    delimiter: u8,
    header: Row,
}

impl Table<'_> {
    fn read(mut self, points: &mut Points) -> Result<()> {
        let metric = points.metric;
        let mut index = self.check_header(metric)?;
        let (mut cut, mut is_ragged) = (None, false);
        for row in rows(self.part.path, &self.part.name, self.delimiter)?.skip(self.header.number) {
            let row = row?;
            if row.is_unclosed {
                return Err(format!(
                    "a quote in row {} of {} is never closed",
                    row.number, self.part.name
                ));
            }
            let (width, has_number) = (self.header.cells.len(), || row.has_number());
            if row.position(self.column).is_some() && row.filled().count() > 1 && !has_number() {
                // Files were joined, or the program prints its header now and then.
                self.header = row;
                index = self.check_header(metric)?;
                continue;
            }
            let is_comment = row.cells[0].starts_with("# ");
            if is_comment || (row.cells.len() != width && !has_number()) {
                continue;
            }
            let place = || {
                format!("in row {} of {}: {}", row.number, self.part.name, row.text(self.delimiter))
            };
            if row.cells.iter().skip(width).any(|cell| !cell.is_empty()) {
                return Err(format!(
                    "there are more cells than headers {}\na number with a comma needs quotes, or semicolons between the cells; then set `decimal`",
                    place()
                ));
            }
            // Some programs leave out empty cells at the end of a row, but not in the last alone.
            is_ragged |= cut.take().is_some();
            if row.cells.len() < width && row.cells.len() <= index + 1 && !is_ragged {
                cut = Some(format!("the table breaks off {}", place()));
            }
            let Some(text) = row.cells.get(index).filter(|text| !text.is_empty()) else { continue };
            let lookup = |name: &str| {
                let cell = row.cells.get(self.header.position(name)?);
                Some(Cow::from(cell.map_or("", String::as_str)))
            };
            points
                .add(&lookup, || self.value(metric, &row, text).map_err(|fault| fault.at(place())));
        }
        cut.into_iter().for_each(|problem| points.add_cut(problem));
        match points.unseen_key().filter(|_| points.matches > 0) {
            Some(name) => Err(no_column(self.part, name, &self.header)),
            None => Ok(()),
        }
    }

    /// Gives the index of the column.
    fn check_header(&self, metric: &Metric) -> Result<usize> {
        let by = metric.by.iter().filter(|group| !group.is_optional).map(|group| &group.key);
        let mut index = 0;
        for name in by.chain(&metric.unit_from).map(String::as_str).chain([self.column]) {
            index = self
                .header
                .position(name)
                .ok_or_else(|| no_column(self.part, name, &self.header))?;
            if self.header.cells[index + 1..].iter().any(|other| other == name) {
                return Err(format!("{} has two columns called '{name}'", self.part.name));
            }
        }
        Ok(index)
    }

    fn value(&self, metric: &Metric, row: &Row, text: &str) -> Reading {
        let is_total = regex!(r"(?i)^(?:(?:grand |sub)?totals?|sum|average|mean):?$");
        if metric.by.is_empty() && metric.filter.is_none() && is_total.is_match(&row.cells[0]) {
            let help = "tell the rows apart with `by`, or choose among them with `where`";
            return Err(Fault::Unclear(format!("a row sums up the others\n{help}")));
        }
        let in_column = metric.unit_from.as_ref().map(|name| {
            self.header
                .position(name)
                .and_then(|index| row.cells.get(index))
                .map_or("", String::as_str)
        });
        // As in `memory.used [MiB]`. What is in the brackets may be anything but a unit, too.
        let in_header = || {
            let (_, [unit]) = regex!(r"[(\[]([^()\[\]]+)[)\]]$").captures(self.column)?.extract();
            let is_unit = |wanted| units::contradicts(cell::meant(metric, unit), wanted);
            metric.unit.as_deref().is_none_or(is_unit).then_some(unit)
        };
        cell::read(metric, text, in_column.or_else(in_header))
    }
}
