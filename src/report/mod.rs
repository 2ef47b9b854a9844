//! From the records of a run to text. It reads nothing else, so any stored run can be reported.

mod digits;
mod layout;
mod markdown;
mod pivot;
mod summary;
mod table;
mod terminal;

use crate::store::RunRecord;

pub use summary::fallback_notices;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Markdown,
}

pub fn render(run: &RunRecord, format: Format) -> String {
    match format {
        Format::Table => terminal::render(run),
        Format::Json => serde_json::to_string_pretty(run).expect("all keys are text") + "\n",
        Format::Markdown => markdown::render(run),
    }
}
