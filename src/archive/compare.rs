//! `xrun compare`.

use super::deliver::print_tables;
use super::shelf::Shelf;
use crate::report::{Comparison, TextFormat};
use crate::session::{Error, Exit, say};
use crate::store;

#[derive(clap::Args)]
pub struct Options {
    /// The run to take as the baseline: an id, the start of one, a folder, `latest` or `previous`
    a: String,
    /// The run to judge
    b: String,
    #[command(flatten)]
    shelf: Shelf,
    /// The format of the tables
    #[arg(long, value_enum, default_value_t)]
    format: TextFormat,
}

pub fn run(options: &Options) -> Result<Exit, Error> {
    let a = store::load_run(&options.shelf.find(&options.a)?)?;
    let b = store::load_run(&options.shelf.find(&options.b)?)?;
    let comparison = Comparison::of(&a, &b);
    print_tables(&comparison.tables, options.format)?;
    Ok(if comparison.compared == 0 {
        say("error: no case has results in both runs");
        Exit::NothingRan
    } else if comparison.regressed > 0 {
        Exit::Failed
    } else {
        Exit::Passed
    })
}
