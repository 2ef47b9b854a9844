//! A line of an SCP file: `path`, `name=path` or `name=path[first,last]`.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::file::quoted;

pub(super) struct Entry {
    pub name: String,
    pub path: PathBuf,
    /// All of the file's, if `None`.
    pub frames: Option<RangeInclusive<u32>>,
}

impl Entry {
    /// Paths start from the list's `folder`, which `...` also stands for.
    pub fn parse(line: &str, folder: &Path) -> Result<Self> {
        let fix = "write name.mfc=path[first,last], with first ≤ last, or a path";
        let malformed = || format!("cannot read {}; {fix}", quoted(line));
        let unquoted = line.trim_matches('"').replace('\\', "/");
        let (name, source) = match unquoted.split_once('=') {
            Some((name, source)) => (Some(name.trim()), source.trim()),
            None => (None, &unquoted[..]),
        };
        let (path, frames) = match source.rsplit_once('[') {
            Some((path, range)) if !range.contains('/') => {
                (path, Some(parse_range(range).with_context(malformed)?))
            }
            _ => (source, None),
        };
        let path = path.strip_prefix(".../").unwrap_or(path);
        ensure!(!path.is_empty(), malformed());
        let name = without_extension(name.unwrap_or(path)).into();
        Ok(Self { name, path: folder.join(path), frames })
    }
}

fn parse_range(text: &str) -> Option<RangeInclusive<u32>> {
    let (first, last) = text.strip_suffix(']')?.split_once(',')?;
    let (first, last) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
    (first <= last).then_some(first..=last)
}

/// An utterance is `x.mfc` in the list, and `x.lab` among the labels.
pub(super) fn without_extension(name: &str) -> &str {
    match name.rsplit_once('.') {
        Some((stem, extension)) if !extension.contains('/') => stem,
        _ => name,
    }
}
