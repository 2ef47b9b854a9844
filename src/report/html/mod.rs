//! The report as one page, which needs no script and no other file.

mod axis;
mod bars;
mod charts;
mod lines;
mod power;
mod search;
mod trends;

use super::history::History;
use super::layout::{self, Sheet};
use super::summary;
use super::table::{Align, Cell, Column, Table, Tone, markup};
use crate::record::{CaseRecord, RunRecord, Status};

const STYLE: &str = include_str!("page.css");
/// Failures past this many start folded.
const OPEN_FAILURES: usize = 5;

pub fn render(run: &RunRecord, history: &History) -> String {
    let sheets = layout::sheets(&run.cases);
    let name = markup(&run.header.run);
    let mut page = format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" \
         content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>xrun {name}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n"
    );
    page += &header(run);
    page += &section("Failures", &failures(&run.cases));
    page.extend(sheets.iter().map(results));
    page.extend(run.cases.iter().filter_map(points_tried));
    page += &section("Power", &power::render(&run.cases));
    page += &section("History", &trends::render(run, history));
    page += &section("What ran", &commands(run));
    page + "</body>\n</html>\n"
}

/// Nothing, if it has no content.
fn section(title: &str, content: &str) -> String {
    if content.is_empty() {
        return String::new();
    }
    format!("<section>\n<h2>{}</h2>\n{content}</section>\n", markup(title))
}

fn note(text: &str) -> String {
    format!("<p class=\"note\">{}</p>\n", markup(text))
}

fn header(run: &RunRecord) -> String {
    let cases = &run.cases;
    let verdict = match () {
        () if cases.iter().any(|case| case.verdict.status.is_failure()) => "bad",
        () if cases.iter().all(|case| case.verdict.status == Status::Passed) => "good",
        () => "",
    };
    let fact = |(name, value): (&str, String)| {
        format!("<div><dt>{name}</dt><dd>{}</dd></div>", markup(&value))
    };
    format!(
        "<header>\n<h1>Run {} <span class=\"verdict {verdict}\">{}</span></h1>\n<dl>{}</dl>\n{}</header>\n",
        markup(&run.header.run),
        markup(&summary::closing_line(cases)),
        String::from_iter(summary::facts(&run.header).into_iter().map(fact)),
        String::from_iter(summary::notices(cases).iter().map(|line| note(line))),
    )
}

fn failures(cases: &[CaseRecord]) -> String {
    let line = |line: &String| match line.get(..6) {
        Some("    - ") => format!("<del>{}</del>\n", markup(line)),
        Some("    + ") => format!("<ins>{}</ins>\n", markup(line)),
        _ => markup(line) + "\n",
    };
    let failure = |(index, case): (usize, &CaseRecord)| {
        format!(
            "<details class=\"failure\"{}><summary><b class=\"bad\">{}</b> {}</summary>\
             <pre>{}</pre></details>\n",
            if index < OPEN_FAILURES { " open" } else { "" },
            case.verdict.status,
            markup(&case.planned.name),
            String::from_iter(summary::details(case).iter().map(line)),
        )
    };
    cases.iter().filter(|case| case.verdict.status.is_failure()).enumerate().map(failure).collect()
}

fn results(sheet: &Sheet) -> String {
    let Some(results) = sheet.table() else { return String::new() };
    let title = match (&sheet.title, sheet.metrics.join(", ")) {
        (Some(_), _) => results.title.clone(),
        (None, metrics) if metrics.is_empty() => "Cases".to_owned(),
        (None, metrics) if sheet.groups.is_empty() => metrics,
        (None, metrics) => format!("{metrics} by {}", sheet.groups.join(", ")),
    };
    section(&title, &side_by_side(&results, &charts::render(sheet)))
}

fn points_tried(case: &CaseRecord) -> Option<String> {
    let points = super::search::table(case)?;
    Some(section(&points.title, &side_by_side(&points, &search::charts(case))))
}

fn side_by_side(results: &Table, charts: &str) -> String {
    format!("<div class=\"results\"><div>{}</div>\n{charts}</div>\n", table(results))
}

fn table(table: &Table) -> String {
    let side = |column: &Column| if column.align == Align::Right { "number" } else { "text" };
    let mut html = "<div class=\"scroll\"><table>\n<thead>".to_owned();
    if table.has_groups() {
        let heading = |group: &[Column]| match markup(&group[0].group) {
            name if name.is_empty() => "<td></td>".to_owned(),
            name => {
                format!("<th class=\"group\" colspan=\"{}\"><div>{name}</div></th>", group.len())
            }
        };
        html += &format!("<tr>{}</tr>", String::from_iter(table.groups().map(heading)));
    }
    let heading =
        |column| format!("<th class=\"{}\">{}</th>", side(column), markup(&column.heading));
    html += &format!("<tr>{}</tr></thead>\n", String::from_iter(table.columns.iter().map(heading)));
    for cells in table.rows() {
        let cells =
            cells.map(|(column, it)| format!("<td class=\"{}\">{}</td>", side(column), cell(&it)));
        html += &format!("<tr>{}</tr>\n", String::from_iter(cells));
    }
    html + "</table></div>\n" + &String::from_iter(table.notes.iter().map(|text| note(text)))
}

fn cell(cell: &Cell) -> String {
    let text = match cell.tone {
        Tone::Plain if cell.is_best => format!("<b>{}</b>", markup(&cell.text)),
        Tone::Plain => markup(&cell.text),
        Tone::Good => format!("<b class=\"good\">{}</b>", markup(&cell.text)),
        Tone::Bad => format!("<b class=\"bad\">{}</b>", markup(&cell.text)),
    };
    let spread = markup(&cell.spread);
    if spread.is_empty() { text } else { format!("{text} <small>{spread}</small>") }
}

fn commands(run: &RunRecord) -> String {
    let column = |heading, text: fn(&CaseRecord) -> Option<String>| {
        Column::words(heading, run.cases.iter().map(|case| text(case).map(Cell::from)))
    };
    let columns = vec![
        column("case", |case| Some(case.planned.name.clone())),
        column("status", |case| Some(case.verdict.status.to_string())),
        column("kept from", |case| case.measured.kept_from.clone()),
        column("setup", |case| case.planned.setup.clone()),
        column("prepare", |case| case.measured.prepare.clone()),
        column("command", |case| case.measured.command.clone()),
        column("program's SHA-256", |case| Some(case.measured.program.as_ref()?.sha256.clone())),
    ];
    format!(
        "<pre>{}</pre>\n<details class=\"commands\"><summary>Each case's command</summary>\n{}</details>\n",
        markup(&run.header.command),
        table(&Table::new(String::new(), columns, Vec::new()))
    )
}
