//! The report as a page to commit: it says what ran, and on what.

use super::table::{Align, Column, Table, printable};
use super::{layout, summary};
use crate::execute::Hardware;
use crate::store::RunRecord;

pub fn render(run: &RunRecord) -> String {
    let cases = &run.cases;
    let fallbacks =
        summary::fallback_notices(cases.iter().map(|case| (&case.fallback, &case.profile)));
    let mut sections = Vec::from_iter(summary::failures(cases).map(|failure| code_block(&failure)));
    sections.extend(fallbacks.iter().chain(&summary::skips(cases)).map(|line| escape(line) + "\n"));
    sections.extend(layout::tables(cases).iter().map(table));
    sections.push(escape(&summary::closing_line(cases)) + "\n");
    sections.push(hardware(&run.header.machine));
    sections.push(code_block(&(printable(&run.header.command) + "\n")));
    sections.join("\n")
}

fn hardware(machine: &Hardware) -> String {
    let gpus = machine.gpus.chunk_by(|a, b| a == b).map(|cards| match cards.len() {
        1 => cards[0].clone(),
        count => format!("{count} × {}", cards[0]),
    });
    let gpus =
        if machine.gpus.is_empty() { "none".to_owned() } else { Vec::from_iter(gpus).join(", ") };
    let facts =
        [("GPU", Some(&gpus)), ("Driver", machine.driver.as_ref()), ("CPU", Some(&machine.cpu))];
    facts
        .iter()
        .filter_map(|(name, value)| Some(format!("- {name}: {}\n", escape((*value)?))))
        .collect()
}

fn table(table: &Table) -> String {
    let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let heading = |column: &Column| match column.group.as_str() {
        "" => escape(&column.heading),
        group => format!("{}<br>{}", escape(group), escape(&column.heading)),
    };
    let rule =
        |column: &Column| if column.align == Align::Right { "--:" } else { ":--" }.to_owned();

    let mut text = if table.title.is_empty() {
        String::new()
    } else {
        format!("## {}\n\n", escape(&table.title))
    };
    text += &row(table.columns.iter().map(heading).collect());
    text += &row(table.columns.iter().map(rule).collect());
    text.extend(table.rows().map(|cells| row(cells.map(escape).collect())));
    text
}

fn escape(text: &str) -> String {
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
fn code_block(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{text}{fence}\n")
}
