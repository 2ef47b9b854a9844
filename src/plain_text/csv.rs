//! The rows of CSV, as programs and spreadsheets write it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder};

use super::push_line;

pub const DELIMITERS: [u8; 4] = *b",;\t|";
/// A row that is added to each file. A quote that is never closed swallows it.
const END: &[u8] = b"\n\x04";

pub struct Row {
    /// It counts rows as a spreadsheet does, but for blank lines.
    pub number: usize,
    pub cells: Vec<String>,
    pub is_unclosed: bool,
}

impl Row {
    pub fn filled(&self) -> impl Iterator<Item = &String> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }
}

/// `name` is what errors call the file.
pub fn rows(
    path: &Path,
    name: &str,
    delimiter: u8,
) -> Result<impl Iterator<Item = Result<Row, String>>, String> {
    let unreadable = move |error: &dyn std::fmt::Display| format!("cannot read {name}: {error}");
    let file = File::open(path).map_err(|error| unreadable(&error))?;
    let reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(file.chain(END));
    let clean = |raw: &[u8]| {
        let mut text = String::new();
        push_line(raw, &mut text);
        // A quote after the padding of `a, "b"` is no quote to the parser.
        let text = text.trim();
        text.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(text).to_owned()
    };
    let row = move |number, record: ByteRecord| Row {
        number,
        cells: record.iter().map(clean).collect(),
        is_unclosed: record.as_slice().ends_with(END),
    };
    let is_end = |record: &ByteRecord| record.as_slice() == &END[1..];
    let records =
        reader.into_byte_records().filter(move |it| !it.as_ref().is_ok_and(is_end)).zip(1..);
    Ok(records.map(move |(it, number)| Ok(row(number, it.map_err(|error| unreadable(&error))?))))
}
