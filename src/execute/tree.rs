//! Ending a program together with everything that it started.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use rustix::process::{self as sys, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

use super::linux::{self, Process};
use super::signals::is_hurried;
use crate::output::warn;

/// How long processes have between SIGTERM and SIGKILL.
pub const GRACE: Duration = Duration::from_secs(2);
/// How long what a program leaves has to end by itself, as a `tee` of its output will.
const LINGER: Duration = Duration::from_millis(250);
/// A process stuck in the kernel cannot be killed, and is not waited for longer than this.
const KILL_TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(10);

/// A shell that turned into xrun may have left it children, such as the `tee` of its output.
static INHERITED: OnceLock<HashSet<Pid>> = OnceLock::new();

/// The processes of one program: its group, orphans that bear its mark or write to its pipes, and
/// all descendants of those.
pub(super) struct Tree {
    pub leader: Pid,
    pub mark: Option<Marker>,
    pub pipes: Vec<u64>,
}

/// By which processes are recognised wherever they go.
pub(super) enum Marker {
    /// The folder of an attempt, or one above it.
    Attempt(PathBuf),
    /// The log of a service, which outlives the attempt's program, or a folder above it.
    Service(PathBuf),
}

impl Tree {
    /// Ends what the leader, which has exited, left behind, and gives the names in order. Mostly
    /// that is nothing, and cheap to tell.
    pub fn end_leftovers(&self) -> Vec<String> {
        if !has_members(self.leader) && !linux::has_adopted() {
            return Vec::new();
        }
        let start = Instant::now();
        let mut left = living(|process| self.is_root(process));
        while !left.is_empty() && start.elapsed() < LINGER {
            std::thread::sleep(PAUSE);
            left = living(|process| self.is_root(process));
        }
        self.end();
        left
    }

    pub fn end(&self) {
        end_all(Some(self.leader), |process| self.is_root(process));
    }

    fn is_root(&self, process: &Process) -> bool {
        // A process that has cleared its environment mostly still has its output.
        let is_marked = || {
            self.mark.as_ref().is_some_and(|mark| mark.is_on(process))
                || linux::output_pipes(process.pid).any(|pipe| self.pipes.contains(&pipe))
        };
        process.group == Some(self.leader) || (process.is_our_child() && is_marked())
    }
}

impl Marker {
    /// The variable that carries it, and its value.
    pub fn variable(&self) -> (&'static str, &Path) {
        match self {
            Self::Attempt(folder) => ("XRUN_ATTEMPT", folder),
            Self::Service(log) => ("XRUN_SERVICE", log),
        }
    }

    pub fn is_on(&self, process: &Process) -> bool {
        let (variable, place) = self.variable();
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        linux::variable(process.pid, variable)
            .is_some_and(|it| real(it.as_ref()).starts_with(real(place)))
    }
}

/// While this lives, processes that lose their parent become ours. When it is dropped they are
/// ended, even those that hid which case started them.
pub struct Orphans(());

impl Orphans {
    pub fn adopt() -> Self {
        linux::adopt_orphans();
        let processes = if has_children() { linux::processes() } else { Vec::new() };
        INHERITED.get_or_init(|| descendants(&processes, Process::is_our_child));
        Self(())
    }
}

impl Drop for Orphans {
    fn drop(&mut self) {
        if has_children() {
            let names = living(is_of_this_run).join(", ");
            end_all(None, is_of_this_run);
            if !names.is_empty() {
                warn(format_args!("some case left processes behind, which xrun ended: {names}"));
            }
        }
    }
}

fn is_of_this_run(process: &Process) -> bool {
    process.is_our_child() && INHERITED.get().is_some_and(|it| !it.contains(&process.pid))
}

/// Kills all that the run has started, without waiting for it to go.
pub(super) fn kill_all() {
    for pid in descendants(&linux::processes(), is_of_this_run) {
        let _ = sys::kill_process(pid, Signal::KILL);
    }
}

/// The names, in order, of the processes chosen by `is_root` and their descendants.
fn living(is_root: impl Fn(&Process) -> bool) -> Vec<String> {
    let processes = linux::processes();
    let members = descendants(&processes, is_root);
    let living = processes.into_iter().filter(|it| !it.is_zombie && members.contains(&it.pid));
    let mut names = Vec::from_iter(living.map(|process| process.name));
    names.sort();
    names
}

/// Asks the processes chosen by `is_root` and their descendants to end, and then kills them.
pub(super) fn end_all(leader: Option<Pid>, is_root: impl Fn(&Process) -> bool) {
    let start = Instant::now();
    let mut members = HashSet::new();
    let mut signals: &[Signal] = &[Signal::TERM, Signal::CONT];
    while start.elapsed() < KILL_TIMEOUT {
        let mut processes = linux::processes();
        // The dead children of others are theirs to collect, which some never do.
        processes.retain(|process| !process.is_zombie || process.is_our_child());
        processes.retain(|process| process.pid != sys::getpid());
        // A member stays one when the death of its parent cuts it off from the others.
        members =
            descendants(&processes, |process| members.contains(&process.pid) || is_root(process));
        let group = leader.filter(|leader| has_members(*leader));
        // Where processes cannot be listed, the group is all there is to go by.
        if members.is_empty() && (group.is_none() || !processes.is_empty()) {
            return;
        }
        for process in processes.iter().filter(|process| members.contains(&process.pid)) {
            if leader.is_none() || process.group != leader {
                signals.iter().for_each(|signal| _ = sys::kill_process(process.pid, *signal));
            }
            // The leader is waited for by whoever started it.
            if process.is_our_child() && Some(process.pid) != leader {
                let _ = sys::waitpid(Some(process.pid), WaitOptions::NOHANG);
            }
        }
        if let Some(group) = group {
            signals.iter().for_each(|signal| _ = sys::kill_process_group(group, *signal));
        }
        std::thread::sleep(PAUSE);
        signals = if start.elapsed() < GRACE && !is_hurried() { &[] } else { &[Signal::KILL] };
    }
}

/// The roots and all below them.
fn descendants(processes: &[Process], is_root: impl Fn(&Process) -> bool) -> HashSet<Pid> {
    let mut found = HashSet::from_iter(processes.iter().filter(|it| is_root(it)).map(|it| it.pid));
    loop {
        let before = found.len();
        for process in processes {
            if process.parent.is_some_and(|parent| found.contains(&parent)) {
                found.insert(process.pid);
            }
        }
        if found.len() == before {
            return found;
        }
    }
}

fn has_members(group: Pid) -> bool {
    sys::test_kill_process_group(group).is_ok()
}

fn has_children() -> bool {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    sys::waitid(WaitId::All, peek).is_ok()
}
