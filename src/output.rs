//! What xrun itself prints.

use std::fmt;
use std::io::{self, Write};

/// A line on stderr, which may have gone with the terminal.
pub fn say(message: impl fmt::Display) {
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}

pub fn warn(message: impl fmt::Display) {
    say(format_args!("warning: {message}"));
}

pub fn say_error(error: impl fmt::Display) {
    say(format_args!("error: {error}"));
}

/// Writes to stdout. A reader that has left, as `head` does, is no error.
pub fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}
