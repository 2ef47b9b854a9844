//! The report as text in columns, which fit the terminal.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::table::{Align, Column, Table, Tone, printable};
use super::{layout, summary};
use crate::record::RunRecord;

const GAP: &str = "  ";
/// No column is squeezed below this.
const NARROWEST: usize = 4;

/// Where text will be read. The default is a file: no edge and no colour.
#[derive(Clone, Copy, Default)]
pub struct Screen {
    pub width: Option<usize>,
    pub has_colour: bool,
}

/// A column as text, with its heading first.
struct Strip<'a> {
    column: &'a Column,
    group: String,
    cells: Vec<(String, Tone)>,
    width: usize,
}

impl<'a> Strip<'a> {
    fn new(column: &'a Column) -> Self {
        let asides = column.cells.iter().flatten().map(|cell| cell.aside.width());
        let aside_width = asides.max().unwrap_or(0);
        let cell = |row| {
            let cell = column.cell(row);
            let mut text = one_line(&cell.text);
            if aside_width > 0 {
                text = format!("{text} {}", pad(&cell.aside, aside_width, Align::Left));
            }
            (text, cell.tone)
        };
        let mut cells = vec![(one_line(&column.heading), Tone::Plain)];
        cells.extend((0..column.cells.len()).map(cell));
        let width = cells.iter().map(|(text, _)| text.width()).max().unwrap_or(0);
        Self { column, group: one_line(&column.group), cells, width }
    }
}

impl Screen {
    pub fn report(self, run: &RunRecord) -> String {
        let failure = |text: String| {
            let tone = |line: &str| if line.starts_with(' ') { Tone::Plain } else { Tone::Bad };
            String::from_iter(text.lines().map(|line| self.paint(line, tone(line)) + "\n"))
        };
        let mut sections = Vec::from_iter(summary::failures(&run.cases).map(failure));
        sections.push(summary::remarks(&run.cases).into_iter().map(|line| line + "\n").collect());
        sections.extend(layout::tables(&run.cases).iter().map(|table| self.table(table)));
        sections.push(summary::closing_line(&run.cases) + "\n");
        sections.retain(|section| !section.is_empty());
        sections.join("\n")
    }

    /// A table that is too wide continues below, with its keys repeated. Nothing is cut off.
    pub fn table(self, table: &Table) -> String {
        let limit = self.width.unwrap_or(usize::MAX);
        let mut strips = Vec::from_iter(table.columns.iter().map(Strip::new));
        let key_count = strips.iter().take_while(|strip| strip.column.is_key).count();
        let (keys, values) = strips.split_at_mut(key_count);
        let room = squeeze(keys, values, limit);
        let prose = |text: &String| wrap(&one_line(text), limit);

        let mut lines = if table.title.is_empty() { Vec::new() } else { prose(&table.title) };
        for (index, panel) in panels(values, room).into_iter().enumerate() {
            lines.extend((index > 0).then(String::new));
            lines.extend(self.panel(&Vec::from_iter(keys.iter().chain(panel)), room));
        }
        lines.extend(table.notes.iter().flat_map(prose));
        lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
    }

    fn panel(self, strips: &[&Strip], room: usize) -> Vec<String> {
        let (mut widths, mut groups, mut rules) = (Vec::new(), Vec::new(), Vec::new());
        for group in strips.chunk_by(|a, b| a.column.shares_group(b.column)) {
            let shares = widened(group.iter().copied(), room);
            groups.push((group[0].group.as_str(), Tone::Plain, span(&shares), Align::Right));
            rules.push("─".repeat(span(&shares)));
            widths.extend(shares);
        }
        let row = |row: usize| {
            self.row(strips.iter().zip(&widths).map(|(strip, width)| {
                let (text, tone) = &strip.cells[row];
                (text.as_str(), *tone, *width, strip.column.align)
            }))
        };
        let mut lines = [self.row(groups.into_iter()), row(0), vec![rules.join(GAP)]].concat();
        lines.retain(|line| !line.trim().is_empty());
        lines.extend((1..strips.first().map_or(0, |strip| strip.cells.len())).flat_map(row));
        lines
    }

    /// Several lines, if a cell is wider than its column.
    fn row<'a>(self, cells: impl Iterator<Item = (&'a str, Tone, usize, Align)>) -> Vec<String> {
        let cells = Vec::from_iter(cells.map(|cell| (wrap(cell.0, cell.2), cell)));
        let line = |index: usize| {
            let parts = cells.iter().map(|(lines, (_, tone, width, align))| {
                let text = lines.get(index).map_or("", String::as_str);
                self.paint(&pad(text, *width, *align), *tone)
            });
            Vec::from_iter(parts).join(GAP)
        };
        (0..cells.iter().map(|(lines, _)| lines.len()).max().unwrap_or(0)).map(line).collect()
    }

    fn paint(self, text: &str, tone: Tone) -> String {
        match tone {
            Tone::Good if self.has_colour => format!("\x1b[32m{text}\x1b[0m"),
            Tone::Bad if self.has_colour => format!("\x1b[31m{text}\x1b[0m"),
            _ => text.to_owned(),
        }
    }
}

/// Narrows columns until the keys and any one value fit, and gives the room beside the keys.
fn squeeze(keys: &mut [Strip], values: &mut [Strip], limit: usize) -> usize {
    let taken = |keys: &[Strip]| keys.iter().map(|key| key.width + GAP.len()).sum::<usize>();
    let widest_value = values.iter().map(|strip| strip.width).max().unwrap_or(0);
    let allowed = limit - widest_value.min(limit / 2);
    while taken(keys) > allowed
        && let Some(widest) = keys.iter_mut().max_by_key(|key| key.width)
        && widest.width > NARROWEST
    {
        widest.width -= 1;
    }
    let room = limit.saturating_sub(taken(keys)).max(NARROWEST);
    values.iter_mut().for_each(|strip| strip.width = strip.width.min(room));
    room
}

/// Runs of columns that fit the room. A group is split only if it could never fit whole.
fn panels<'s, 'a>(values: &'s [Strip<'a>], room: usize) -> Vec<&'s [Strip<'a>]> {
    let (mut panels, mut start, mut end, mut used) = (Vec::new(), 0, 0, 0);
    for mut group in values.chunk_by(|a, b| a.column.shares_group(b.column)) {
        while !group.is_empty() {
            let mut reach = 0;
            let fitting = group.iter().take_while(|strip| {
                reach += strip.width + GAP.len();
                reach - GAP.len() <= room
            });
            let (part, rest) = group.split_at(fitting.count());
            let width = span(&widened(part.iter(), room));
            if end > start && used + width > room {
                panels.push(&values[start..end]);
                (start, used) = (end, 0);
            }
            (end, used, group) = (end + part.len(), used + width + GAP.len(), rest);
        }
    }
    panels.push(&values[start..]);
    panels
}

/// The widths of a group's columns, which grow if its heading needs the room.
fn widened<'s>(group: impl Iterator<Item = &'s Strip<'s>> + Clone, room: usize) -> Vec<usize> {
    let heading = group.clone().next().map_or(0, |strip| strip.group.width()).min(room);
    let mut widths = Vec::from_iter(group.map(|strip| strip.width));
    let count = widths.len();
    for extra in 0..heading.saturating_sub(span(&widths)) {
        widths[extra % count] += 1;
    }
    widths
}

fn span(widths: &[usize]) -> usize {
    widths.iter().sum::<usize>() + GAP.len() * (widths.len() - 1)
}

fn one_line(text: &str) -> String {
    printable(text).replace('\t', " ")
}

/// Breaks after a space or a comma where it can.
fn wrap(text: &str, width: usize) -> Vec<String> {
    if text.width() <= width {
        return vec![text.to_owned()];
    }
    let (mut lines, mut line, mut used) = (Vec::new(), String::new(), 0);
    for word in text.trim_end().split_inclusive([' ', ',']) {
        let starts_a_line = used + word.trim_end().width() > width;
        for (index, character) in word.chars().enumerate() {
            let advance = character.width().unwrap_or(0);
            let is_full = used + advance > width && character != ' ';
            if used > 0 && (is_full || (index == 0 && starts_a_line)) {
                lines.push(std::mem::take(&mut line).trim_end().to_owned());
                used = 0;
            }
            line.push(character);
            used += advance;
        }
    }
    lines.push(line);
    lines
}

fn pad(text: &str, width: usize, align: Align) -> String {
    let padding = " ".repeat(width.saturating_sub(text.width()));
    match align {
        Align::Left => format!("{text}{padding}"),
        Align::Right => format!("{padding}{text}"),
    }
}
