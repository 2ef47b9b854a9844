//! `xrun compare`.

use super::deliver::print_tables;
use super::stored_runs::StoredRuns;
use crate::error::{Error, Exit};
use crate::grouping::abridged;
use crate::output::say_error;
use crate::report::{Comparison, TextFormat};
use crate::store;

#[derive(clap::Args)]
pub struct Options {
    /// The run to take as the baseline: its name, its id or the start of that, its folder, `latest` or `previous`
    a: String,
    /// The run to judge
    b: String,
    #[command(flatten)]
    runs: StoredRuns,
    /// Also fail if a case or a performance value of either run got no verdict
    #[arg(long)]
    strict: bool,
    /// The format of the tables
    #[arg(long, value_enum, default_value_t)]
    format: TextFormat,
}

pub fn run(options: &Options) -> Result<Exit, Error> {
    let a = store::load_run(&options.runs.find(&options.a)?)?;
    let b = store::load_run(&options.runs.find(&options.b)?)?;
    let comparison = Comparison::of(&a, &b);
    print_tables(&comparison.tables, options.format)?;
    Ok(if options.strict && !comparison.gaps.is_empty() {
        say_error(format_args!(
            "not compared: {} (--strict)",
            abridged(comparison.gaps.into_iter())
        ));
        Exit::Failed
    } else if comparison.compared == 0 {
        say_error("no case has results in both runs");
        Exit::NothingRan
    } else if comparison.regressed > 0 {
        Exit::Failed
    } else {
        Exit::Passed
    })
}
