//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::plan::Selection;
use crate::report::Format;

const EXIT_STATUS: &str = "Exit status: 0 passed; 1 a case failed, regressed or timed out; \
    2 bad manifest or usage; 3 no case ran; 130 interrupted.";

#[derive(Parser)]
#[command(version, about, after_help = EXIT_STATUS)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(arg_required_else_help = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: RunOptions,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run manifests (the default)
    Run(RunOptions),
    /// Check manifests and print every case with its command; runs and builds nothing
    List(Selection),
    /// What a job of --on runs on its node
    #[command(hide = true)]
    Job(crate::session::NodeOptions),
    #[command(flatten)]
    Archive(crate::archive::Command),
    #[command(flatten)]
    Guide(crate::guide::Command),
}

#[derive(Args)]
pub struct RunOptions {
    #[command(flatten)]
    pub selection: Selection,
    /// Cores to fill with cases [default: all]; with --on, jobs to keep in the queue
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Measured runs of each case, in place of run.repeat
    #[arg(long, value_name = "N")]
    pub repeat: Option<NonZeroUsize>,
    /// Start no more cases after one has failed
    #[arg(long)]
    pub fail_fast: bool,
    /// Keep the results of the last run, and run only what is unfinished, failed or changed
    #[arg(long)]
    pub resume: bool,
    /// Show the output of the cases as they run
    #[arg(short, long)]
    pub verbose: bool,
    /// Take apps from beside xrun or from PATH, without building them
    #[arg(long)]
    pub no_build: bool,
    /// Fail on a skip, a fallback profile, "no baseline" or "not compared"
    #[arg(long)]
    pub strict: bool,
    /// Write golden files and baselines from the cases whose other checks pass
    #[arg(long)]
    pub bless: bool,
    /// The name that baselines are kept under [default: the GPU and CPU model]
    #[arg(long, value_name = "NAME", value_parser = machine_name)]
    pub machine: Option<String>,
    /// The format of the report
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Write the report to this file instead of stdout
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

fn machine_name(name: &str) -> Result<String, &'static str> {
    match name {
        "" => Err("a machine needs a name"),
        crate::store::PORTABLE => Err("that name is kept for the baselines of portable metrics"),
        _ => Ok(name.to_owned()),
    }
}

impl Cli {
    pub fn into_command(self) -> Command {
        self.command.unwrap_or(Command::Run(self.run))
    }
}
