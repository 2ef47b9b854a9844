//! One line of a terminal, for text that is redrawn in place.

use std::ops::Range;

use unicode_width::UnicodeWidthChar;

use super::control::{Control, controls};

/// Past the end of the text, the cursor moves no further than to this column.
const WIDTH: usize = 256;
/// In a line that comes in pieces, how far back the next piece can still redraw.
const REACH: usize = 4096;

/// A character, and an accent or other mark on it. The right half of a wide one has neither.
type Cell = [Option<char>; 2];

const BLANK: Cell = [Some(' '), None];

#[derive(Default)]
pub struct Screen {
    cells: Vec<Cell>,
    cursor: usize,
    saved: usize,
    /// All of it has been erased. As before a `\r`, the text still counts as a line.
    is_erased: bool,
}

impl Screen {
    /// Adds to `lines` each state that is erased to make room for another.
    pub fn draw(&mut self, line: &str, lines: &mut String) {
        let mut drawn = 0;
        for (place, control) in controls(line) {
            self.write(&line[drawn..place.start], lines);
            self.obey(control);
            drawn = place.end;
        }
        self.write(&line[drawn..], lines);
    }

    /// Blanks from the cursor on were only there to rub something out.
    pub fn finish(mut self, text: &mut String) {
        while self.cells.len() > self.cursor && self.cells.last() == Some(&BLANK) {
            self.cells.pop();
        }
        text.extend(self.cells.into_iter().flatten().flatten());
    }

    /// Moves to `text` what lies well before the cursor.
    pub fn without_settled_text(mut self, text: &mut String) -> Self {
        let settled = self.cursor.min(self.cells.len()).saturating_sub(REACH);
        text.extend(self.cells.drain(..settled).flatten().flatten());
        Self { cursor: self.cursor - settled, saved: self.saved.saturating_sub(settled), ..self }
    }

    fn write(&mut self, text: &str, lines: &mut String) {
        for character in anstream::adapter::strip_str(text).flat_map(str::chars) {
            if std::mem::take(&mut self.is_erased) {
                lines.extend(self.cells.drain(..).flatten().flatten().chain(['\n']));
                self.cursor = self.cursor.min(WIDTH);
            }
            let before = self.cursor.checked_sub(1).and_then(|last| self.cells.get_mut(last));
            match (character.width(), before) {
                (Some(0), Some([_, mark @ None])) => *mark = Some(character),
                (Some(2), _) => {
                    self.put([Some(character), None]);
                    self.put([None, None]);
                }
                _ => self.put([Some(character), None]),
            }
        }
    }

    fn put(&mut self, cell: Cell) {
        if self.cells.len() <= self.cursor {
            self.cells.resize(self.cursor + 1, BLANK);
        }
        self.cells[self.cursor] = cell;
        self.cursor += 1;
    }

    fn obey(&mut self, control: Control) {
        let (cursor, end) = (self.cursor, self.cells.len());
        let within = |cells: Range<usize>| cells.start.min(end)..cells.end.min(end);
        match control {
            Control::Left(count) => self.cursor = cursor.saturating_sub(count),
            Control::Right(count) => self.move_to(cursor.saturating_add(count)),
            Control::ToColumn(column) => self.move_to(column),
            Control::SaveCursor => self.saved = cursor,
            Control::RestoreCursor => self.move_to(self.saved),
            Control::EraseToEnd => self.erase(within(cursor..end)),
            Control::EraseToCursor => self.erase(within(0..cursor + 1)),
            Control::EraseLine => self.erase(0..end),
            Control::Erase(count) => self.erase(within(cursor..cursor.saturating_add(count))),
            Control::Delete(count) => {
                self.cells.drain(within(cursor..cursor.saturating_add(count)));
            }
        }
    }

    fn move_to(&mut self, column: usize) {
        self.cursor = column.min(self.cells.len().max(WIDTH));
    }

    fn erase(&mut self, cells: Range<usize>) {
        match (cells.start, cells.end == self.cells.len()) {
            _ if cells.is_empty() || self.is_erased => {}
            (0, true) => self.is_erased = true,
            (start, true) => self.cells.truncate(start),
            _ => self.cells[cells].fill(BLANK),
        }
    }
}
