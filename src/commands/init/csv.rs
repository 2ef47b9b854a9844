//! Metrics in the columns of CSV.

use std::collections::HashSet;

use super::findings::MOST_CANDIDATES;
use super::found::{Found, Source};
use super::records::{self, Record};
use crate::measure::parse_number;

/// Adds the lines of the first CSV table to `taken`.
pub fn find(lines: &[&str], taken: &mut HashSet<usize>) -> Vec<Found> {
    let starts = (0..lines.len()).filter(|at| !taken.contains(at));
    let table = starts.flat_map(|at| [(at, b','), (at, b';')]).find_map(|(at, delimiter)| {
        let rows = rows(&lines[at..], delimiter)?;
        Some((at, rows))
    });
    let Some((at, rows)) = table else { return Vec::new() };
    taken.extend(at..at + rows.len());

    let header = &rows[0];
    let found = header.iter().enumerate().take(MOST_CANDIDATES).filter_map(|(column, label)| {
        let record = |row: &Vec<String>| {
            let fields = header.iter().cloned().zip(row.iter().cloned());
            Record {
                value: row[column].clone(),
                fields: fields.filter(|(key, _)| key != label).collect(),
            }
        };
        let records =
            Vec::from_iter(rows[1..].iter().filter(|it| !it[column].is_empty()).map(record));
        records::read(label, Source::Csv(label.clone()), &records, true)
    });
    found.collect()
}

/// A header of labels, and the rows below it that have as many cells and a number among them.
fn rows(lines: &[&str], delimiter: u8) -> Option<Vec<Vec<String>>> {
    let cells = |line: &&str| {
        line.contains(char::from(delimiter)).then_some(())?;
        let mut reader = ::csv::ReaderBuilder::new();
        reader.has_headers(false).delimiter(delimiter).trim(::csv::Trim::All);
        let record = reader.from_reader(line.as_bytes()).into_records().next()?.ok()?;
        Some(Vec::from_iter(record.iter().map(str::to_owned)))
    };
    let is_number = |cell: &String| parse_number(&cell.replace(',', "."), None).is_ok();
    let header = lines.first().filter(|line| !line.contains([':', '='])).and_then(cells)?;
    let is_row = |row: &Vec<String>| row.len() == header.len() && row.iter().any(is_number);
    if header.len() < 2 || header.iter().any(is_number) {
        return None;
    }
    let rows = Vec::from_iter(lines[1..].iter().map_while(|line| cells(line).filter(is_row)));
    (!rows.is_empty()).then(|| [vec![header], rows].concat())
}
