//! The report as a page to commit: it says what ran, and on what.

use super::table::{Align, Column, Table, printable};
use super::{layout, summary};
use crate::record::RunRecord;

pub fn render(run: &RunRecord) -> String {
    let cases = &run.cases;
    let mut sections = Vec::from_iter(summary::failures(cases).map(|failure| code_block(&failure)));
    sections.extend(summary::notices(run).iter().map(|line| escape(line) + "\n"));
    sections.extend(layout::tables(cases).iter().map(table));
    sections.push(escape(&summary::closing_line(run)) + "\n");
    let fact = |(name, value): (&str, String)| format!("- {name}: {}\n", escape(&value));
    sections.push(summary::facts(&run.header).into_iter().map(fact).collect());
    sections.push(code_block(&(printable(&run.header.command) + "\n")));
    sections.join("\n")
}

pub fn table(table: &Table) -> String {
    let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    // Markdown has no heading that spans columns, so a group's stands over its first.
    let heading = |(index, column): (usize, &Column)| match table.has_groups() {
        true if index == 0 => format!("{}<br>{}", escape(&column.group), escape(&column.heading)),
        true => format!("<br>{}", escape(&column.heading)),
        false => escape(&column.heading),
    };
    let rule =
        |column: &Column| if column.align == Align::Right { "--:" } else { ":--" }.to_owned();

    let title = escape(&table.title);
    let mut text = if title.is_empty() { title } else { format!("## {title}\n\n") };
    text += &row(table.groups().flat_map(|group| group.iter().enumerate()).map(heading).collect());
    text += &row(table.columns.iter().map(rule).collect());
    text.extend(
        table
            .rows()
            .map(|cells| row(cells.map(|(_, cell)| cell.written(escape, ["**"; 2])).collect())),
    );
    text.extend(table.notes.iter().map(|note| format!("\n{}\n", escape(note))));
    text
}

pub(super) fn escape(text: &str) -> String {
    let characters = Vec::from_iter(printable(text).chars());
    let mut escaped = String::new();
    for (index, &character) in characters.iter().enumerate() {
        // An underscore inside a word has no meaning, and names are full of them.
        let is_word = |index: usize| characters.get(index).is_some_and(|c| c.is_alphanumeric());
        let is_emphasis =
            character == '_' && !(is_word(index.wrapping_sub(1)) && is_word(index + 1));
        if is_emphasis || r"\`*[]<>|&~$#".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// The fence is longer than any in the text.
pub(super) fn code_block(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{text}{fence}\n")
}
