//! Training and inference with whole models.

mod arguments;
mod benchmark;
mod feed;
mod infer;
mod losses;
mod saved;
mod set;
mod train;
mod workloads;

use anyhow::Result;
use xrun_engine::Error;
use xrun_mpi::World;

use arguments::{Inference, Training};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Train a model, with the ranks sharing each step's samples
    Train(Training),
    /// Run a model forward, on each rank by itself
    Infer(Inference),
}

pub fn run(command: &Command, world: &World) -> Result<()> {
    let outcome = match command {
        Command::Train(arguments) => train::run(arguments, world),
        Command::Infer(arguments) => infer::run(arguments, world),
    };
    outcome.map_err(|error| match is_out_of_memory(&error) {
        true => anyhow::anyhow!("{error:#}; try a smaller --batch, or fewer samples in the set"),
        false => error,
    })
}

fn is_out_of_memory(error: &anyhow::Error) -> bool {
    let engine = match error.downcast_ref() {
        Some(xrun_train::LearnerError::Engine(error)) => Some(error),
        _ => error.downcast_ref(),
    };
    matches!(engine, Some(Error::Device(error)) if error.is_out_of_memory())
}
