//! `xrun prune`.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexSet;

use super::deliver::to_stdout;
use super::stored_runs::StoredRuns;
use crate::cluster::runs_in_use;
use crate::error::{Error, Exit};
use crate::output::{say, say_error};
use crate::paths::shown;
use crate::record::CaseRecord;
use crate::revision::{self, Kept};
use crate::store::{self, run_id};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("rule").required(true).multiple(true)))]
pub struct Options {
    /// Delete these runs and nothing else: names, ids or folders
    #[arg(value_name = "RUN", group = "rule", conflicts_with_all = ["keep", "older_than", "builds"])]
    names: Vec<String>,
    /// Keep the last N runs
    #[arg(long, value_name = "N", group = "rule")]
    keep: Option<usize>,
    /// Delete only runs that started longer ago than this, such as 30d
    #[arg(long, value_name = "AGE", group = "rule", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// Delete no run, only the checkouts and builds of other revisions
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
    let is_by_rule = options.names.is_empty();
    let mut exit = if is_by_rule { prune_checkouts(options, verb)? } else { Exit::Passed };
    if options.builds {
        return Ok(exit);
    }
    let folders = options.runs.folders()?;
    let old = if is_by_rule { old(options, &folders) } else { named(options, &folders)? };
    let mut deleted = 0;
    let in_use = runs_in_use(&folders);
    for folder in old {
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

/// A run that a name stands for is kept, and so are a folder that the user has renamed and a run
/// that has attempts of one that stays.
fn old<'a>(options: &Options, folders: &'a [PathBuf]) -> Vec<&'a PathBuf> {
    let by_name = folders.iter().filter_map(|it| Some((store::load_header(it).ok()?.name?, it)));
    let latest = HashMap::<_, _>::from_iter(by_name).into_iter();
    let names = HashMap::<_, _>::from_iter(latest.map(|(name, folder)| (folder, name)));
    let mut runs =
        Vec::from_iter(folders.iter().filter_map(|folder| Some((folder, age(&run_id(folder))?))));
    runs.truncate(runs.len().saturating_sub(options.keep.unwrap_or(0)));
    runs.retain(|(_, age)| options.older_than.is_none_or(|limit| *age > limit));
    let is_unnamed = |folder: &&PathBuf| {
        let kept = |name| say(format_args!("{} is named `{name}`, and is kept", run_id(folder)));
        names.get(folder).map(kept).is_none()
    };
    let mut old = IndexSet::<_>::from_iter(runs.into_iter().map(|it| it.0).filter(is_unnamed));
    for staying in Vec::from_iter(folders.iter().filter(|folder| !old.contains(folder))) {
        let origins = if old.is_empty() { HashSet::new() } else { origins(staying) };
        old.retain(|folder| {
            let id = run_id(folder);
            let is_needed = origins.contains(&*id);
            if is_needed {
                say(format_args!("{id} has attempts of {}, and is kept", run_id(staying)));
            }
            !is_needed
        });
    }
    old.into_iter().collect()
}

/// The ids of the runs that hold the folders to which a resumed run points.
fn origins(run: &Path) -> HashSet<String> {
    let is_resumed = store::load_plan(run).is_ok_and(|plan| plan.is_resumed);
    let cases = is_resumed.then(|| store::load_run(run).ok()).flatten().map(|run| run.cases);
    let dirs = cases.into_iter().flatten().flat_map(|CaseRecord { measured, .. }| {
        let attempts = measured.attempts.into_iter().flat_map(|it| it.each).map(|it| it.dir);
        let points = measured.search.into_iter().flat_map(|it| it.points).map(|it| it.dir);
        attempts.chain(points).chain([measured.dir])
    });
    let is_run = |path: &Path| path.parent().is_some_and(|parent| parent.ends_with("runs"));
    dirs.filter_map(|dir| {
        Some(run_id(Path::new(&dir).ancestors().find(|it| is_run(it))?).into_owned())
    })
    .collect()
}

fn named<'a>(options: &Options, folders: &'a [PathBuf]) -> Result<Vec<&'a PathBuf>, Error> {
    let find = |name: &String| {
        let found = options.runs.find(name)?;
        let linked = || folders.iter().find(|it| it.canonicalize().is_ok_and(|it| it == found));
        folders.iter().find(|it| **it == found).or_else(linked).ok_or_else(|| {
            Error::usage(format!("{name} is not among the stored runs"), "add --reports")
        })
    };
    Ok(Vec::from_iter(options.names.iter().map(find).collect::<Result<IndexSet<_>, _>>()?))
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
