//! Live output. Programs write straight to their logs, and this follows the logs.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use crate::output::say;

/// A longer line is shown as several.
const LONGEST_LINE: usize = 64 << 10;

pub(super) struct Echo {
    name: String,
    log: BufReader<File>,
    line: Vec<u8>,
    position: u64,
}

impl Echo {
    pub fn follow(name: &str, log: &Path) -> io::Result<Self> {
        let log = BufReader::new(File::open(log)?);
        Ok(Self { name: name.to_owned(), log, line: Vec::new(), position: 0 })
    }

    /// Copies whole lines to stderr, but stops after a mebibyte so that a program which
    /// prints without end still meets its timeout.
    pub fn catch_up(&mut self) {
        self.copy_until(self.position + (1 << 20));
    }

    pub fn finish(&mut self) {
        self.copy_until(u64::MAX);
        if !self.line.is_empty() {
            self.show_line();
        }
    }

    fn copy_until(&mut self, end: u64) {
        while self.position < end
            && let Ok(read @ 1..) =
                (&mut self.log).take(LONGEST_LINE as u64).read_until(b'\n', &mut self.line)
        {
            self.position += read as u64;
            if self.line.ends_with(b"\n") || self.line.len() >= LONGEST_LINE {
                self.show_line();
            }
        }
    }

    fn show_line(&mut self) {
        say(format_args!("{} | {}", self.name, String::from_utf8_lossy(&self.line).trim_end()));
        self.line.clear();
    }
}
