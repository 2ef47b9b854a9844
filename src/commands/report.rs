//! `xrun report`.

use indexmap::IndexSet;

use super::deliver::deliver_all;
use super::live;
use super::stored_runs::StoredRuns;
use super::warnings::announce_lost_baselines;
use crate::error::{Error, Exit};
use crate::options::Destination;
use crate::output::say;
use crate::report::{Format, source};
use crate::store;

#[derive(clap::Args)]
pub struct Options {
    /// A run's name, its id or the start of that, its folder, `latest` or `previous`
    #[arg(default_value = "latest", value_name = "RUN")]
    names: Vec<String>,
    #[command(flatten)]
    runs: StoredRuns,
    #[command(flatten)]
    destination: Destination,
}

pub fn run(options: &Options) -> Result<Exit, Error> {
    let folders = options.names.iter().map(|name| options.runs.find(name));
    let folders = folders.collect::<Result<IndexSet<_>, _>>()?;
    let mut runs =
        folders.iter().map(|folder| store::load_run(folder)).collect::<Result<Vec<_>, _>>()?;
    for (folder, run) in
        folders.iter().zip(&mut runs).filter(|(folder, _)| store::is_running(folder))
    {
        say(format_args!("note: {} is still running", run.header.run));
        live::fill_in(run, folder);
    }
    // The other formats say this themselves.
    let is_table = options.destination.format() == Format::Table;
    for (folder, run) in folders.iter().zip(&runs).filter(|_| is_table) {
        if let Some(source) = source(&run.header, Some(folder)) {
            say(format_args!("run {} was made from {source}", run.header.run));
        }
        announce_lost_baselines(&run.header);
    }
    let reports = folders[0].ancestors().nth(2).unwrap_or(&folders[0]);
    options.destination.prepare()?;
    deliver_all(&Vec::from_iter(&runs), reports, &options.destination)?;
    Ok(Exit::Passed)
}
