//! The command line.

use std::num::NonZeroUsize;
use std::path::Path;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand};

use crate::archive::Destination;
use crate::plan::Selection;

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
    #[command(flatten)]
    pub destination: Destination,
}

fn machine_name(name: &str) -> Result<String, &'static str> {
    match name {
        "" => Err("a machine needs a name"),
        crate::store::PORTABLE => Err("that name is kept for the baselines of portable metrics"),
        _ => Ok(name.to_owned()),
    }
}

/// The subcommand that was meant by a first word which would be taken for a path, but is none.
fn misspelt_subcommand(word: &str) -> Option<String> {
    if word.contains(['-', '.', '/']) || Path::new(word).exists() {
        return None;
    }
    let cli = Cli::command();
    let names = cli.get_subcommands().filter(|it| !it.is_hide_set()).map(clap::Command::get_name);
    let likeness = |name: &str| strsim::jaro_winkler(word, name);
    let nearest = names.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(nearest) > 0.8 && cli.find_subcommand(word).is_none()).then(|| nearest.to_owned())
}

impl Cli {
    /// The arguments of this process. Exits if they are wrong.
    pub fn of_process() -> Self {
        let first = std::env::args_os().nth(1).unwrap_or_default();
        let word = first.to_string_lossy();
        if let Some(meant) = misspelt_subcommand(&word) {
            let message = format!(
                "`{word}` is neither a command nor a path\n  help: did you mean `xrun {meant}`?\n"
            );
            clap::Error::raw(ErrorKind::InvalidSubcommand, message).exit();
        }
        Self::parse()
    }

    pub fn into_command(self) -> Command {
        self.command.unwrap_or(Command::Run(self.run))
    }
}
