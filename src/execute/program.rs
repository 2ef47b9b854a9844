//! Finding a program as the system would, and finding out why it did not start.

use std::ffi::OsStr;
use std::fs::File;
use std::io::ErrorKind::{NotFound, PermissionDenied};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

/// The file, and the entry of the PATH `search` that led to it.
pub fn find_on_path(search: &OsStr, cwd: &Path, program: &Path) -> Option<(PathBuf, PathBuf)> {
    std::env::split_paths(search)
        .find_map(|entry| Some((which::which(cwd.join(&entry).join(program)).ok()?, entry)))
}

/// The cause of a failed start. What to do about it depends on where the command was written.
pub enum StartFailure {
    Crlf,
    NotExecutable,
    NoInterpreter,
    NoSuchFile,
    OnlyInCwd,
    Spaces,
    NotOnPath,
    Other,
}

impl StartFailure {
    /// `program` is an absolute path, or a name that was looked for on PATH.
    pub fn of(program: &Path, cwd: &Path, error: &io::Error) -> Self {
        match (error.kind(), program.is_absolute()) {
            (PermissionDenied, true) if program.is_file() => Self::NotExecutable,
            (NotFound, true) if has_crlf(program) => Self::Crlf,
            (NotFound, true) if program.exists() => Self::NoInterpreter,
            (NotFound, true) => Self::NoSuchFile,
            (NotFound, false) if cwd.join(program).is_file() => Self::OnlyInCwd,
            (NotFound, false) if program.to_string_lossy().contains(' ') => Self::Spaces,
            (NotFound, false) => Self::NotOnPath,
            _ => Self::Other,
        }
    }
}

fn has_crlf(script: &Path) -> bool {
    shebang(script).is_some_and(|line| line.ends_with('\r'))
}

/// Whether the system would refuse the script for its `#!` line.
pub(super) fn has_bad_shebang(script: &Path, cwd: &Path) -> bool {
    let is_missing = |line: String| {
        line.split_whitespace().next().is_some_and(|interpreter| !cwd.join(interpreter).exists())
    };
    has_crlf(script) || shebang(script).is_some_and(is_missing)
}

/// What follows `#!` on the first line.
fn shebang(script: &Path) -> Option<String> {
    let line = BufReader::new(File::open(script).ok()?).split(b'\n').next()?.ok()?;
    String::from_utf8(line.strip_prefix(b"#!")?.to_vec()).ok()
}
