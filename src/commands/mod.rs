//! The command line, and a file for each subcommand.

mod against;
mod bisect;
mod compare;
mod deliver;
mod doctor;
mod forecast;
mod history;
mod init;
mod job;
mod list;
mod live;
mod past_runs;
mod plot_files;
mod presets;
mod prune;
mod report;
mod run;
mod stored_runs;
mod warnings;

use std::ffi::OsString;
use std::path::Path;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::error::{Error, Exit};
use crate::execute::{FORWARD_RANK, forward_rank};
use crate::options::RunOptions;
use crate::output::print;

const EXIT_STATUS: &str = "Exit status: 0 passed; 1 a case failed, regressed or timed out; \
    2 bad manifest or usage; 3 no case ran; 4 a comparison was inconclusive; 130 interrupted.";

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
    List(list::Options),
    /// What a job of --on runs on its node
    #[command(hide = true)]
    Job(job::Options),
    /// What a launcher runs for each rank
    #[command(hide = true, name = FORWARD_RANK)]
    ForwardRank {
        /// The variables, between commas, that may hold the rank's number
        variables: String,
        /// The rank's command
        #[arg(last = true, required = true)]
        words: Vec<OsString>,
    },
    /// Show stored runs, in any format
    Report(report::Options),
    /// Set two runs side by side; exits with 1 if the second has regressed
    Compare(compare::Options),
    /// Find the commit that made a manifest slower; exits with 1 if it finds none
    Bisect(bisect::Options),
    /// List the stored runs, or one metric over them
    History(history::Options),
    /// Delete old runs, and the checkouts of other revisions
    Prune(prune::Options),
    /// Run a command once, and write a manifest with the metrics found in its output
    Init(init::Options),
    /// List the presets, which read well-known benchmark tools: extends = "xrun:NAME"
    Presets {
        /// Print this one
        name: Option<String>,
    },
    /// Say what this machine can run, and what to install for the rest
    Doctor(doctor::Options),
    /// Print the JSON Schema of manifests, for editors
    Schema,
    /// Print a script that completes xrun's options in a shell
    Completions {
        /// The shell that will read it
        shell: Shell,
    },
}

impl Command {
    pub fn run(self) -> Result<Exit, Error> {
        let show = |text: &str| Ok(print(text).map(|()| Exit::Passed)?);
        if matches!(self, Self::Run(RunOptions { against: Some(_), .. }) | Self::Bisect(_)) {
            // SAFETY: xrun has started no thread yet.
            unsafe { crate::revision::forget_location() };
        }
        match self {
            Self::Run(options) => run::run(&options),
            Self::List(options) => list::run(options),
            Self::Job(options) => job::run(&options),
            Self::ForwardRank { variables, words } => forward_rank(&variables, &words),
            Self::Report(options) => report::run(&options),
            Self::Compare(options) => compare::run(&options),
            Self::Bisect(options) => bisect::run(options),
            Self::History(options) => history::run(&options),
            Self::Prune(options) => prune::run(&options),
            Self::Init(options) => init::run(&options),
            Self::Presets { name } => presets::run(name.as_deref()),
            Self::Doctor(options) => doctor::run(&options),
            Self::Schema => show(&crate::manifest::schema()),
            Self::Completions { shell } => {
                // Straight to stdout, the generator would panic on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "xrun", &mut script);
                show(&String::from_utf8_lossy(&script))
            }
        }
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
