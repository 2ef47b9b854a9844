//! `xrun-accelerators`: what a device does, from single kernels to whole models.

mod kernels;
mod models;

use std::process::ExitCode;

use clap::Parser;

/// Measures a GPU, or the CPU. Under mpiexec or srun, each rank takes a device.
#[derive(Parser)]
#[command(version)]
enum Command {
    #[command(flatten)]
    Kernel(kernels::Command),
    #[command(flatten)]
    Model(models::Command),
}

fn main() -> ExitCode {
    let command = Command::parse();
    xrun_cli::run_ranks(|world| match &command {
        Command::Kernel(command) => kernels::run(command, world),
        Command::Model(command) => models::run(command, world),
    })
}
