//! A table of results, in no format yet.

pub struct Table {
    pub title: String,
    pub columns: Vec<Column>,
}

pub struct Column {
    /// A heading that neighbouring columns share; may be empty.
    pub group: String,
    pub heading: String,
    pub align: Align,
    /// One for each row; `None` where there is no value.
    pub cells: Vec<Option<String>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Align {
    Left,
    Right,
}

impl Table {
    /// Leaves out the columns that have no value at all.
    pub fn new(title: String, mut columns: Vec<Column>) -> Self {
        columns.retain(|column| column.cells.iter().any(Option::is_some));
        Self { title, columns }
    }

    pub fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = &str>> {
        let height = self.columns.first().map_or(0, |column| column.cells.len());
        (0..height).map(|row| {
            self.columns.iter().map(move |column| column.cells[row].as_deref().unwrap_or("-"))
        })
    }
}

/// Text that stays on its line and cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && character != '\t' {
            printable.extend(character.escape_default());
        } else {
            printable.push(character);
        }
    }
    printable
}
