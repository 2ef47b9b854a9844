//! Ending a program together with everything that it started.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::process::{self as sys, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

use super::linux::{self, Process};

/// Holds the attempt's folder, by which its processes are recognised wherever they go.
pub(super) const MARK: &str = "XRUN_ATTEMPT";
/// Takes its place in a service, which outlives the attempt's program. It holds the service's log.
pub(super) const SERVICE_MARK: &str = "XRUN_SERVICE";

/// How long processes have between SIGTERM and SIGKILL.
pub const GRACE: Duration = Duration::from_secs(2);
/// A process stuck in the kernel cannot be killed, and is not waited for longer than this.
const KILL_TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(10);

/// The processes of one program: its group, orphans that bear its mark, and all
/// descendants of those.
pub(super) struct Tree<'a> {
    pub leader: Pid,
    pub mark: Option<Marker<'a>>,
}

#[derive(Clone, Copy)]
pub(super) enum Marker<'a> {
    /// The folder of an attempt, or one above it.
    Attempt(&'a Path),
    /// The log of a service, or a folder above it.
    Service(&'a Path),
}

impl Tree<'_> {
    /// Ends what the leader, which has exited, left behind. Mostly that is nothing, and cheap to tell.
    pub fn end_leftovers(&self) {
        if has_members(self.leader) || linux::has_adopted() {
            self.end();
        }
    }

    pub fn end(&self) {
        let is_marked = |process: &Process| {
            process.is_our_child() && self.mark.is_some_and(|mark| mark.is_on(process))
        };
        end_all(Some(self.leader), |it| it.group == Some(self.leader) || is_marked(it));
    }
}

/// Ends what an xrun that was killed left running for the run in this folder. The run must not
/// be live. Processes are known by what they carry now, as a stored pid may be another's by then.
pub fn end_leftovers(run_folder: &Path) {
    let processes = linux::processes();
    let is_of_run = |process: &Process| {
        [Marker::Attempt, Marker::Service].iter().any(|mark| mark(run_folder).is_on(process))
    };
    let marked = Vec::from_iter(processes.iter().filter(|process| is_of_run(process)));
    // A group is the run's unless a stranger leads it.
    let is_stranger = |pid| {
        processes.iter().any(|process| process.pid == pid && !process.is_zombie)
            && !marked.iter().any(|process| process.pid == pid)
    };
    let groups = marked.iter().map(|process| process.group);
    let groups = HashSet::<_>::from_iter(groups.filter(|group| !group.is_some_and(is_stranger)));
    if !marked.is_empty() {
        end_all(None, |process| groups.contains(&process.group) || is_of_run(process));
    }
}

impl Marker<'_> {
    /// A process that has cleared its environment mostly still writes to its logs.
    fn is_on(self, process: &Process) -> bool {
        let (variable, place) = match self {
            Self::Attempt(folder) => (MARK, folder),
            Self::Service(log) => (SERVICE_MARK, log),
        };
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let place = real(place);
        let is_log = |path: &PathBuf| match self {
            Self::Attempt(_) => path.ends_with("stdout") || path.ends_with("stderr"),
            Self::Service(_) => path.extension().is_some_and(|end| end == "log"),
        };
        linux::variable(process.pid, variable)
            .is_some_and(|it| real(it.as_ref()).starts_with(&place))
            || linux::outputs(process.pid).any(|path| is_log(&path) && path.starts_with(&place))
    }
}

/// While this lives, processes that lose their parent become ours. When it is dropped they are
/// ended, even those that hid which case started them.
pub struct Orphans {
    /// A shell that turned into xrun may have left it children, such as the `tee` of its output.
    inherited: HashSet<Pid>,
}

impl Orphans {
    pub fn adopt() -> Self {
        linux::adopt_orphans();
        let processes = if has_children() { linux::processes() } else { Vec::new() };
        Self { inherited: descendants(&processes, Process::is_our_child) }
    }
}

impl Drop for Orphans {
    fn drop(&mut self) {
        if has_children() {
            end_all(None, |it| it.is_our_child() && !self.inherited.contains(&it.pid));
        }
    }
}

/// Asks the processes chosen by `is_root` and their descendants to end, and then kills them.
fn end_all(leader: Option<Pid>, is_root: impl Fn(&Process) -> bool) {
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
        signals = if start.elapsed() < GRACE { &[] } else { &[Signal::KILL] };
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
