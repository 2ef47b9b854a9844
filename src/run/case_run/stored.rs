//! Putting an attempt away with all that checks need, and taking it out again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use bytesize::ByteSize;
use walkdir::WalkDir;

use crate::execute::{Attempt, Ending, Fault, FreePorts, Usage};
use crate::manifest::Ports;
use crate::paths::shown;
use crate::plan::{Input, Recipe};
use crate::record::{Copies, StoredAttempt, StoredEnding};
use crate::resume::Stamp;

/// The ports of an attempt, which its checks may name.
#[derive(Default)]
pub struct NotedPorts {
    free: FreePorts,
    given: Mutex<BTreeMap<String, u16>>,
}

impl NotedPorts {
    pub fn of(stored: &StoredAttempt) -> Self {
        Self { free: FreePorts::default(), given: stored.ports.clone().into() }
    }

    pub fn given(&self) -> BTreeMap<String, u16> {
        self.given.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Ports for NotedPorts {
    fn get(&self, name: &str) -> io::Result<u16> {
        let mut given = self.given.lock().unwrap_or_else(PoisonError::into_inner);
        let port = given.get(name).map_or_else(|| self.free.get(name), |port| Ok(*port))?;
        given.insert(name.to_owned(), port);
        Ok(port)
    }
}

/// What `[files]` and `run.prepare` have put in the attempt's folder.
pub fn prepared_files(recipe: &Recipe, dir: &Path) -> Vec<(PathBuf, Stamp)> {
    if recipe.files.is_empty() && recipe.prepare.is_none() {
        return Vec::new();
    }
    let paths = WalkDir::new(dir).into_iter().flatten().map(|entry| entry.into_path());
    paths.filter_map(|path| Stamp::of(&path).map(|stamp| (path, stamp))).collect()
}

/// The files that no check may take for the program's work, whether one reads them yet or not.
pub fn stale_files(
    recipe: &Recipe,
    attempt: &Attempt,
    mut prepared: Vec<(PathBuf, Stamp)>,
) -> Vec<PathBuf> {
    prepared.retain(|(path, stamp)| {
        Stamp::of(path) == Some(*stamp) && !recipe.checks.files_now().contains(path)
    });
    prepared.into_iter().map(|(path, _)| path).chain(attempt.stale_files.clone()).collect()
}

/// What the checks read outside `dir`, where the next attempt may write over it.
fn outside<'a>(recipe: &'a Recipe, dir: &'a Path) -> impl Iterator<Item = (&'a Path, &'a Input)> {
    let inputs = recipe.checks.inputs().filter_map(|input| Some((input.path()?, input)));
    inputs.filter(move |(path, _)| !path.starts_with(dir))
}

/// A file that cannot be copied is left out, so that `--resume` makes the attempt again.
pub fn copy_checked_files(recipe: &Recipe, attempt: &Attempt) -> Copies {
    let (mut copies, mut count) = (Copies::new(), 0);
    for (path, input) in outside(recipe, &attempt.dir) {
        let files = match input {
            Input::Files(glob) => glob.matches().unwrap_or_default(),
            _ => Vec::from_iter(path.is_file().then(|| path.to_owned())),
        };
        let is_written = !files.iter().any(|file| attempt.stale_files.contains(file));
        let copy = |file: PathBuf| {
            if let Some([copy]) = copies.get(&file).map(Vec::as_slice) {
                return Some(copy.clone());
            }
            count += 1;
            let copy =
                attempt.dir.join(format!("xrun.copy-{count}-{}", file.file_name()?.display()));
            fs::copy(&file, &copy).ok()?;
            copies.insert(file, vec![copy.clone()]);
            Some(copy)
        };
        if let Some(copied) = files.into_iter().filter(|_| is_written).map(copy).collect() {
            copies.insert(path.to_owned(), copied);
        }
    }
    copies
}

/// `None` if the program was not let finish, or its output is not whole.
pub fn stored_ending(recipe: &Recipe, ending: &Ending) -> Option<StoredEnding> {
    match *ending {
        Ending::Exited(code) => Some(StoredEnding::Exited(code)),
        Ending::Signalled(signal) => Some(StoredEnding::Signalled(signal)),
        Ending::TimedOut => Some(StoredEnding::TimedOut(recipe.limits.timeout)),
        Ending::ServiceFailed => Some(StoredEnding::ServiceFailed),
        _ => None,
    }
}

/// Of all in `dir` that the checks would read again.
pub fn sizes(recipe: &Recipe, dir: &Path, copies: &Copies) -> BTreeMap<PathBuf, u64> {
    let files = Attempt::logs_in(dir).into_iter().chain(recipe.checks.files_now());
    let size = |file: PathBuf| Some((file.strip_prefix(dir).ok()?.to_owned(), size_of(&file)?));
    files.chain(copies.values().flatten().cloned()).filter_map(size).collect()
}

fn size_of(file: &Path) -> Option<u64> {
    Some(Stamp::of(file)?.size)
}

/// The attempt as it would have been under today's `recipe`. The error says why that is not known.
pub fn revive(stored: &StoredAttempt, recipe: &Recipe) -> Result<Attempt, String> {
    let logs = Attempt::logs_in(&stored.dir);
    let mut files = stored.sizes.iter().map(|(file, size)| (stored.dir.join(file), size));
    if let Some((file, _)) = files.find(|(it, size)| size_of(it) != Some(**size)) {
        return Err(format!("{} is gone or was changed", shown(&file)));
    }
    if logs.iter().filter_map(|log| size_of(log)).sum::<u64>() > recipe.limits.max_output.0 {
        return Err("it printed more than run.max_output now allows".to_owned());
    }
    let ending = match stored.ending {
        StoredEnding::TimedOut(limit) if limit == recipe.limits.timeout => Ending::TimedOut,
        StoredEnding::TimedOut(_) => return Err("it timed out".to_owned()),
        _ if stored.wall_time > recipe.limits.timeout => {
            return Err("it took longer than run.timeout now allows".to_owned());
        }
        StoredEnding::Exited(code) => Ending::Exited(code),
        StoredEnding::Signalled(signal) => Ending::Signalled(signal),
        StoredEnding::ServiceFailed => Ending::ServiceFailed,
    };
    if let Some((path, _)) =
        outside(recipe, &stored.dir).find(|it| !stored.copies.contains_key(it.0))
    {
        return Err(format!("a check reads {}, which was not kept with it", shown(path)));
    }
    Ok(Attempt {
        dir: stored.dir.clone(),
        ending,
        usage: Usage {
            wall_time: stored.wall_time,
            cpu_time: stored.cpu_time,
            peak_memory: ByteSize(stored.peak_memory),
            load: stored.load,
            ..Usage::default()
        },
        stale_files: stored.stale_files.clone(),
        given_files: recipe.files.iter().map(|(path, _)| stored.dir.join(path)).collect(),
        fault: stored.fault.clone().map(|(problem, log)| Fault { problem, log }),
        leaks: stored.leaks.clone(),
    })
}
