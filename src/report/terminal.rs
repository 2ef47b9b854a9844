//! The report as text in columns, which fit the terminal.

use tabled::builder::Builder;
use tabled::settings::formatting::AlignmentStrategy;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Color, Padding, Span, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::table::{Align, Cell, Column, Table, Tone, printable};
use super::{layout, summary};
use crate::record::RunRecord;

/// Between columns.
const GAP: usize = 2;
/// The rows of a panel are its groups, its headings, a rule, and then the values.
const RULE_ROW: usize = 2;
/// No column is squeezed below this.
const NARROWEST: usize = 4;

/// Where text will be read. The default is a file: no edge and no colour.
#[derive(Clone, Copy, Default)]
pub struct Screen {
    pub width: Option<usize>,
    pub has_colour: bool,
}

/// A column as text.
struct TextColumn<'a> {
    column: &'a Column,
    group: String,
    heading: String,
    cells: Vec<String>,
    width: usize,
}

impl<'a> TextColumn<'a> {
    /// Where nothing can be bold, a star stands before the best.
    fn new(column: &'a Column, has_bold: bool) -> Self {
        let value = |cell: &Cell| {
            format!("{}{}", if cell.is_best && !has_bold { "*" } else { "" }, one_line(&cell.text))
        };
        let spreads = column.cells.iter().flatten().map(|cell| cell.spread.width());
        let spread_width = spreads.max().unwrap_or(0);
        let text = |cell: Cell| match spread_width {
            0 => value(&cell),
            _ => value(&cell) + " " + &pad(&cell.spread, spread_width, Align::Left),
        };
        let heading = one_line(&column.heading);
        let cells = Vec::from_iter((0..column.cells.len()).map(|row| text(column.cell(row))));
        let width = cells.iter().map(|text| text.width()).fold(heading.width(), usize::max);
        Self { column, group: one_line(&column.group), heading, cells, width }
    }
}

impl Screen {
    pub fn report(self, run: &RunRecord) -> String {
        let line = |line: &str| match self.colour(Tone::Bad) {
            Some(colour) if !line.starts_with(' ') => colour.colorize(line) + "\n",
            _ => format!("{line}\n"),
        };
        let failure = |text: String| String::from_iter(text.lines().map(line));
        let mut sections = Vec::from_iter(summary::failures(&run.cases).map(failure));
        sections.push(summary::remarks(&run.cases).into_iter().map(|line| line + "\n").collect());
        sections.extend(layout::tables(&run.cases).iter().map(|table| self.table(table)));
        sections.push(summary::closing_line(run) + "\n");
        sections.retain(|section| !section.is_empty());
        sections.join("\n")
    }

    /// A table that is too wide continues below, with its keys repeated. Nothing is cut off.
    pub fn table(self, table: &Table) -> String {
        let limit = self.width.unwrap_or(usize::MAX);
        let mut columns =
            Vec::from_iter(table.columns.iter().map(|it| TextColumn::new(it, self.has_colour)));
        let key_count = columns.iter().take_while(|text| text.column.is_key).count();
        let (keys, values) = columns.split_at_mut(key_count);
        let room = squeeze(keys, values, limit);
        let prose = |text: &String| wrap(&one_line(text), limit);

        let mut lines = if table.title.is_empty() { Vec::new() } else { prose(&table.title) };
        for (index, panel) in panels(values, room).into_iter().enumerate() {
            lines.extend((index > 0).then(String::new));
            lines.extend(self.panel(&Vec::from_iter(keys.iter().chain(panel)), room));
        }
        let mut cells = table.columns.iter().flat_map(|column| column.cells.iter().flatten());
        lines.extend((!self.has_colour && cells.any(|cell| cell.is_best)).then(|| "* best".into()));
        lines.extend(table.notes.iter().flat_map(prose));
        lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
    }

    fn panel(self, columns: &[&TextColumn], room: usize) -> Vec<String> {
        let (mut builder, mut widths, mut spans) = (Builder::new(), Vec::new(), Vec::new());
        for group in columns.chunk_by(|a, b| a.column.is_grouped_with(b.column)) {
            let own = widened(group.iter().copied(), room);
            for (text, &width) in group.iter().zip(&own) {
                let fit = |text: &String| wrap(text, width).join("\n");
                let group = wrap(&text.group, span(&own)).join("\n");
                // The rule gives the column its width.
                let head = [group, fit(&text.heading), "─".repeat(width)];
                builder.push_column(head.into_iter().chain(text.cells.iter().map(fit)));
            }
            spans.push(widths.len()..widths.len() + own.len());
            widths.extend(own);
        }
        let (mut grid, gap) = (builder.build(), Padding::new(0, GAP, 0, 0));
        grid.with(Style::empty()).with(gap).with(AlignmentStrategy::PerLine);
        for (index, text) in columns.iter().enumerate() {
            if text.column.align == Align::Right {
                grid.modify(Columns::one(index), Alignment::right());
            }
            self.paint(&mut grid, index, text.column, widths[index]);
        }
        for span in spans {
            grid.modify((0, span.start), (Span::column(span.len() as isize), Alignment::right()));
            for index in span.start..span.end - 1 {
                grid.modify((RULE_ROW, index), gap.fill(' ', '─', ' ', ' '));
            }
        }
        grid.to_string().lines().skip_while(|line| line.trim().is_empty()).map(Into::into).collect()
    }

    /// Colours whole cells, where tabled alone would leave out the blanks around their text.
    fn paint(self, grid: &mut tabled::Table, index: usize, column: &Column, width: usize) {
        for (row, cell) in (RULE_ROW + 1..).zip(&column.cells) {
            let bold = |cell: &Cell| (cell.is_best && self.has_colour).then_some(Color::BOLD);
            let colour = cell.as_ref().and_then(|it| self.colour(it.tone).or_else(|| bold(it)));
            let Some(colour) = colour else { continue };
            let texts = &grid.get_records()[row];
            let height = texts.iter().map(|it| it.as_ref().lines().count()).fold(1, usize::max);
            let lines = texts[index].as_ref().lines().chain(std::iter::repeat("")).take(height);
            let text = Vec::from_iter(lines.map(|line| pad(line, width, column.align))).join("\n");
            grid.modify((row, index), (text, colour));
        }
    }

    fn colour(self, tone: Tone) -> Option<Color> {
        match tone {
            Tone::Good if self.has_colour => Some(Color::new("\x1b[32m", "\x1b[0m")),
            Tone::Bad if self.has_colour => Some(Color::new("\x1b[31m", "\x1b[0m")),
            _ => None,
        }
    }
}

/// Narrows columns until the keys and any one value fit, and gives the room beside the keys.
fn squeeze(keys: &mut [TextColumn], values: &mut [TextColumn], limit: usize) -> usize {
    let taken = |keys: &[TextColumn]| keys.iter().map(|key| key.width + GAP).sum::<usize>();
    let widest_value = values.iter().map(|text| text.width).max().unwrap_or(0);
    let allowed = limit - widest_value.min(limit / 2);
    while taken(keys) > allowed
        && let Some(widest) = keys.iter_mut().max_by_key(|key| key.width)
        && widest.width > NARROWEST
    {
        widest.width -= 1;
    }
    let room = limit.saturating_sub(taken(keys)).max(NARROWEST);
    values.iter_mut().for_each(|text| text.width = text.width.min(room));
    room
}

/// Runs of columns that fit the room. A group is split only if it could never fit whole.
fn panels<'s, 'a>(values: &'s [TextColumn<'a>], room: usize) -> Vec<&'s [TextColumn<'a>]> {
    let (mut panels, mut start, mut end, mut used) = (Vec::new(), 0, 0, 0);
    for mut group in values.chunk_by(|a, b| a.column.is_grouped_with(b.column)) {
        while !group.is_empty() {
            let mut reach = 0;
            let fitting = group.iter().take_while(|text| {
                reach += text.width + GAP;
                reach - GAP <= room
            });
            let (part, rest) = group.split_at(fitting.count());
            let width = span(&widened(part.iter(), room));
            if end > start && used + width > room {
                panels.push(&values[start..end]);
                (start, used) = (end, 0);
            }
            (end, used, group) = (end + part.len(), used + width + GAP, rest);
        }
    }
    panels.push(&values[start..]);
    panels
}

/// The widths of a group's columns, which grow if its heading needs the room.
fn widened<'s>(group: impl Iterator<Item = &'s TextColumn<'s>> + Clone, room: usize) -> Vec<usize> {
    let heading = group.clone().next().map_or(0, |text| text.group.width()).min(room);
    let mut widths = Vec::from_iter(group.map(|text| text.width));
    let count = widths.len();
    for extra in 0..heading.saturating_sub(span(&widths)) {
        widths[extra % count] += 1;
    }
    widths
}

fn span(widths: &[usize]) -> usize {
    widths.iter().sum::<usize>() + GAP * (widths.len() - 1)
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
