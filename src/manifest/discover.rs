//! From the paths on the command line to manifest files, and from a manifest to its root.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use walkdir::WalkDir;

use super::error::{Error, Result};

pub(super) const NOT_A_MANIFEST: &str = "every *.toml in a folder is taken for a manifest; \
    if this is none, name the manifests, or keep them in a folder of their own";

/// The canonical path of each manifest, once, in the order given.
pub fn discover(paths: &[PathBuf], reports: Option<&Path>) -> Result<IndexSet<PathBuf>> {
    let reports = reports.and_then(|folder| folder.canonicalize().ok());
    let mut found = IndexSet::new();
    for path in paths {
        let unreadable = |error: &dyn std::fmt::Display| {
            Error::new(format!("cannot read {}: {error}", path.display()))
        };
        let start = path.canonicalize().map_err(|error| unreadable(&error))?;
        if !start.is_dir() {
            found.insert(start);
            continue;
        }
        let entries = WalkDir::new(&start).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| {
            entry.depth() == 0 || !is_left_out(entry.path(), reports.as_deref())
        }) {
            let entry = entry.map_err(|error| unreadable(&error))?;
            let path = entry.path();
            if path.extension().is_some_and(|end| end == "toml") && path.is_file() {
                found.insert(path.canonicalize().map_err(|error| unreadable(&error))?);
            }
        }
    }
    // `xrun *.toml` in the root takes in the file that marks it.
    found.retain(|path| !path.ends_with("xrun.toml"));
    Ok(found)
}

/// Shared parts, hidden files, other tools' settings, and xrun's own results, some of which are TOML.
fn is_left_out(path: &Path, reports: Option<&Path>) -> bool {
    let is_reports = |folder: &Path| folder.ends_with("reports") || Some(folder) == reports;
    match &*path.file_name().unwrap_or_default().to_string_lossy() {
        "common" | "Cargo.toml" | "pyproject.toml" => true,
        "baselines" | "golden" | "runs" => path.parent().is_some_and(is_reports),
        "source" => path.with_file_name("run.json").exists(),
        name => name.starts_with('.'),
    }
}

/// The nearest folder with `xrun.toml` or `.git`, from `folder` up; else `folder` itself.
pub fn root(folder: &Path) -> &Path {
    folder.ancestors().find(|folder| is_root(folder)).unwrap_or(folder)
}

pub fn is_root(folder: &Path) -> bool {
    folder.join("xrun.toml").exists() || folder.join(".git").exists()
}
