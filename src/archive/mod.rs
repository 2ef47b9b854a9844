//! The commands that work on stored runs.

mod deliver;

pub use deliver::deliver;

use crate::session::{Error, Exit};

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> Result<Exit, Error> {
        match self {}
    }
}
