//! Running one program in a process group of its own, to its end or to ours.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use rustix::process::Pid;

use super::tree::{Marker, Tree};
use super::{linux, signals};

/// How often a running program is looked in on. Its exit is noticed at once.
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Default, PartialEq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    /// Says which limit it passed.
    OverLimit(String),
    #[default]
    Interrupted,
    NotStarted(String),
    /// It was stopped, or never started, because of one of its services.
    ServiceFailed,
}

/// What a program used, with the children that it waited for.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub start: Option<Instant>,
    pub wall_time: Duration,
    pub cpu_time: Duration,
    pub peak_memory: ByteSize,
}

/// Runs `command` until it exits, the time is up, xrun is interrupted or `watch` gives a reason
/// to stop. `attempt` is the folder by which its processes are recognised.
pub fn supervise(
    command: &mut Command,
    timeout: Duration,
    attempt: Option<&Path>,
    mut watch: impl FnMut() -> Option<Ending>,
) -> io::Result<(Ending, Usage)> {
    let start = Instant::now();
    let (leader, exit) = spawn(command, start)?;
    let tree = Tree { leader, mark: attempt.map(Marker::Attempt) };
    let reason = loop {
        match exit.recv_timeout(WATCH_INTERVAL.min(timeout.saturating_sub(start.elapsed()))) {
            Ok(exited) => {
                tree.end_leftovers();
                return exited;
            }
            Err(error @ RecvTimeoutError::Disconnected) => return Err(io::Error::other(error)),
            Err(_) if signals::interrupted() => break Ending::Interrupted,
            Err(_) if start.elapsed() >= timeout => break Ending::TimedOut,
            Err(_) => {}
        }
        if let Some(reason) = watch() {
            break reason;
        }
    };
    tree.end();
    Ok((reason, Usage { start: Some(start), wall_time: start.elapsed(), ..Usage::default() }))
}

/// A call of a helper program, out of Ctrl-C's reach so that we always learn what came of it.
pub(super) fn short_call(program: &str, arguments: &[impl AsRef<OsStr>]) -> duct::Expression {
    duct::cmd(program, arguments).unchecked().before_spawn(|command| {
        command.process_group(0);
        Ok(())
    })
}

/// The program of a service, which runs until it is stopped.
pub(super) struct Background {
    leader: Pid,
    log: PathBuf,
    exit: Exit,
    ending: Option<Ending>,
}

impl Background {
    pub fn start(command: &mut Command, log: &Path) -> io::Result<Self> {
        let (leader, exit) = spawn(command, Instant::now())?;
        Ok(Self { leader, log: log.to_owned(), exit, ending: None })
    }

    /// How it ended, if it has. What it left is ended at once, as its id may soon be another's.
    pub fn ending(&mut self) -> Option<&Ending> {
        if let Ok(Ok((ending, _))) = self.exit.try_recv() {
            self.tree().end_leftovers();
            self.ending = Some(ending);
        }
        self.ending.as_ref()
    }

    pub fn stop(&mut self) {
        if self.ending().is_none() {
            self.tree().end();
        }
    }

    fn tree(&self) -> Tree<'_> {
        Tree { leader: self.leader, mark: Some(Marker::Service(&self.log)) }
    }
}

type Exit = Receiver<io::Result<(Ending, Usage)>>;

fn spawn(command: &mut Command, start: Instant) -> io::Result<(Pid, Exit)> {
    let leader = Pid::from_child(&command.process_group(0).spawn()?);
    let (sender, exit) = mpsc::channel();
    std::thread::spawn(move || sender.send(wait(leader, start)));
    Ok((leader, exit))
}

/// Only `wait4` gives the resource usage, and neither std nor rustix has it.
fn wait(pid: Pid, start: Instant) -> io::Result<(Ending, Usage)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, for which all zeros is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to locals that outlive the call.
    while unsafe { libc::wait4(pid.as_raw_pid(), &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let usage = Usage {
        start: Some(start),
        wall_time: start.elapsed(),
        cpu_time: time(usage.ru_utime) + time(usage.ru_stime),
        peak_memory: ByteSize(usage.ru_maxrss as u64 * linux::MAXRSS_UNIT),
    };
    let status = ExitStatus::from_raw(status);
    let signalled = || Ending::Signalled(status.signal().unwrap_or(0));
    Ok((status.code().map_or_else(signalled, Ending::Exited), usage))
}
