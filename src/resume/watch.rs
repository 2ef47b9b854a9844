//! The files that `--resume` watches: those of `run.inputs`, and those that a command names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::hashes::{Hashes, Stamp};
use crate::manifest::Program;
use crate::paths::resolved;
use crate::plan::{Case, Recipe};
use crate::record::Marks;

/// A larger file, such as a model, is known by its size and times instead.
const LARGEST_HASHED: u64 = 16 << 20;

/// The watched files, just before their programs start.
#[derive(Default)]
pub struct Watch {
    pub files: Marks,
    /// The paths that may turn out to be outputs.
    pub(super) named: BTreeMap<PathBuf, Option<Stamp>>,
}

impl Watch {
    pub fn of(hashes: &Hashes, case: &Case, recipes: &[Recipe]) -> Self {
        let (mut named, mut certain) = (BTreeMap::new(), BTreeSet::new());
        for recipe in recipes.iter().flat_map(Recipe::all_programs) {
            named.extend(paths_in(recipe).map(|path| (path, None)));
            certain.extend(recipe.inputs.iter().flat_map(|glob| glob.files_within()));
        }
        // A wide glob must not take in xrun's own files, or the manifest.
        let manifest = case.manifest();
        let is_own = |path: PathBuf| {
            let reports = resolved(&manifest.reports);
            ["runs", "baselines", "golden"].iter().any(|own| path.starts_with(reports.join(own)))
                || manifest.sources.contains(&path)
        };
        certain.retain(|path| !is_own(resolved(path)));
        certain.extend(recipes.iter().flat_map(Recipe::all_programs).filter_map(script_of));
        named.iter_mut().for_each(|(path, stamp)| *stamp = Stamp::of(path));
        let stamps = certain.iter().map(|path| (path, Stamp::of(path)));
        let stamps = stamps.chain(named.iter().map(|(path, stamp)| (path, *stamp)));
        let marks = stamps.filter_map(|(path, stamp)| {
            Some((text(path), mark(hashes, path, stamp?, &manifest.reports)))
        });
        let files = marks.collect();
        named.retain(|path, stamp| stamp.is_none() || !certain.contains(path));
        Self { files, named }
    }

    /// The named files that have changed since.
    pub fn outputs(&self) -> impl Iterator<Item = String> {
        let written = self.named.iter().filter(|(path, before)| Stamp::of(path) != **before);
        written.map(|(path, _)| text(path))
    }

    /// Whether it is watched only for being named, and so might be an output.
    pub(super) fn is_named(&self, path: &str) -> bool {
        self.named.contains_key(Path::new(path))
    }
}

/// An interpreter's script that changes under it has been edited, not written.
fn script_of(recipe: &Recipe) -> Option<PathBuf> {
    let is_on_path =
        matches!(&recipe.program, Program::Command(name) if Path::new(name).is_relative());
    recipe.args.first().filter(|_| is_on_path).map(|script| recipe.cwd.join(script))
}

/// Each argument and variable: whole, after its `=`, and word by word.
fn paths_in<'a>(recipe: &'a Recipe) -> impl Iterator<Item = PathBuf> + 'a {
    let words =
        recipe.args.iter().chain(recipe.env.iter().map(|(_, value)| value)).flat_map(|text| {
            let value = text.split_once('=').map(|(_, value)| value);
            let words = text.split(|c: char| c.is_whitespace() || "=,;|&<>()'\"".contains(c));
            std::iter::once(text.as_str()).chain(value).chain(words)
        });
    words.filter(|word| !word.is_empty()).map(|word| recipe.cwd.join(word))
}

fn mark(hashes: &Hashes, path: &Path, stamp: Stamp, reports: &Path) -> String {
    // The files of /proc have no size, and reading some of them never ends.
    if stamp.size == 0 {
        return "empty".to_owned();
    }
    if let Some(hash) = (stamp.size <= LARGEST_HASHED).then(|| hashes.of(path, stamp)).flatten() {
        return hash;
    }
    let [modified, changed] = [stamp.modified, stamp.changed].map(|(s, ns)| format!("{s}.{ns:09}"));
    // Linking a kept attempt into a later run gives its files a new time of change.
    match resolved(path).starts_with(resolved(&reports.join("runs"))) {
        true => format!("{} bytes at {modified}", stamp.size),
        false => format!("{} bytes at {modified}, changed {changed}", stamp.size),
    }
}

/// The paths whose marks differ, or that only one side has.
pub(super) fn differences<'a>(then: &'a Marks, now: &'a Marks) -> impl Iterator<Item = &'a String> {
    // The first release did not note when a large file was changed, only the time that it bears.
    let is_same = |path| then.get(path).zip(now.get(path)).is_some_and(|(a, b)| b.starts_with(a));
    then.keys().chain(now.keys()).filter(move |path| !is_same(*path))
}

/// For a file that was not watched at that time.
pub(super) fn is_untouched_since(path: &str, time: SystemTime) -> bool {
    let time = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let time = (time.as_secs() as i64, i64::from(time.subsec_nanos()));
    Stamp::of(Path::new(path)).is_some_and(|stamp| stamp.changed < time)
}

pub(super) fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
