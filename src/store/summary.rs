//! The file `summary` of a large run, which saves reading all its results.
//!
//! It is a line of JSON, and then sections of text that can be read alone. It is only a cache: it
//! holds as long as the plan and the results have the sizes and times that they had.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::Path;

use indexmap::IndexMap;
use rustix::fs::{AtFlags, statat};
use serde::{Deserialize, Serialize};

use super::file::{Error, Result, write};
use super::past::{is_running, load_run};
use crate::record::RunRecord;

const FILE: &str = "summary";
/// Raised whenever the sections come to hold something else.
const VERSION: u32 = 1;
/// Results of fewer bytes are read in a few milliseconds.
const WORTHWHILE: u64 = 250_000;

pub type Sections = IndexMap<String, String>;

#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    version: u32,
    bytes: u64,
    hash: u64,
}

#[derive(Serialize, Deserialize)]
struct Index {
    stamp: Stamp,
    lengths: IndexMap<String, usize>,
}

/// What `parse` makes of the `wanted` sections. If the stored ones will not do, `make` gives new ones.
pub fn summarised<T>(
    folder: &Path,
    wanted: &[&str],
    make: impl FnOnce(&RunRecord) -> Sections,
    parse: impl Fn(&Sections) -> Option<T>,
) -> Result<T> {
    // Taken first, so that a result which changes while it is read outdates the summary.
    let stamp = stamp(folder).filter(|_| !is_running(folder));
    if let Some(found) = stamp.as_ref().and_then(|stamp| parse(&read(folder, stamp, wanted)?)) {
        return Ok(found);
    }
    let mut sections = make(&load_run(folder)?);
    if let Some(stamp) = stamp {
        store(folder, stamp, &sections);
    }
    sections.retain(|name, _| wanted.contains(&name.as_str()));
    parse(&sections)
        .ok_or_else(|| Error::Invalid(folder.to_owned(), "it cannot be summarised".into()))
}

/// For a run whose results have all been stored.
pub fn store_summary(folder: &Path, make: impl FnOnce() -> Sections) {
    if let Some(stamp) = stamp(folder) {
        store(folder, stamp, &make());
    }
}

/// `None` if the run is to have no summary.
fn stamp(folder: &Path) -> Option<Stamp> {
    let entries = fs::read_dir(folder).ok()?.flatten();
    let results = entries.map(|entry| Path::new(&entry.file_name()).join("result.json"));
    let (folder, mut stamp) =
        (File::open(folder).ok()?, Stamp { version: VERSION, bytes: 0, hash: 0 });
    for path in results.chain(["plan.json".into()]) {
        let Ok(file) = statat(&folder, &path, AtFlags::empty()) else { continue };
        let mut hasher = DefaultHasher::new();
        (path.as_os_str(), file.st_size, file.st_mtime, file.st_mtime_nsec).hash(&mut hasher);
        stamp.hash ^= hasher.finish();
        stamp.bytes += file.st_size as u64;
    }
    (stamp.bytes >= WORTHWHILE).then_some(stamp)
}

fn read(folder: &Path, stamp: &Stamp, wanted: &[&str]) -> Option<Sections> {
    let (file, mut line) = (File::open(folder.join(FILE)).ok()?, String::new());
    let mut start = BufReader::new(&file).read_line(&mut line).ok()? as u64;
    let index = serde_json::from_str::<Index>(&line).ok().filter(|index| index.stamp == *stamp)?;
    let (size, mut sections) = (file.metadata().ok()?.len(), Sections::new());
    for (name, length) in index.lengths {
        let end = start.checked_add(length as u64).filter(|end| *end <= size)?;
        if wanted.contains(&name.as_str()) {
            let mut bytes = vec![0; length];
            file.read_exact_at(&mut bytes, start).ok()?;
            sections.insert(name, String::from_utf8(bytes).ok()?);
        }
        start = end;
    }
    Some(sections)
}

fn store(folder: &Path, stamp: Stamp, sections: &Sections) {
    let lengths = sections.iter().map(|(name, text)| (name.clone(), text.len())).collect();
    let mut text =
        serde_json::to_string(&Index { stamp, lengths }).expect("all keys are text") + "\n";
    text.extend(sections.values().map(String::as_str));
    // A folder that cannot be written to is only slower to read.
    let _ = write(&folder.join(FILE), text.as_bytes());
}
