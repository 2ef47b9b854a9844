//! `xrun bisect`.

mod bench;
mod search;

use std::num::NonZeroUsize;

use super::against::{IN_A_JOB, repository_of};
use super::deliver::to_stdout;
use crate::error::{Error, Exit};
use crate::execute::{PipeList, end_killed_runs, signals};
use crate::options::RunOptions;
use crate::plan::Selection;
use crate::store;
use bench::Bench;
use search::{Answer, Compare, Finding, search};

#[derive(clap::Args)]
// `--on` is taken only to be refused with advice.
#[command(mut_arg("site", |on| on.hide(true)))]
pub struct Options {
    /// A revision that is fast and a later one that is slow; BAD defaults to HEAD
    #[arg(value_name = "GOOD..BAD", value_parser = ends)]
    range: (String, String),
    #[command(flatten)]
    selection: Selection,
    /// Cores to fill with cases [default: all]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The fewest pairs of each comparison, in place of run.repeat
    #[arg(long, value_name = "N")]
    repeat: Option<NonZeroUsize>,
    /// Show the output of the builds and cases as they run
    #[arg(short, long)]
    verbose: bool,
}

fn ends(range: &str) -> Result<(String, String), &'static str> {
    match range.split_once("..") {
        Some((good, bad)) if !good.is_empty() && !bad.starts_with('.') => {
            Ok((good.to_owned(), if bad.is_empty() { "HEAD" } else { bad }.to_owned()))
        }
        _ => Err("write two revisions with two dots between them, as in v1.2..HEAD"),
    }
}

pub fn run(Options { range, selection, jobs, repeat, verbose }: Options) -> Result<Exit, Error> {
    let manifests = selection.load()?;
    if selection.site.is_some() {
        return Err(Error::usage(
            "bisect measures on one machine, so it cannot use --on",
            IN_A_JOB,
        ));
    }
    let mut wanted = manifests.iter().filter(|it| selection.wants(it));
    let first = wanted.next().ok_or(Error::NoCases)?;
    let repository = repository_of(first, wanted)?;
    let (good, bad) = (repository.resolve(&range.0)?, repository.resolve(&range.1)?);
    let (good_name, bad_name) = range;
    let commits = repository.between(&good, &bad)?;
    if commits.is_empty() {
        let problem = format!("{bad_name} has no commit that {good_name} lacks");
        return Err(Error::usage(problem, "name the older, fast revision first"));
    }
    let is_cut = commits.iter().any(|commit| commit.parents.is_empty());
    if let Some(help) = repository.help_if_shallow().filter(|_| is_cut) {
        let problem = format!("the history from {good_name} to {bad_name} is not all here");
        return Err(Error::usage(problem, help));
    }
    signals::catch()?;
    let options = RunOptions { selection, jobs, repeat, verbose, ..RunOptions::default() };
    end_killed_runs(&store::runs_folder(&first.reports)?);
    let logs = store::scratch(&first.reports)?;
    let _pipes = PipeList::begin(logs.path());
    let mut bench = Bench::new(options, repository, &first.reports, logs.path());

    let why_none = match bench.compare_until_clear(&good.hash, &bad.hash)? {
        Finding::NotSlower => format!("{bad_name} is not slower than {good_name}"),
        Finding::Unmeasured => format!(
            "{bad_name} could not be compared with {good_name}\n  help: both ends must build and run; -v shows their output"
        ),
        Finding::Inconclusive { .. } => format!(
            "whether {bad_name} is slower than {good_name} is inconclusive\n  help: raise run.max_repeat, or use a quieter machine"
        ),
        Finding::Slower => match search(&mut bench, &good.hash, &commits)? {
            Answer::Confirmed(commit) => {
                to_stdout(&format!("first slow commit: {} {}\n", commit.hash, commit.subject))?;
                return Ok(Exit::Passed);
            }
            Answer::OneOf(commits) => format!(
                "the slow-down came with one of these, and only the last could be measured{}",
                String::from_iter(commits.iter().map(|commit| format!("\n  {commit}")))
            ),
            Answer::Unconfirmed(commit) => format!(
                "{bad_name} is slower than {good_name}, but no commit was shown to be slower than its parent\n  \
                 the search ended at {commit}\n  \
                 help: if the slow-down is gradual, lower the tolerance; if the machine is busy, raise run.max_repeat"
            ),
        },
    };
    to_stdout(&format!("no commit found: {why_none}\n"))?;
    Ok(Exit::Failed)
}
