//! Runs experiments from TOML manifests and checks them against baselines and golden output.
//!
//! Work flows one way, and each stage uses only the types of those before it:
//! `manifest` → `plan` → `execute` → `check` → `store` → `report`. `session` drives them.

mod archive;
mod check;
mod cli;
mod execute;
mod guide;
mod manifest;
mod paths;
mod plain_text;
mod plan;
mod report;
mod session;
mod store;

use std::process::ExitCode;

/// Does what the arguments of this process ask for, and gives its exit status.
///
/// It takes over the process's signal handlers and adopts orphaned descendants.
pub fn main() -> ExitCode {
    let outcome = match cli::Cli::of_process().into_command() {
        cli::Command::Run(options) => session::run(&options),
        cli::Command::List(selection) => session::list(&selection),
        cli::Command::Job(options) => session::work(&options),
        cli::Command::Archive(command) => command.run(),
        cli::Command::Guide(command) => command.run(),
    };
    let exit = outcome.unwrap_or_else(|error| {
        session::say(format_args!("error: {error}"));
        error.exit()
    });
    ExitCode::from(exit as u8)
}
