//! How a command ends: its exit status, or the error that stopped it.

use std::fmt::Display;
use std::io;

use crate::execute::slurm::SlurmError;
use crate::{execute, manifest, revision, store};

#[derive(Clone, Copy)]
pub enum Exit {
    Passed = 0,
    Failed = 1,
    BadInput = 2,
    NothingRan = 3,
    Inconclusive = 4,
    Interrupted = execute::signals::INTERRUPTED as isize,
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
    Revision(revision::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Slurm(SlurmError),
    #[error("interrupted")]
    Interrupted,
    #[error("no case to run\n  help: check the paths, -k, --tag and `exclude`")]
    NoCases,
    /// A request that cannot be met; the text says what to do instead.
    #[error("{0}")]
    Usage(String),
}

impl From<revision::Error> for Error {
    /// Ctrl-C ends git too, which is no fault of the repository.
    fn from(error: revision::Error) -> Self {
        if execute::signals::interrupted() { Self::Interrupted } else { Self::Revision(error) }
    }
}

impl From<SlurmError> for Error {
    fn from(error: SlurmError) -> Self {
        match error {
            SlurmError::Interrupted => Self::Interrupted,
            error => Self::Slurm(error),
        }
    }
}

impl Error {
    pub fn usage(problem: impl Display, help: impl Display) -> Self {
        Self::Usage(format!("{problem}\n  help: {help}"))
    }

    pub fn exit(&self) -> Exit {
        match self {
            Self::NoCases => Exit::NothingRan,
            Self::Interrupted => Exit::Interrupted,
            _ => Exit::BadInput,
        }
    }
}
