//! `xrun report`.

use super::deliver::deliver;
use super::stored_runs::StoredRuns;
use crate::error::{Error, Exit};
use crate::options::Destination;
use crate::output::say;
use crate::store;

#[derive(clap::Args)]
pub struct Options {
    /// A run's id, the start of one, its folder, `latest` or `previous`
    #[arg(default_value = "latest")]
    run: String,
    #[command(flatten)]
    runs: StoredRuns,
    #[command(flatten)]
    destination: Destination,
}

pub fn run(options: &Options) -> Result<Exit, Error> {
    let folder = options.runs.find(&options.run)?;
    let run = store::load_run(&folder)?;
    if store::is_running(&folder) {
        say(format_args!("note: {} is still running", run.header.run));
    }
    let reports = folder.ancestors().nth(2).unwrap_or(&folder);
    options.destination.prepare()?;
    deliver(&run, reports, &options.destination)?;
    Ok(Exit::Passed)
}
