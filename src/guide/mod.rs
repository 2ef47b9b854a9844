//! The commands that help a newcomer set up.

use crate::session::{Error, Exit};

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> Result<Exit, Error> {
        match self {}
    }
}
