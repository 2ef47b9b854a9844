//! The commands, each of which takes manifests through the stages.

mod agreement;
mod bless;
mod case_run;
mod command_line;
mod finished;
mod inputs;
mod list;
mod progress;
mod provenance;
mod queue;
mod resume;
mod run;
mod setup;
mod site;
mod verdict;
mod warnings;

use std::fmt;
use std::io::{self, Write};

pub use list::list;
pub use run::run;
pub use site::{NodeOptions, runs_in_use, work};

use crate::{execute, manifest, store};

#[derive(Clone, Copy)]
pub enum Exit {
    Passed = 0,
    Failed = 1,
    BadInput = 2,
    NothingRan = 3,
    Interrupted = 130,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Manifest(#[from] manifest::Error),
    #[error(transparent)]
    Build(#[from] execute::BuildError),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Slurm(#[from] execute::slurm::SlurmError),
    #[error("interrupted")]
    Interrupted,
    #[error("no case to run\n  help: check the paths, -k, --tag and `exclude`")]
    NoCases,
    /// A request that cannot be met; the text says what to do instead.
    #[error("{0}")]
    Usage(String),
}

impl Error {
    pub fn exit(&self) -> Exit {
        match self {
            Self::NoCases => Exit::NothingRan,
            Self::Interrupted => Exit::Interrupted,
            _ => Exit::BadInput,
        }
    }
}

/// A line on stderr, which may have gone with the terminal.
pub fn say(message: impl fmt::Display) {
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}

/// Writes to stdout. A reader that has left, as `head` does, is no error.
pub fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}
