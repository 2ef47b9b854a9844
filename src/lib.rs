//! Runs experiments from TOML manifests and checks them against baselines and golden output.
//!
//! Work flows one way: `manifest` → `plan` → `execute` → `measure` → `judge` → `store` → `report`.
//! `run` leads cases through these stages on this machine, and `cluster` does so through Slurm.
//! A module uses only those before it in the order that `tests/cli/layers.rs` states.

mod cluster;
mod commands;
mod error;
mod execute;
mod grouping;
mod judge;
mod manifest;
mod measure;
mod options;
mod output;
mod parallel;
mod paths;
mod plain_text;
mod plan;
mod record;
mod report;
mod resume;
mod revision;
mod run;
mod store;

use std::process::ExitCode;

/// Does what the arguments of this process ask for, and gives its exit status.
///
/// It takes over the process's signal handlers and adopts orphaned descendants.
pub fn main() -> ExitCode {
    let exit = commands::Cli::of_process().into_command().run().unwrap_or_else(|error| {
        output::say_error(&error);
        error.exit()
    });
    ExitCode::from(exit as u8)
}
