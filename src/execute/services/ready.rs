//! Watching a service's log for the line that says that it is ready.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use regex::Regex;

/// Read at one look, so that a service which prints without end still meets its limits.
const CHUNK: u64 = 1 << 20;
/// Of a line that has not ended, only so much is kept.
const LONGEST_LINE: usize = 64 << 10;

pub(super) struct LogReader {
    log: File,
    unfinished: Vec<u8>,
    /// The last look reached the end of the log.
    pub has_caught_up: bool,
}

impl LogReader {
    pub fn open(log: &Path) -> io::Result<Self> {
        Ok(Self { log: File::open(log)?, unfinished: Vec::new(), has_caught_up: false })
    }

    /// Whether a new line matches. One without its line end counts, as a prompt has none.
    pub fn finds(&mut self, ready: &Regex) -> io::Result<bool> {
        let read = self.log.by_ref().take(CHUNK).read_to_end(&mut self.unfinished)?;
        self.has_caught_up = (read as u64) < CHUNK;
        let mut lines = self.unfinished.split(|byte| matches!(byte, b'\n' | b'\r'));
        let last = lines.clone().next_back().map_or(0, <[u8]>::len);
        let is_seen = read > 0 && lines.any(|line| ready.is_match(&cleaned(line)));
        self.unfinished.drain(..self.unfinished.len() - last.min(LONGEST_LINE));
        Ok(is_seen)
    }
}

fn cleaned(line: &[u8]) -> String {
    let mut text = String::new();
    crate::plain_text::push_line(line, &mut text);
    text
}
