//! Live output. A thread of its own follows the logs, so a slow reader holds up no program.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use super::clock::WATCH_INTERVAL;
use super::signals;
use crate::output::say;

/// A longer line is shown as several. About as much is shown of a log at a time.
const LONGEST_LINE: usize = 64 << 10;
/// How many more of those a program that was stopped gets, as it may have printed without end.
const LAST_BATCHES: usize = 16;

/// The live output of one attempt.
pub(super) struct Echo {
    case: String,
    logs: Sender<Followed>,
    thread: JoinHandle<Vec<Followed>>,
}

struct Followed {
    name: String,
    log: BufReader<File>,
    line: Vec<u8>,
}

impl Echo {
    pub fn start(case: &str) -> Self {
        let (logs, added) = mpsc::channel();
        Self { case: case.to_owned(), logs, thread: std::thread::spawn(move || follow(&added)) }
    }

    /// `helper` names the program, unless it is the case's own.
    pub fn follow(&self, helper: Option<&str>, log: &Path) -> io::Result<()> {
        let name = helper.map_or(self.case.clone(), |helper| format!("{} {helper}", self.case));
        let log = BufReader::new(File::open(log)?);
        let _ = self.logs.send(Followed { name, log, line: Vec::new() });
        Ok(())
    }

    /// Shows the rest of the logs, but with `is_cut_short` only the start of a long one.
    pub fn finish(self, is_cut_short: bool) {
        drop(self.logs);
        for mut log in self.thread.join().unwrap_or_default() {
            let mut batches = 0;
            while log.show_more() {
                batches += 1;
                if signals::interrupted() || (is_cut_short && batches == LAST_BATCHES) {
                    break;
                }
            }
            if !log.line.is_empty() {
                say(log.take_line());
            }
        }
    }
}

fn follow(added: &Receiver<Followed>) -> Vec<Followed> {
    let (mut logs, mut pause) = (Vec::new(), WATCH_INTERVAL);
    loop {
        match added.recv_timeout(pause) {
            Ok(log) => logs.push(log),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return logs,
        }
        let behind = logs.iter_mut().map(Followed::show_more).filter(|has_more| *has_more).count();
        pause = if behind > 0 { Duration::ZERO } else { WATCH_INTERVAL };
    }
}

impl Followed {
    /// Copies a batch of whole lines to stderr. False once it has caught up with the log.
    fn show_more(&mut self) -> bool {
        let (mut lines, mut bytes) = (Vec::new(), 0);
        while bytes < LONGEST_LINE
            && let Ok(read @ 1..) =
                (&mut self.log).take(LONGEST_LINE as u64).read_until(b'\n', &mut self.line)
        {
            bytes += read;
            if self.line.ends_with(b"\n") || self.line.len() >= LONGEST_LINE {
                lines.push(self.take_line());
            }
        }
        if !lines.is_empty() {
            say(lines.join("\n"));
        }
        bytes >= LONGEST_LINE
    }

    fn take_line(&mut self) -> String {
        let line = std::mem::take(&mut self.line);
        format!("{} | {}", self.name, String::from_utf8_lossy(&line).trim_end())
    }
}
