//! The commands that help a newcomer set up.

mod cuda;
mod doctor;
mod init;
mod readiness;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::Cli;
use crate::session::{Error, Exit, print};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a command once, and write a manifest with the metrics found in its output
    Init(init::Options),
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
        match self {
            Self::Init(options) => return init::run(&options),
            Self::Doctor(options) => return doctor::run(&options),
            Self::Schema => print(include_str!("schema.json"))?,
            Self::Completions { shell } => {
                // Straight to stdout, the generator would panic on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "xrun", &mut script);
                print(&String::from_utf8_lossy(&script))?;
            }
        }
        Ok(Exit::Passed)
    }
}
