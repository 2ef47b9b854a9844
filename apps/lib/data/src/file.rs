//! Reading a set's files, and saying what is wrong with one.

use std::fmt::Display;
use std::fs;
use std::path::Path;

/// Why a set cannot be read or written: the file, the place in it, and what to do.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(crate) fn new(path: &Path, problem: impl Display) -> Self {
        Self(format!("{}: {problem}", path.display()))
    }

    pub(crate) fn at(path: &Path, line: usize, problem: impl Display) -> Self {
        Self(format!("{}:{line}: {problem}", path.display()))
    }

    pub(crate) fn of<Problem: Display>(path: &Path) -> impl Fn(Problem) -> Self {
        move |problem| Self::new(path, problem)
    }
}

pub(crate) fn require_folder(folder: &Path) -> Result<(), Error> {
    if folder.is_dir() {
        return Ok(());
    }
    // Under xrun, a relative path starts from the manifest and not from where it was typed.
    let problem = match std::env::current_dir() {
        Ok(here) if folder.is_relative() && !folder.exists() => {
            format!("no such folder in {}; give its full path", here.display())
        }
        _ if !folder.exists() => "no such folder; in a container, it must be bound".to_owned(),
        _ => "not a folder; name the one that holds the set's unpacked files".to_owned(),
    };
    Err(Error::new(folder, problem))
}

/// The lines that are not blank, trimmed, each with its number.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let text = text.trim_start_matches('\u{feff}');
    (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty())
}

pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    String::from_utf8(fs::read(path).map_err(Error::of(path))?).map_err(|error| {
        let byte = error.utf8_error().valid_up_to();
        Error::new(path, format!("byte {byte} is not UTF-8; save the file as UTF-8 text"))
    })
}

/// Enough of a user's text to recognise it by.
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(120).collect::<String>())
}
