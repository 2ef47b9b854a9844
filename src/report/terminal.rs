//! The report as plain text in columns.

use unicode_width::UnicodeWidthStr;

use super::table::{Align, Table, printable};
use super::{layout, summary};
use crate::store::RunRecord;

const GAP: &str = "  ";

pub fn render(run: &RunRecord) -> String {
    let mut sections = Vec::from_iter(summary::failures(&run.cases));
    sections.push(summary::skips(&run.cases).into_iter().map(|line| line + "\n").collect());
    sections.extend(layout::tables(&run.cases).iter().map(table));
    sections.push(summary::closing_line(&run.cases) + "\n");
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

fn table(table: &Table) -> String {
    let text = |cell: &str| printable(cell).replace('\t', " ");
    let mut rows = vec![Vec::from_iter(table.columns.iter().map(|column| text(&column.heading)))];
    rows.extend(table.rows().map(|row| row.map(text).collect()));
    let mut widths = Vec::from_iter(
        (0..table.columns.len())
            .map(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0)),
    );

    // A group's heading stands over its columns, which widen if it needs the room.
    let (mut groups, mut rules, mut first) = (Vec::new(), Vec::new(), 0);
    for columns in table.columns.chunk_by(|a, b| !a.group.is_empty() && a.group == b.group) {
        let heading = text(&columns[0].group);
        let widths = &mut widths[first..first + columns.len()];
        let span = |widths: &[usize]| widths.iter().sum::<usize>() + GAP.len() * (widths.len() - 1);
        for extra in 0..heading.width().saturating_sub(span(widths)) {
            widths[extra % widths.len()] += 1;
        }
        groups.push(pad(&heading, span(widths), Align::Right));
        rules.push("─".repeat(span(widths)));
        first += columns.len();
    }

    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).zip(&table.columns);
        Vec::from_iter(cells.map(|((cell, width), column)| pad(cell, *width, column.align)))
            .join(GAP)
    };
    let mut lines = vec![text(&table.title), groups.join(GAP), line(&rows[0]), rules.join(GAP)];
    lines.extend(rows[1..].iter().map(line));
    lines
        .iter()
        .map(|line| line.trim_end())
        .filter(|line| !line.is_empty())
        .flat_map(|line| [line, "\n"])
        .collect()
}

fn pad(text: &str, width: usize, align: Align) -> String {
    let padding = " ".repeat(width - text.width());
    match align {
        Align::Left => format!("{text}{padding}"),
        Align::Right => format!("{padding}{text}"),
    }
}
