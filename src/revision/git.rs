//! Calling git, and saying what to do when it refuses.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use super::{Error, Result};
use crate::paths::{quoted, shown};

/// Git sets these for its hooks and aliases. They would lead every call to the user's repository.
const LOCATION: [&str; 8] = [
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_PREFIX",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
];

/// From now on, git finds its repository from its folder, in whatever program xrun starts.
///
/// # Safety
///
/// No other thread may be reading the environment.
pub unsafe fn forget_location() {
    // SAFETY: the caller vouches for it.
    LOCATION.iter().for_each(|name| unsafe { std::env::remove_var(name) });
}

/// Git in this folder, with no hooks and no optional writes.
pub fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.arg("-C").arg(folder).stdin(Stdio::null());
    git.args(["--no-optional-locks", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor="]);
    LOCATION.iter().for_each(|name| _ = git.env_remove(name));
    git
}

/// What it prints, without the last line's end.
pub fn output(git: &mut Command) -> Result<String> {
    let ended = git.output().map_err(|error| {
        Error::new(format!("cannot run git: {error}"), "install git, or put it on PATH")
    })?;
    if !ended.status.success() {
        let said = String::from_utf8_lossy(&ended.stderr);
        let mut lines = said.lines().filter(|line| !line.starts_with("hint:"));
        let reason = lines.next().map_or_else(|| ended.status.to_string(), str::to_owned);
        let help = said.lines().map(str::trim).find(|line| line.contains("safe.directory"));
        return Err(Error {
            problem: format!("git: {}", reason.trim_start_matches("fatal: ")),
            help: help.map(|command| format!("if you trust its owner, run: {command}")),
        });
    }
    let text = String::from_utf8_lossy(&ended.stdout);
    Ok(text.strip_suffix('\n').unwrap_or(&text).to_owned())
}

pub fn ask<S: AsRef<OsStr>>(folder: &Path, args: impl IntoIterator<Item = S>) -> Result<String> {
    output(git(folder).args(args))
}

/// The start of a command for the user to type.
pub fn typed_in(folder: &Path) -> String {
    match &*shown(folder) {
        "." => "git".to_owned(),
        folder => format!("git -C {}", quoted(folder)),
    }
}
