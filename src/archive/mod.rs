//! The commands that work on stored runs.

mod compare;
mod deliver;
mod history;
mod prune;
mod shelf;

pub use deliver::{Destination, deliver};

use crate::session::{Error, Exit, say};
use crate::store;
use shelf::Shelf;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show a stored run, in any format
    Report(ReportOptions),
    /// Set two runs side by side; exits with 1 if the second has regressed
    Compare(compare::Options),
    /// List the stored runs, or one metric over them
    History(history::Options),
    /// Delete old runs
    Prune(prune::Options),
}

#[derive(clap::Args)]
pub struct ReportOptions {
    /// A run's id, the start of one, its folder, `latest` or `previous`
    #[arg(default_value = "latest")]
    run: String,
    #[command(flatten)]
    shelf: Shelf,
    #[command(flatten)]
    destination: Destination,
}

impl Command {
    pub fn run(self) -> Result<Exit, Error> {
        match self {
            Self::Report(options) => report(&options),
            Self::Compare(options) => compare::run(&options),
            Self::History(options) => history::run(&options),
            Self::Prune(options) => prune::run(&options),
        }
    }
}

fn report(options: &ReportOptions) -> Result<Exit, Error> {
    let folder = options.shelf.find(&options.run)?;
    let run = store::load_run(&folder)?;
    if store::is_running(&folder) {
        say(format_args!("note: {} is still running", run.header.run));
    }
    let reports = folder.ancestors().nth(2).unwrap_or(&folder);
    options.destination.prepare()?;
    deliver(&run, reports, &options.destination)?;
    Ok(Exit::Passed)
}
