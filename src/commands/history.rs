//! `xrun history`.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use regex::Regex;

use super::deliver::{print_tables, stdout_screen, to_stdout};
use super::past_runs::{self, read_each};
use super::stored_runs::StoredRuns;
use crate::error::{Error, Exit};
use crate::report::{RunList, Source, TextFormat, Trend, render_tables};
use crate::{parallel, store};

#[derive(clap::Args)]
pub struct Options {
    /// Show this metric's values instead of the list of runs
    metric: Option<String>,
    /// Only cases whose name matches
    #[arg(short = 'k', value_name = "REGEX", requires = "metric")]
    cases: Option<Regex>,
    /// Only the last N runs
    #[arg(short = 'n', long, value_name = "N")]
    last: Option<NonZeroUsize>,
    #[command(flatten)]
    runs: StoredRuns,
    /// The format of the tables
    #[arg(long, value_enum, default_value_t)]
    format: TextFormat,
}

pub fn run(options: &Options) -> Result<Exit, Error> {
    let folders = options.runs.some_folders()?;
    let older = options.last.map_or(0, |last| folders.len().saturating_sub(last.get()));
    let folders = &folders[older..];
    if let Some(metric) = &options.metric {
        let screen = stdout_screen();
        let render = |trend: Trend| render_tables(&[trend.table()], options.format, screen);
        to_stdout(&parallel::map(trends(metric, options, folders)?, render).join("\n"))?;
    } else {
        let mut list = RunList::default();
        for (folder, header, outcome) in read_each(folders, past_runs::outcome) {
            list.add(&header, outcome, store::is_running(folder));
        }
        print_tables(&[list.table()], options.format)?;
    }
    Ok(Exit::Passed)
}

fn trends(metric: &str, options: &Options, folders: &[PathBuf]) -> Result<Vec<Trend>, Error> {
    let is_wanted =
        |it: &Source| options.cases.as_ref().is_none_or(|regex| regex.is_match(&it.case));
    let trends = past_runs::history(folders, &[metric], is_wanted).into_trends();
    if trends.is_empty() {
        let outcomes = folders.iter().filter_map(|folder| past_runs::outcome(folder).ok());
        let known = BTreeSet::from_iter(outcomes.flat_map(|outcome| outcome.metrics));
        let help = match known.contains(metric) {
            true => "check -k; cases that failed are left out".to_owned(),
            false => format!("the stored metrics are {}", Vec::from_iter(known).join(", ")),
        };
        return Err(Error::usage(format!("no stored case has a value of `{metric}`"), help));
    }
    Ok(trends)
}
