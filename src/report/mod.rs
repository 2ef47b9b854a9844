//! From the records of runs to text. It reads nothing else, so any stored run can be reported.

mod comparison;
mod csv;
mod digest;
mod digits;
mod entry;
mod grid;
mod history;
mod html;
mod junit;
mod latex;
mod layout;
mod markdown;
mod paired;
mod pivot;
mod pool;
mod pull_request;
mod reference;
mod search;
mod series;
mod summary;
mod table;
mod terminal;
mod tidy;

use crate::record::RunRecord;

pub use comparison::Comparison;
pub use digest::{Outcome, Reading, Source, sections};
pub use history::{History, RunList, Trend};
pub use html::PlotFiles;
pub use summary::{fallback_notices, source};
pub use table::Table;
pub use terminal::Screen;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Markdown,
    Csv,
    Tidy,
    Junit,
    Latex,
    Html,
    Svg,
}

impl Format {
    /// The format that a file with this extension is expected to have.
    pub fn of_extension(extension: &str) -> Option<Self> {
        Some(match extension {
            "json" => Self::Json,
            "md" => Self::Markdown,
            "csv" => Self::Csv,
            "xml" => Self::Junit,
            "tex" => Self::Latex,
            "html" => Self::Html,
            "svg" => Self::Svg,
            _ => return None,
        })
    }
}

/// The formats of what is made from several runs.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum TextFormat {
    #[default]
    Table,
    Markdown,
}

/// Only the table heeds `screen`, and only the page shows `history`. SVG is not one text: see
/// `plot_files`.
pub fn render(runs: &[&RunRecord], format: Format, screen: Screen, history: &History) -> String {
    let run = || pool::pooled(runs);
    match format {
        Format::Table | Format::Svg => screen.report(&run()),
        Format::Json => json(runs),
        Format::Markdown => {
            let run = run();
            pull_request::render(&run).unwrap_or_else(|| markdown::render(&run))
        }
        Format::Csv => csv::render(runs),
        Format::Tidy => tidy::render(runs),
        Format::Junit => junit::render(&run()),
        Format::Latex => latex::render(&run()),
        Format::Html => html::render(&run(), history),
    }
}

pub fn plot_files(runs: &[&RunRecord]) -> PlotFiles {
    html::plot_files(&pool::pooled(runs).cases)
}

fn json(runs: &[&RunRecord]) -> String {
    let text = match runs {
        [run] => serde_json::to_string_pretty(run),
        _ => serde_json::to_string_pretty(runs),
    };
    text.expect("all keys are text") + "\n"
}

pub fn render_tables(tables: &[Table], format: TextFormat, screen: Screen) -> String {
    let render = |table| match format {
        TextFormat::Table => screen.table(table),
        TextFormat::Markdown => markdown::table(table),
    };
    Vec::from_iter(tables.iter().map(render)).join("\n")
}
