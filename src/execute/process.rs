//! Running one program in a process group of its own, to its end or to ours.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use rustix::process::Pid;

use super::capture::{Capture, Log};
use super::clock::{Clock, WATCH_INTERVAL};
use super::ending::{Change, Ending, Usage, report_changes};
use super::tree::{Marker, Tree};
use super::{linux, signals, threads};
use crate::output::warn;

/// How often a program's descendants are searched for one that the terminal has stopped.
const SEARCH_INTERVAL: Duration = Duration::from_millis(500);

static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| File::open("/dev/tty").is_ok());

/// What a suspension means to a program.
#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    /// It is ended, to be run again.
    Timed,
    /// It goes on, and the time does not count towards its timeout.
    Untimed,
}

/// Runs `command` until it exits, the time is up, xrun is interrupted or `watch` gives a reason
/// to stop.
pub(super) fn supervise(
    command: &mut Command,
    timeout: Duration,
    watch: impl FnMut() -> Option<Ending>,
) -> io::Result<(Ending, Usage)> {
    let ran = Process::start(command, None, Vec::new())?.wait(timeout, Timing::Untimed, watch);
    if let Ending::Stopped(signal) = ran.0 {
        let program = command.get_program().display();
        warn(format_args!("{program} {}", signals::terminal_stop(signal)));
    }
    Ok(ran)
}

/// Runs `command` for as long as it takes, and stores its stdout and its stderr as a case's are.
pub fn supervise_into(
    mut command: Command,
    logs: &[PathBuf; 2],
    watch: impl FnMut() -> Option<Ending>,
) -> io::Result<(Ending, Usage)> {
    let logs = logs.iter().cloned().map(Log::create).collect::<io::Result<_>>()?;
    let mut capture = Capture::start(&mut command, logs, ByteSize(u64::MAX), None)?;
    let (ending, usage) = supervise(&mut command, Duration::MAX, watch)?;
    drop(command);
    capture.finish();
    Ok((capture.loss("").map_or(ending, Ending::OutputLost), usage))
}

/// A call of a helper program, out of Ctrl-C's reach so that we always learn what came of it.
pub(super) fn short_call(program: &str, arguments: &[impl AsRef<OsStr>]) -> duct::Expression {
    duct::cmd(program, arguments).unchecked().before_spawn(|command| {
        command.process_group(0);
        Ok(())
    })
}

/// A program that has been started, with all that it starts.
pub(super) struct Process {
    /// The names of the processes that it left running when it exited.
    pub leaked: Vec<String>,
    tree: Tree,
    changes: Receiver<Change>,
    clock: Clock,
    last_search: Instant,
    was_stopped: bool,
    was_continued: bool,
    /// Once this is known, the whole tree has been ended.
    end: Option<(Ending, Usage)>,
}

impl Process {
    /// Its processes are recognised by `mark`, and by writing to one of `pipes`.
    pub fn start(command: &mut Command, mark: Option<Marker>, pipes: Vec<u64>) -> io::Result<Self> {
        let clock = Clock::start();
        let (start, leader) = (clock.start, Pid::from_child(&command.process_group(0).spawn()?));
        let (tree, (sender, changes)) = (Tree { leader, mark, pipes }, mpsc::channel());
        threads::spawn(move || report_changes(leader, start, &sender))
            .inspect_err(|_| tree.end())?;
        Ok(Self {
            leaked: Vec::new(),
            tree,
            changes,
            clock,
            last_search: start,
            was_stopped: false,
            was_continued: false,
            end: None,
        })
    }

    /// Until it exits, the time is up, xrun is interrupted or `watch` gives a reason to stop.
    pub fn wait(
        &mut self,
        timeout: Duration,
        timing: Timing,
        mut watch: impl FnMut() -> Option<Ending>,
    ) -> (Ending, Usage) {
        loop {
            self.look(WATCH_INTERVAL.min(timeout.saturating_sub(self.clock.elapsed())));
            let suspended = self.clock.suspended;
            let is_spoilt = timing == Timing::Timed && (self.was_continued || !suspended.is_zero());
            let reason = match &self.end {
                Some((_, usage)) if is_spoilt && signals::interrupted() => {
                    return (Ending::Interrupted, *usage);
                }
                Some((_, usage)) if is_spoilt => return (Ending::Suspended, *usage),
                // xrun may have been too busy to stop it in time.
                Some((_, usage)) if usage.wall_time.saturating_sub(suspended) > timeout => {
                    return (Ending::TimedOut, *usage);
                }
                Some(end) => return end.clone(),
                None if signals::interrupted() => Some(Ending::Interrupted),
                None if is_spoilt => Some(Ending::Suspended),
                None if self.clock.elapsed() >= timeout => Some(Ending::TimedOut),
                None => watch(),
            };
            if let Some(reason) = reason {
                return self.stop_for(reason);
            }
        }
    }

    /// How it has ended, if it has.
    pub fn ending(&mut self) -> Option<&Ending> {
        if self.end.is_none() {
            self.look(Duration::ZERO);
        }
        self.end.as_ref().map(|(ending, _)| ending)
    }

    pub fn stop(&mut self) {
        if self.ending().is_none() {
            self.stop_for(Ending::Interrupted);
        }
    }

    fn stop_for(&mut self, reason: Ending) -> (Ending, Usage) {
        self.tree.end();
        let start = self.clock.start;
        let usage = Usage { start: Some(start), wall_time: start.elapsed(), ..Usage::default() };
        self.end.insert((reason, usage)).clone()
    }

    /// Takes in the news. What it has left is ended at once, as its id may soon be another's.
    fn look(&mut self, patience: Duration) {
        let first = self.changes.recv_timeout(patience).ok();
        let mut terminal_stop = None;
        for change in first.into_iter().chain(self.changes.try_iter()) {
            match change {
                Change::Stopped(signal) if signals::is_from_terminal(signal) => {
                    terminal_stop = Some(signal);
                }
                Change::Stopped(_) => self.was_stopped = true,
                Change::Continued => self.was_continued = true,
                Change::Ended(ending, usage) => {
                    // The news of an exit replaces that of a SIGCONT just before it.
                    self.was_continued |= self.was_stopped && matches!(ending, Ending::Exited(_));
                    self.end = Some((ending, usage));
                }
            }
        }
        self.clock.advance(self.end.is_some());
        if self.end.is_some() {
            self.leaked = self.tree.end_leftovers();
        } else if let Some(signal) = terminal_stop.or_else(|| self.search_for_terminal_stop()) {
            self.stop_for(Ending::Stopped(signal));
        }
    }

    /// A wrapper such as `timeout` does not stop with the program under it.
    fn search_for_terminal_stop(&mut self) -> Option<i32> {
        if self.last_search.elapsed() < SEARCH_INTERVAL || !*HAS_TERMINAL {
            return None;
        }
        self.last_search = Instant::now();
        let mut stops = linux::stop_signals_below(self.tree.leader).into_iter();
        stops.find(|signal| signals::is_from_terminal(*signal))
    }
}
