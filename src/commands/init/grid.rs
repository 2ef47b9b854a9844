//! The tables in the output, aligned or with bars, cut into cells under their labels.

use std::ops::Range;

use regex::regex;

use super::lines::LONGEST_LINE;
use super::phrases::ANY_NUMBER;
use super::units::{Suffix, is_size, spread};

/// How many other lines may come between two rows.
const LONGEST_GAP: usize = 3;

pub struct Table<'a> {
    /// The index of the header's line.
    pub at: usize,
    pub labels: Vec<String>,
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    pub at: usize,
    pub line: &'a str,
    pub cells: Vec<&'a str>,
    /// What is between the cells, unless that is space.
    pub bar: Option<char>,
}

/// A cell that holds a number, and at most its spread, its unit and a remark in brackets.
pub struct Figure<'a> {
    pub number: &'a str,
    pub has_spread: bool,
    pub suffix: Option<Suffix>,
    pub has_remark: bool,
}

impl<'a> Figure<'a> {
    pub fn of(cell: &'a str) -> Option<Self> {
        let number = ANY_NUMBER.find(cell).filter(|number| number.start() == 0)?.as_str();
        let spread = spread(&cell[number.len()..]);
        let rest = cell[number.len() + spread..].trim_start();
        let suffix = Suffix::of(rest);
        let rest = rest[suffix.as_ref().map_or(0, |suffix| suffix.length)..].trim_start();
        let is_whole = rest.is_empty() || rest.starts_with(['(', '±']);
        is_whole.then_some(Self {
            number,
            has_spread: spread > 0,
            suffix,
            has_remark: !rest.is_empty(),
        })
    }
}

pub fn is_blank(cell: &str) -> bool {
    ["-", "N/A", "n/a"].contains(&cell)
}

pub fn tables<'a>(lines: &[&'a str]) -> Vec<Table<'a>> {
    let (mut tables, mut header) = (Vec::<Table>::new(), Vec::<Row>::new());
    for (at, line) in lines.iter().enumerate() {
        if line.len() > LONGEST_LINE || !line.contains(char::is_alphanumeric) {
            continue;
        }
        let row = Row::of(at, line);
        if row.is_header() {
            // A line of units belongs to the line above it.
            if !row.cells.iter().all(|cell| cell.starts_with(['(', '['])) {
                header.clear();
            }
            header.push(row);
            continue;
        }
        let header = std::mem::take(&mut header);
        let open = tables.last_mut().filter(|table| table.goes_on_with(&row));
        let is_clear = header.first().is_some_and(|header| header.cells.len() > 1);
        match (open, labels(&header, &row)) {
            (Some(table), labels) if labels.is_none() || !is_clear => table.rows.push(row),
            (_, Some(labels)) => tables.push(Table { at: header[0].at, labels, rows: vec![row] }),
            _ => {}
        }
    }
    // Any sentence could head one row with as many words, or a line such as `Load: 1, 2`.
    tables.retain(|table| {
        let has_columns = Row::of(0, lines[table.at]).cells.len() > 1;
        table.rows.len() > 1 || (has_columns && !table.rows[0].cells[0].ends_with(':'))
    });
    tables
}

impl Table<'_> {
    fn goes_on_with(&self, row: &Row) -> bool {
        self.rows.last().is_some_and(|last| {
            let is_alike = match row.bar {
                Some(_) => row.cells.len() == last.cells.len(),
                None => row.numeric_cells().eq(last.numeric_cells()),
            };
            is_alike && row.bar == last.bar && row.at - last.at <= LONGEST_GAP + 1
        })
    }
}

impl<'a> Row<'a> {
    fn of(at: usize, line: &'a str) -> Self {
        let bar = line.chars().find(|c| "|│┃".contains(*c));
        let cells = match bar {
            Some(bar) => line.trim().trim_matches(bar).split(bar).map(str::trim).collect(),
            None => aligned_cells(line.trim_start().trim_start_matches('#')),
        };
        Self { at, line, cells, bar }
    }

    /// The first cell is left out, as names can be numbers.
    fn numeric_cells(&self) -> impl Iterator<Item = usize> {
        (1..self.cells.len())
            .filter(move |&at| Figure::of(self.cells[at]).is_some() || is_blank(self.cells[at]))
    }

    fn is_header(&self) -> bool {
        let is_label = |cell: &&str| match Figure::of(cell) {
            Some(figure) => {
                figure.suffix.is_some_and(|suffix| is_size(&suffix.unit)) && !cell.contains('.')
            }
            None => !cell.ends_with(':') && !regex!(r"=|\d\.\d|: ").is_match(cell),
        };
        self.cells.iter().all(is_label)
    }

    /// Where a part of the line is on the screen.
    fn span(&self, part: &str) -> Range<usize> {
        let start = self.line[..part.as_ptr().addr() - self.line.as_ptr().addr()].chars().count();
        start..start + part.chars().count()
    }
}

fn aligned_cells(line: &str) -> Vec<&str> {
    let mut cells = Vec::<Range<usize>>::new();
    let is_number = |text: &str| regex!(r"^[-+]?\.?\d").is_match(text);
    let first_gap = regex!(r"\S(?:\s\s|\t)").find(line.trim_end()).map_or(0, |gap| gap.end());
    for word in regex!(r"\S+").find_iter(line) {
        let text = word.as_str();
        let goes_on = |last: &&mut Range<usize>| match &line[(**last).clone()] {
            cell if is_number(cell) => {
                let is_unit = Suffix::of(text).is_some_and(|suffix| suffix.length == text.len());
                is_unit || text.starts_with(['(', '±']) || cell.ends_with('±')
            }
            // Only a name has numbers among its words.
            _ => {
                &line[last.end..word.start()] == " " && (!is_number(text) || word.end() < first_gap)
            }
        };
        match cells.last_mut().filter(goes_on) {
            Some(last) => last.end = word.end(),
            None => cells.push(word.range()),
        }
    }
    cells.into_iter().map(|cell| &line[cell]).collect()
}

/// The label of each cell of a first row: by counting if that works out, and else by what is above it.
fn labels(header: &[Row], row: &Row) -> Option<Vec<String>> {
    let (first, units) = header.split_first()?;
    let is_fielded =
        row.cells.iter().skip(1).any(|cell| cell.ends_with(':') || cell.ends_with('='));
    if row.numeric_cells().next().is_none()
        || is_fielded
        || row.bar.is_some() != first.bar.is_some()
    {
        return None;
    }
    let words = Vec::from_iter(words(first).map(str::to_owned));
    let mut labels = if first.cells.len() == row.cells.len() {
        first.cells.iter().map(|cell| (*cell).to_owned()).collect()
    } else if first.cells.len() > 1 && row.bar.is_none() {
        let labels = Vec::from_iter(row.cells.iter().map(|cell| above(first, row.span(cell))));
        let is_complete = row.numeric_cells().all(|at| !labels[at].is_empty());
        Some(labels)
            .filter(|_| is_complete)
            .or(Some(words).filter(|it| it.len() == row.cells.len()))?
    } else {
        Some(words).filter(|it| it.len() == row.cells.len() && !row.cells[0].ends_with(':'))?
    };
    for line in units {
        for (label, cell) in labels.iter_mut().zip(&row.cells) {
            *label = format!("{label} {}", above(line, row.span(cell))).trim().to_owned();
        }
    }
    Some(labels)
}

/// Each with any note in brackets that follows it.
fn words<'a>(header: &Row<'a>) -> impl Iterator<Item = &'a str> {
    let word = regex!(r"[^\s(\[]+(?: ?[(\[][^)\]]*[)\]])?|[(\[][^)\]]*[)\]]");
    header.cells.iter().flat_map(move |cell| word.find_iter(cell).map(|word| word.as_str()))
}

/// The first label that is over the span. Of one that is over several cells, only that part.
fn above(header: &Row, span: Range<usize>) -> String {
    let is_over = |part: &&str| {
        let part = header.span(part);
        part.start < span.end && span.start < part.end
    };
    let Some(label) = header.cells.iter().copied().find(is_over) else { return String::new() };
    let within = |word: &&str| header.span(label).contains(&header.span(word).start);
    Vec::from_iter(words(header).filter(within).filter(is_over)).join(" ")
}
