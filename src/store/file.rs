//! Files that are whole or absent, whenever xrun is stopped.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::paths::shown;

pub type Result<T> = std::result::Result<T, Error>;

/// What is read of a file first, to tell whether the rest can be.
#[derive(serde::Deserialize)]
pub(super) struct Version {
    pub format: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {}", shown(.0), .1)]
    Read(PathBuf, io::Error),
    #[error("cannot write {}: {}", shown(.0), .1)]
    Write(PathBuf, io::Error),
    #[error("cannot use {}: {}", shown(.0), .1)]
    Invalid(PathBuf, String),
}

/// Refuses a file whose `format` is later than the `known` one.
pub(super) fn check_format(path: &Path, format: u32, known: u32) -> Result<()> {
    let problem = || format!("it has format {format}, which needs a newer xrun");
    if format > known { Err(Error::Invalid(path.to_owned(), problem())) } else { Ok(()) }
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|error| Error::Read(path.to_owned(), error)),
    }
}

/// Replaces the file in one step, and makes its folder if need be.
pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // The umask then applies as it does to any new file.
        let mode = Permissions::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
        // The wrapper would add its own passing name to an error.
        file.as_file_mut().write_all(contents)?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| Error::Write(path.to_owned(), error))
}
