//! `xrun-distributed`: CNTK's distributed tests, and a comparison of its three learners.

mod arguments;
mod classifier;
mod gan;
mod images;
mod protocol;
mod rank;
mod samples;
mod score;
mod speech;
mod stream;
mod training;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use xrun_data::prepare;
use xrun_models::ConvnetSize;
use xrun_mpi::World;

use arguments::{Command, Format};

fn main() -> ExitCode {
    let command = Command::from_command_line();
    xrun_cli::run_ranks(|world| run(world, &command))
}

fn run(world: &World, command: &Command) -> Result<()> {
    match command {
        Command::Gan(training) => gan::run(world, training),
        Command::FinalizeWithException(placement) => {
            protocol::finalize_with_exception(world, placement)
        }
        Command::SampleCount(placement) => protocol::sample_count(world, placement),
        Command::HtkLstmTruncated { training, network } => speech::run(world, training, network),
        Command::CifarBlockMomentum(training) => {
            let size =
                ConvnetSize { channels: vec![64, 64], convolutions: 2, dense: vec![256, 128] };
            images::run(world, "cifar_block_momentum", training, Format::Cifar, &size)
        }
        Command::Images { training, format, network } => {
            images::run(world, "images", training, *format, &network.size())
        }
        Command::Prepare { folder } if world.rank() == 0 => write_data(folder),
        Command::Prepare { .. } => Ok(()),
    }
}

fn write_data(folder: &Path) -> Result<()> {
    prepare::mnist(folder)?;
    prepare::cifar(folder)?;
    prepare::speech(folder)?;
    xrun_cli::say(format!("small IDX, CIFAR-10 and HTK sets are in {}", folder.display()))
}
