//! Training and inference with whole models.

use anyhow::Result;
use xrun_mpi::World;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(command: &Command, _: &World) -> Result<()> {
    match *command {}
}
