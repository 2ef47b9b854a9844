//! `read_csv`: a table for each row of a file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexMap;
use minijinja::Value;
use regex::regex;

use super::{Scope, invalid};
use crate::paths::shown;
use crate::plain_text::csv::{DELIMITERS, Row, rows};

const MOST_BYTES: u64 = 4 << 20;

/// The files that have been read, with their rows.
#[derive(Clone, Default)]
pub struct CsvFiles(Arc<Mutex<IndexMap<PathBuf, Value>>>);

impl CsvFiles {
    pub const FUNCTION: &str = "read_csv";

    /// Gives `scope` the function, for paths from `folder`.
    pub fn offer(&self, scope: &mut Scope, folder: &Path) {
        let (files, folder) = (self.clone(), folder.to_owned());
        let read = move |path: &str| files.read(folder.join(path)).map_err(invalid);
        scope.functions.insert(Self::FUNCTION, Value::from_function(read));
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).keys().cloned().collect()
    }

    fn read(&self, path: PathBuf) -> Result<Value, String> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(&path) {
            known.insert(path.clone(), tables(&path, &shown(&path))?.into());
        }
        Ok(known[&path].clone())
    }
}

fn tables(path: &Path, name: &str) -> Result<Vec<Value>, String> {
    let file = path.metadata().ok().filter(|it| it.is_file());
    if file.ok_or(format!("there is no file {name}"))?.len() > MOST_BYTES {
        return Err(format!("{name} is past the limit of 4 MiB"));
    }
    let width = |delimiter| {
        let header = filled_rows(path, name, delimiter).ok()?.next()?.ok()?;
        Some(header.cells.len())
    };
    let delimiter = DELIMITERS.into_iter().rev().max_by_key(|it| width(*it)).unwrap_or(b',');
    let rows: Vec<Row> = filled_rows(path, name, delimiter)?.collect::<Result<_, _>>()?;
    for Row { number, cells, is_unclosed } in &rows {
        if cells.iter().any(|cell| cell.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(format!("row {number} of {name} is not UTF-8; save it as CSV UTF-8"));
        } else if *is_unclosed {
            return Err(format!("a quote in row {number} of {name} is never closed"));
        }
    }
    let Some((header, rows)) = rows.split_first().filter(|(_, rows)| !rows.is_empty()) else {
        return Err(format!("{name} needs a row of headers, and rows below it"));
    };
    let mut seen = std::collections::HashSet::new();
    if let Some(twice) = header.filled().find(|it| !seen.insert(*it)) {
        return Err(format!("{name} has two columns called '{twice}'"));
    }
    let table = |row: &Row| {
        let has_header =
            |column| header.cells.get(column).is_some_and(|it: &String| !it.is_empty());
        let named = || header.cells.iter().zip(&row.cells).filter(|(it, _)| !it.is_empty());
        // pandas and R number the rows in a first column without a header.
        if (1..row.cells.len()).any(|column| !has_header(column) && !row.cells[column].is_empty()) {
            let help = "a value with a comma needs quotes";
            return Err(format!("row {} of {name} has a cell with no header; {help}", row.number));
        } else if named().count() < seen.len() {
            return Err(format!("row {} of {name} has fewer cells than headers", row.number));
        }
        Ok(Value::from_pairs(named().map(|(header, cell)| (&**header, typed(cell, delimiter)))))
    };
    rows.iter().map(table).collect()
}

/// Without comments, empty rows and Excel's `sep=;`.
fn filled_rows(
    path: &Path,
    name: &str,
    delimiter: u8,
) -> Result<impl Iterator<Item = Result<Row, String>>, String> {
    let is_blank = |row: &Row| {
        let is_hint = row.number == 1 && row.cells[0].starts_with("sep=");
        is_hint || row.cells[0].starts_with("# ") || row.filled().next().is_none()
    };
    Ok(rows(path, name, delimiter)?.filter(move |row| !row.as_ref().is_ok_and(is_blank)))
}

/// What a number would not keep whole, such as `007` or twenty digits, stays text.
fn typed(cell: &str, delimiter: u8) -> Value {
    // Spreadsheets write semicolons where the comma is the decimal mark.
    let digits = if delimiter == b';' { &cell.replace(',', ".") } else { cell };
    let number = if regex!(r"^[-+]?0[0-9]").is_match(digits) {
        None
    } else if digits.contains(['.', 'e', 'E']) {
        digits.parse::<f64>().ok().filter(|it| it.is_finite()).map(Value::from)
    } else {
        digits.parse::<i64>().ok().map(Value::from)
    };
    let flag = || cell.to_lowercase().parse::<bool>().ok().map(Value::from);
    number.or_else(flag).unwrap_or_else(|| cell.into())
}
