//! Ending what an xrun that was killed left running. Processes are known by what they carry now,
//! as a stored pid may be another's by then.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::linux::{self, Process};
use super::tree::{Marker, end_all};
use crate::output::warn;

static LIST: OnceLock<File> = OnceLock::new();

/// A file in a run's folder that lists the pipes which its programs were given. It is locked while
/// the run goes on and removed at the end, so one that is found unlocked is of a killed run.
pub struct PipeList(PathBuf);

impl PipeList {
    pub fn begin(run_folder: &Path) -> Option<Self> {
        let path = list_in(run_folder)?;
        let file = File::options().create(true).append(true).open(&path).ok()?;
        let list = Self(path);
        // Where files cannot be locked, a live run would look killed.
        file.lock().ok()?;
        LIST.set(file).ok().map(|()| list)
    }
}

impl Drop for PipeList {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

pub(super) fn note_pipes(pipes: &[u64]) {
    if let Some(mut list) = LIST.get() {
        let lines = String::from_iter(pipes.iter().map(|pipe| format!("{pipe}\n")));
        let _ = list.write_all(lines.as_bytes());
    }
}

/// The numbers mean nothing on another machine, after a restart, or in a copy of the folder.
fn list_in(run_folder: &Path) -> Option<PathBuf> {
    let folder = run_folder.metadata().ok()?.ino();
    Some(run_folder.join(format!("pipes-{}-{folder}", linux::boot_id()?)))
}

/// Ends what was left running by the runs and bisections in `runs` that were killed on this machine.
pub fn end_killed_runs(runs: &Path) {
    fs::read_dir(runs).into_iter().flatten().flatten().for_each(|run| end_if_killed(&run.path()));
}

fn end_if_killed(run_folder: &Path) {
    let Some(path) = list_in(run_folder) else { return };
    // An empty one may be about to be locked.
    if let Ok(list) = File::options().append(true).open(&path)
        && list.metadata().is_ok_and(|list| list.len() > 0)
        && list.try_lock().is_ok()
    {
        end_leftovers(run_folder);
        let _ = fs::remove_file(path);
    }
}

/// Ends what is still running of the run in this folder, which must not be live.
pub fn end_leftovers(run_folder: &Path) {
    let list = list_in(run_folder).and_then(|it| fs::read_to_string(it).ok()).unwrap_or_default();
    let pipes = HashSet::<u64>::from_iter(list.lines().filter_map(|pipe| pipe.parse().ok()));
    let marks = [Marker::Attempt, Marker::Service].map(|mark| mark(run_folder.to_owned()));
    let is_of_run = |process: &Process| {
        marks.iter().any(|mark| mark.is_on(process))
            || linux::output_pipes(process.pid).any(|pipe| pipes.contains(&pipe))
    };
    let processes = linux::processes();
    let marked = Vec::from_iter(processes.iter().filter(|process| is_of_run(process)));
    if marked.is_empty() {
        return;
    }
    // A group is the run's unless a stranger leads it.
    let is_stranger = |pid| {
        processes.iter().any(|process| process.pid == pid && !process.is_zombie)
            && !marked.iter().any(|process| process.pid == pid)
    };
    let groups = marked.iter().map(|process| process.group);
    let groups = HashSet::<_>::from_iter(groups.filter(|group| !group.is_some_and(is_stranger)));
    // With no reader, a program would die of SIGPIPE at the first word of its clean-up.
    let readers = marked.iter().flat_map(|it| linux::reopen_outputs(it.pid, &pipes));
    let _readers = Vec::from_iter(readers);
    let names = Vec::from_iter(marked.iter().map(|process| &*process.name)).join(", ");
    let run = run_folder.file_name().unwrap_or_default().display();
    warn(format_args!("run {run} was killed and left processes behind; ending them: {names}"));
    end_all(None, |process| groups.contains(&process.group) || is_of_run(process));
}
