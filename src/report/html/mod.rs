//! The report as one page, which needs no other file, and its plots as files of their own.

mod axis;
mod bars;
mod charts;
mod figure;
mod files;
mod lines;
mod plots;
mod power;
mod results;
mod search;
mod table;
mod trends;

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexSet;
use sha2::{Digest, Sha256};

pub use self::files::{PlotFiles, plot_files};
use super::history::History;
use super::layout::{self, Sheet};
use super::table::{Cell, Column, Table, markup};
use super::{paired, summary};
use crate::grouping::grouped;
use crate::record::{CaseRecord, RunRecord, Status};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("tables.js");
/// Failures past this many start folded.
const OPEN_FAILURES: usize = 5;

pub fn render(run: &RunRecord, history: &History) -> String {
    let sheets = layout::sheets(&run.cases);
    let name = markup(&run.header.run);
    // No script but ours may run.
    let hash = BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
    let figure_style = figure::STYLE;
    let mut page = format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" \
         content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{hash}'\">\n\
         <title>xrun {name}</title>\n<style>\n{figure_style}{STYLE}</style>\n</head>\n<body>\n"
    );
    page += &header(run);
    page += &section("Failures", &failures(&run.cases));
    let ratios = paired::table(paired::rows(&run.cases));
    page.extend(ratios.map(|ratios| section("Comparisons", &side_by_side(&ratios, ""))));
    let plots = plots::figures(&run.cases).into_iter().map(|(_, figure)| figure);
    page += &section("Plots", &charts::gallery(plots));
    page.extend(sheets.iter().map(|sheet| results(sheet, &run.cases)));
    page += &section("Other curves", &other_curves(&sheets, &run.cases));
    page.extend(run.cases.iter().filter_map(points_tried));
    page += &section("Power", &power::render(&run.cases));
    page += &section("History", &trends::render(run, history));
    page += &section("What ran", &commands(run));
    page + &format!("<script>{SCRIPT}</script>\n</body>\n</html>\n")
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
        () if run.has_failed() => "bad",
        () if cases.iter().all(|case| case.verdict.status == Status::Passed) => "good",
        () => "",
    };
    let fact = |(name, value): (&str, String)| {
        format!("<div><dt>{name}</dt><dd>{}</dd></div>", markup(&value))
    };
    format!(
        "<header>\n<h1>Run {} <span class=\"verdict {verdict}\">{}</span></h1>\n<dl>{}</dl>\n{}</header>\n",
        markup(&run.header.run),
        markup(&summary::closing_line(run)),
        String::from_iter(summary::facts(&run.header).into_iter().map(fact)),
        String::from_iter(summary::notices(run).iter().map(|line| note(line))),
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
    cases
        .iter()
        .filter(|case| case.verdict.status.needs_attention())
        .enumerate()
        .map(failure)
        .collect()
}

fn results(sheet: &Sheet, all: &[CaseRecord]) -> String {
    let Some(results) = sheet.table() else { return String::new() };
    let title = match (&sheet.title, sheet.metrics.join(", ")) {
        (Some(_), _) => results.title.clone(),
        (None, metrics) if metrics.is_empty() => "Cases".to_owned(),
        (None, metrics) if sheet.groups.is_empty() => metrics,
        (None, metrics) => format!("{metrics} by {}", sheet.groups.join(", ")),
    };
    // With those that gave no point, so that a chart can name them.
    let origins = HashSet::<_>::from_iter(sheet.entries.iter().map(|entry| origin(entry.case)));
    let cases = Vec::from_iter(all.iter().filter(|case| origins.contains(&origin(case))));
    let figures = sheet.metrics.iter().flat_map(|metric| charts::figures(&cases, metric));
    section(&title, &side_by_side(&results, &charts::gallery(figures)))
}

/// The cases of one origin have the same table.
fn origin(case: &CaseRecord) -> (&str, Option<&str>) {
    (&case.planned.manifest, case.planned.profile.as_deref())
}

/// The metrics that have `by`.
fn curves<'a>(cases: &[&'a CaseRecord]) -> IndexSet<&'a str> {
    let metrics = cases.iter().flat_map(|case| case.verdict.metrics.values());
    metrics.filter_map(|metric| Some(metric.point.as_ref()?.metric.as_str())).collect()
}

/// Charts of those that are in no table.
fn other_curves(sheets: &[Sheet], cases: &[CaseRecord]) -> String {
    let mut tabled = HashSet::new();
    for sheet in sheets {
        for entry in &sheet.entries {
            tabled.extend(sheet.metrics.iter().map(|metric| (origin(entry.case), *metric)));
        }
    }
    let mut figures = Vec::new();
    for (origin, cases) in grouped(cases.iter().map(|case| (origin(case), case))) {
        let missed = curves(&cases).into_iter().filter(|it| !tabled.contains(&(origin, *it)));
        figures.extend(missed.flat_map(|metric| charts::figures(&cases, metric)));
    }
    charts::gallery(figures.into_iter())
}

fn points_tried(case: &CaseRecord) -> Option<String> {
    let points = super::search::table(case)?;
    Some(section(&points.title, &side_by_side(&points, &search::charts(case))))
}

fn side_by_side(results: &Table, charts: &str) -> String {
    format!("<div class=\"results\"><div>{}</div>\n{charts}</div>\n", table::render(results))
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
        table::render(&Table::new(String::new(), columns, Vec::new()))
    )
}
