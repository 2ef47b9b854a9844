//! The pattern of a table's rows, with one cell as the value.

use super::grid::Figure;
use super::lines::loosely;
use super::points::{Column, Points};

/// What may follow a number in its cell: `(1.5)`, or a spread with a unit.
const REMARK: &str = r"(?:\s*\([^)]*\)|\s*±\s*\S+ \pL+)?";

pub struct RowForm<'a> {
    pub columns: &'a [Column<'a>],
    pub points: &'a Points,
    /// The index of the value's column, and the pattern of the value.
    pub own: usize,
    pub value: String,
    /// How the first cell ends, in the rows that are meant.
    pub name_ending: &'a str,
    /// Some rows have more cells than there are columns.
    pub is_ragged: bool,
}

impl RowForm<'_> {
    /// A strict pattern counts the cells to the end of the row.
    pub fn between_bars(&self, bar: char, has_border: bool, is_strict: bool) -> String {
        let (text, bar) = (format!("[^{bar}]*"), loosely(&bar.to_string()));
        let last = self.points.by.iter().map(|(index, _)| *index).fold(self.own, usize::max);
        let cells = (0..=last).map(|index| match self.points.capture(index, &format!("{text}?")) {
            _ if index == self.own => format!(r"\s*{}{text}", self.value),
            Some(group) => format!(r"\s*{group}\s*"),
            None => text.clone(),
        });
        let border = if has_border { &bar } else { "" };
        let rest = match is_strict {
            true => format!(r"(?:{bar}{text}){{{}}}{bar}?\s*$", self.columns.len() - 1 - last),
            false => format!("(?:{bar}|$)"),
        };
        format!(r"^\s*{border}{}{rest}", Vec::from_iter(cells).join(&bar))
    }

    /// A strict pattern keeps out sentences, and lines such as `threads: 4`.
    pub fn aligned(&self, is_strict: bool) -> String {
        let words = (0..self.columns.len()).flat_map(|index| self.words(index, is_strict));
        let words = Vec::from_iter(words);
        let runs = words[1..].chunk_by(|a, b| a == b).map(|run| match run.len() {
            1 => format!(r"\s+{}", run[0]),
            count => format!(r"(?:\s+{}){{{count}}}", run[0]),
        });
        let end = if self.is_ragged { r"(?:\s|$)" } else { r"\s*$" };
        format!(r"^\s*{}{}{end}", words[0], String::from_iter(runs))
    }

    /// The patterns of an aligned cell, which have space between them.
    fn words(&self, index: usize, is_strict: bool) -> Vec<String> {
        let column = &self.columns[index];
        let all = |holds: &dyn Fn(&str) -> bool| column.cells.iter().all(|cell| holds(cell));
        if index == self.own {
            let is_bare = all(&|cell| Figure::of(cell).is_some_and(|it| !it.has_remark));
            return vec![format!("{}{}", self.value, if is_bare { "" } else { REMARK })];
        }
        let key = match if index == 0 { self.name_ending } else { "" } {
            _ if all(&|cell| cell.bytes().all(|byte| byte.is_ascii_digit())) => r"\d+".to_owned(),
            "" if is_strict && all(&|cell| !cell.ends_with(':')) => {
                r"\S*[^\s:](?: \S+)*?".to_owned()
            }
            ending => format!("{}{ending}", column.pattern()),
        };
        let count = column.cells[0].split_whitespace().count();
        match self.points.capture(index, &key) {
            Some(group) => vec![group],
            None if !all(&|cell| cell.split_whitespace().count() == count) => {
                vec![".+?".to_owned()]
            }
            None if is_strict && count == 1 && all(&|cell| Figure::of(cell).is_some()) => {
                vec![r"-?\d\S*".to_owned()]
            }
            None => vec![r"\S+".to_owned(); count],
        }
    }
}
