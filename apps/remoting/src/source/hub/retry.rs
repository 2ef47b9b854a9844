//! Trying again after a failure that may pass.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, bail};

/// The seconds before each further try, unless the server names them.
const PAUSES: [u64; 5] = [1, 2, 4, 8, 8];
/// Twice the window of the hub's rate limits.
const LONGEST_PAUSE: u64 = 600;

/// A failure that may pass.
#[derive(Debug)]
pub struct Transient {
    pub cause: String,
    /// How many seconds the server asks us to stay away.
    pub pause: Option<u64>,
}

impl Transient {
    pub fn error(cause: String) -> anyhow::Error {
        Transient { cause, pause: None }.into()
    }
}

impl fmt::Display for Transient {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.cause)
    }
}

impl std::error::Error for Transient {}

pub fn retry<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let mut pauses = PAUSES.into_iter();
    loop {
        let Transient { cause, pause } = match attempt() {
            Ok(value) => return Ok(value),
            Err(error) => error.downcast()?,
        };
        let Some(usual) = pauses.next() else {
            bail!("{cause}, at the last of {} tries", PAUSES.len() + 1)
        };
        let seconds = pause.unwrap_or(usual);
        if seconds > LONGEST_PAUSE {
            bail!("{cause}, and asks to be left for {seconds} s; try again then");
        }
        eprintln!("{cause}; trying again in {seconds} s");
        std::thread::sleep(Duration::from_secs(seconds));
    }
}
