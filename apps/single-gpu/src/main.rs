//! `xrun-single-gpu`: out-of-order backprop (Oh et al., EuroSys 2022) beside the ordinary kind, on
//! the paper's networks or on a model from PyTorch.

mod arguments;
mod benchmark;
mod feed;
mod model;
mod network;
mod step;
mod weights;

use std::process::ExitCode;

use arguments::{Arguments, Work};

fn main() -> ExitCode {
    let arguments = Arguments::from_command_line();
    xrun_cli::exit(match &arguments.work {
        Work::Network(network) => network::run(&arguments, *network),
        Work::Model(options) => model::run(&arguments, options),
    })
}
