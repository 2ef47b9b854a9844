//! The globs of `files` and `run.inputs`.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use ::glob::Pattern;
use walkdir::{DirEntry, WalkDir};

use crate::manifest::{Result, Scope, Template};
use crate::paths::{resolved, shown};

/// Folders that change by themselves, as programs run and as work is committed.
const RESTLESS: [&str; 2] = ["__pycache__", ".git"];

pub struct Glob {
    pattern: String,
    /// The same without its escapes.
    written: PathBuf,
}

impl Glob {
    /// The folder, and the values placed in the template, are text and no patterns.
    pub(super) fn render(folder: &Path, template: &Template, scope: &Scope) -> Result<Self> {
        let pattern = template.escaped(scope, |_, value| Pattern::escape(value))?;
        if let Err(error) = Pattern::new(&pattern) {
            let help = "write * for any name, **/ for any folders, and [[] for a [";
            return template.place.refuse(format!("not a valid glob: {}", error.msg), help);
        }
        let pattern = Path::new(&Pattern::escape(&folder.to_string_lossy())).join(pattern);
        let written = folder.join(template.text(scope)?);
        Ok(Self { pattern: pattern.to_string_lossy().into_owned(), written })
    }

    pub fn as_path(&self) -> &Path {
        &self.written
    }

    /// The files that match, and those at any depth in the folders that match. A restless folder
    /// counts only if the glob names it.
    pub fn files_within(&self) -> impl Iterator<Item = PathBuf> {
        let has = |path: &Path, name: &str| path.iter().any(|part| part == name);
        let is_wanted = move |entry: &DirEntry| {
            RESTLESS.iter().all(|name| !has(entry.path(), name) || has(&self.written, name))
        };
        // To the library, a last `**` matches only the folders below.
        let matches = ::glob::glob(self.pattern.strip_suffix("/**").unwrap_or(&self.pattern));
        let walk = move |path| WalkDir::new(path).into_iter().filter_entry(is_wanted);
        let entries = matches.into_iter().flatten().flatten().flat_map(walk);
        entries.flatten().map(|entry| entry.into_path()).filter(|path| path.is_file())
    }

    /// In natural order, in which `part-2` comes before `part-10`. Folders are left out, and so
    /// is a second way to one file, such as a link called `latest`.
    pub fn matches(&self) -> Result<Vec<PathBuf>, String> {
        let unreadable = |error: &dyn fmt::Display| format!("cannot search for {self}: {error}");
        let paths = ::glob::glob(&self.pattern).map_err(|error| unreadable(&error))?;
        let mut paths = paths.collect::<Result<Vec<_>, _>>().map_err(|error| unreadable(&error))?;
        paths.sort_by(|a, b| alphanumeric_sort::compare_path(a, b));
        let mut seen = HashSet::new();
        paths.retain(|path| !path.is_dir() && seen.insert(resolved(path)));
        Ok(paths)
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&shown(&self.written))
    }
}
