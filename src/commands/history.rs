//! `xrun history`.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use regex::Regex;

use super::deliver::print_tables;
use super::stored_runs::{StoredRuns, load_or_warn};
use crate::error::{Error, Exit};
use crate::record::RunRecord;
use crate::report::{History, RunList, TextFormat};
use crate::store;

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
    let runs = folders[older..].iter().filter_map(|folder| Some((folder, load_or_warn(folder)?)));
    let tables = match &options.metric {
        Some(metric) => over_time(metric, options, runs.map(|(_, run)| run))?,
        None => {
            let mut list = RunList::default();
            runs.for_each(|(folder, run)| list.add(&run, store::is_running(folder)));
            vec![list.table()]
        }
    };
    print_tables(&tables, options.format)?;
    Ok(Exit::Passed)
}

fn over_time(
    metric: &str,
    options: &Options,
    runs: impl Iterator<Item = RunRecord>,
) -> Result<Vec<crate::report::Table>, Error> {
    let is_wanted = |name: &str| options.cases.as_ref().is_none_or(|regex| regex.is_match(name));
    let (mut history, mut known) = (History::default(), BTreeSet::new());
    for run in runs {
        history.add_metric(&run, metric, is_wanted);
        let metrics = run.cases.into_iter().flat_map(|case| case.verdict.metrics);
        known.extend(metrics.map(|(name, it)| it.point.map_or(name, |point| point.metric)));
    }
    let tables = history.tables();
    if tables.is_empty() {
        let help = match known.contains(metric) {
            true => "check -k; cases that failed are left out".to_owned(),
            false => format!("the stored metrics are {}", Vec::from_iter(known).join(", ")),
        };
        return Err(Error::usage(format!("no stored case has a value of `{metric}`"), help));
    }
    Ok(tables)
}
