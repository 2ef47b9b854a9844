//! A table of results, in no format yet.

use crate::record::Status;

pub struct Table {
    pub title: String,
    pub columns: Vec<Column>,
    /// What a reader needs to know to read it.
    pub notes: Vec<String>,
}

pub struct Column {
    /// A heading that neighbouring columns share; may be empty.
    pub group: String,
    pub heading: String,
    pub align: Align,
    /// It tells the rows apart. Such columns come first.
    pub is_key: bool,
    /// Nobody asked for it, so a paper leaves it out.
    pub is_aside: bool,
    /// One for each row; `None` where there is no value.
    pub cells: Vec<Option<Cell>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Align {
    Left,
    Right,
}

#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    /// The spread, which follows the value without moving its digits out of line; may be empty.
    pub spread: String,
    pub tone: Tone,
    pub is_best: bool,
    /// The value that the text shows, to sort by.
    pub number: Option<f64>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Bad,
}

impl Tone {
    pub fn of(status: Status) -> Self {
        if status.is_failure() { Self::Bad } else { Self::Plain }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Status> for Cell {
    fn from(status: Status) -> Self {
        Self::from(status.to_string()).toned(Tone::of(status))
    }
}

impl Cell {
    pub fn missing() -> Self {
        "-".into()
    }

    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    /// The text and its spread in a format, given how that escapes and how it makes bold.
    pub fn written(&self, escape: impl Fn(&str) -> String, [open, close]: [&str; 2]) -> String {
        let text = escape(&self.text);
        let text = if self.is_best { format!("{open}{text}{close}") } else { text };
        if self.spread.is_empty() { text } else { format!("{text} {}", escape(&self.spread)) }
    }
}

impl Column {
    pub fn numbers(group: &str, heading: &str, cells: impl Iterator<Item = Option<Cell>>) -> Self {
        let (group, heading) = (group.to_owned(), heading.to_owned());
        Self {
            group,
            heading,
            align: Align::Right,
            is_key: false,
            is_aside: false,
            cells: cells.collect(),
        }
    }

    pub fn words(heading: &str, cells: impl Iterator<Item = Option<Cell>>) -> Self {
        Self { align: Align::Left, ..Self::numbers("", heading, cells) }
    }

    pub fn key(heading: &str, cells: impl Iterator<Item = Option<String>>) -> Self {
        let column = Self::words(heading, cells.map(|cell| cell.map(Cell::from)));
        let is_numeric = column.cells.iter().flatten().all(|cell| cell.text.parse::<f64>().is_ok());
        Self { is_key: true, align: if is_numeric { Align::Right } else { Align::Left }, ..column }
    }

    pub fn cell(&self, row: usize) -> Cell {
        self.cells[row].clone().unwrap_or_else(Cell::missing)
    }

    pub fn is_grouped_with(&self, other: &Self) -> bool {
        !self.group.is_empty() && self.group == other.group
    }
}

impl Table {
    /// Leaves out the columns that have no value at all.
    pub fn new(title: String, mut columns: Vec<Column>, notes: Vec<String>) -> Self {
        columns.retain(|column| column.cells.iter().any(Option::is_some));
        Self { title, columns, notes }
    }

    pub fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = (&Column, Cell)>> {
        let height = self.columns.first().map_or(0, |column| column.cells.len());
        (0..height).map(|row| self.columns.iter().map(move |column| (column, column.cell(row))))
    }

    /// The runs of columns under one heading; a column with no group is a run of its own.
    pub fn groups(&self) -> impl Iterator<Item = &[Column]> {
        self.columns.chunk_by(Column::is_grouped_with)
    }

    pub fn has_groups(&self) -> bool {
        self.columns.iter().any(|column| !column.group.is_empty())
    }
}

/// Text that stays on its line, cannot steer a terminal, and is allowed in XML.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for character in text.chars() {
        let is_layout = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let is_no_character = matches!(character, '\u{fffe}' | '\u{ffff}');
        if (character.is_control() && character != '\t') || is_layout || is_no_character {
            printable.extend(character.escape_default());
        } else {
            printable.push(character);
        }
    }
    printable
}

/// The same for XML and HTML, in an element or an attribute.
pub fn markup(text: &str) -> String {
    quick_xml::escape::escape(printable(text)).into_owned()
}
