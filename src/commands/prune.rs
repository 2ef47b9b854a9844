//! `xrun prune`.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

use super::deliver::to_stdout;
use super::stored_runs::StoredRuns;
use crate::cluster::runs_in_use;
use crate::error::{Error, Exit};
use crate::output::{say, say_error};
use crate::paths::shown;
use crate::revision::{self, Kept};
use crate::store::run_id;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("rule").required(true).multiple(true)))]
pub struct Options {
    /// Keep the last N runs
    #[arg(long, value_name = "N", group = "rule")]
    keep: Option<usize>,
    /// Delete only runs that started longer ago than this, such as 30d
    #[arg(long, value_name = "AGE", group = "rule", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// Delete no run, only the checkouts and builds of other revisions, which go in any case
    #[arg(long, group = "rule", conflicts_with = "keep")]
    builds: bool,
    /// Say what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    runs: StoredRuns,
}

pub fn run(options: &Options) -> Result<Exit, Error> {
    let verb = if options.dry_run { "would delete" } else { "deleted" };
    let mut exit = prune_checkouts(options, verb)?;
    if options.builds {
        return Ok(exit);
    }
    // A folder with a name of the user's own was put there to be kept.
    let folders = options.runs.folders()?;
    let runs =
        Vec::from_iter(folders.iter().filter_map(|folder| Some((folder, age(&run_id(folder))?))));
    let old = runs[..runs.len().saturating_sub(options.keep.unwrap_or(0))].iter();
    let old = old.filter(|(_, age)| options.older_than.is_none_or(|limit| *age > limit));
    let mut deleted = 0;
    let in_use = runs_in_use(&folders);
    for (folder, _) in old {
        if let Some(reason) = in_use.get(folder.as_path()) {
            say(format_args!("{} {reason}, and is kept", run_id(folder)));
            continue;
        }
        match delete_unless_running(folder, options.dry_run) {
            Ok(true) => {
                deleted += 1;
                to_stdout(&format!("{verb} {}\n", run_id(folder)))?;
            }
            Ok(false) => say(format_args!("{} is still running, and is kept", run_id(folder))),
            Err(error) => {
                say_error(format_args!("cannot delete {}: {error}", shown(folder)));
                exit = Exit::Failed;
            }
        }
    }
    to_stdout(&format!("{verb} {deleted} of {} runs\n", folders.len()))?;
    Ok(exit)
}

fn prune_checkouts(options: &Options, verb: &str) -> Result<Exit, Error> {
    let mut exit = Exit::Passed;
    for folder in revision::kept(&options.runs.reports()?) {
        let name = format!("the checkout of {}", run_id(&folder));
        let deleted = match Kept::hold(&folder) {
            Ok(None) => {
                say(format_args!("{name} is in use, and is kept"));
                continue;
            }
            Ok(Some(kept)) if options.older_than.is_some_and(|age| kept.age() <= age) => continue,
            Ok(Some(_)) if options.dry_run => Ok(()),
            Ok(Some(kept)) => kept.delete(),
            Err(error) => Err(error),
        };
        match deleted {
            Ok(()) => to_stdout(&format!("{verb} {name}\n"))?,
            Err(error) => {
                say_error(format_args!("cannot delete {}: {error}", shown(&folder)));
                exit = Exit::Failed;
            }
        }
    }
    Ok(exit)
}

/// From its id, since a copy of a run has new times on its files.
fn age(id: &str) -> Option<Duration> {
    let (day, time) = id.get(..19)?.split_once('T')?;
    let is_generated = id[19..].chars().all(|c| c == '.' || c.is_ascii_digit());
    let start = humantime::parse_rfc3339(&format!("{day}T{}Z", time.replace('-', ":"))).ok()?;
    is_generated.then(|| start.elapsed().unwrap_or_default())
}

fn delete_unless_running(folder: &Path, is_dry: bool) -> io::Result<bool> {
    // Held to the end, so that no xrun can take the run up meanwhile.
    let lock = match File::open(folder.join("lock")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        lock => Some(lock?),
    };
    match lock.as_ref().map_or(Ok(()), File::try_lock_shared) {
        Err(TryLockError::WouldBlock) => return Ok(false),
        locked => locked?,
    }
    if !is_dry {
        // Without this file, what an interruption leaves is no longer taken for a run.
        if !folder.is_symlink() {
            fs::remove_file(folder.join("run.json"))?;
        }
        fs::remove_dir_all(folder)?;
    }
    Ok(true)
}
