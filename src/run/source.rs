//! The copies that a run keeps of what it was made from: its manifests, and what was not committed.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::output::warn;
use crate::paths::resolved;
use crate::plan::Case;
use crate::record::{Revision, StoredDiff, StoredSource};
use crate::{revision, store};

const FOLDER: &str = "source";
const LARGEST_DIFF: u64 = 1 << 20;

/// Read before any build, during which the user may go on editing.
pub struct SourceCopies {
    /// By their paths in the folder of copies.
    files: Vec<(PathBuf, Vec<u8>)>,
    diff: Option<StoredDiff>,
}

impl SourceCopies {
    /// `git` is the state of `root`. Files keep their places, so `extends` holds among the copies.
    pub fn read(cases: &[Case], root: &Path, git: Option<&Revision>) -> store::Result<Self> {
        let (mut paths, mut presets) = (BTreeSet::new(), BTreeSet::new());
        for cases in cases.chunk_by(|a, b| std::ptr::eq(a.spec(), b.spec())) {
            let manifest = cases[0].manifest();
            paths.extend(manifest.sources.iter().cloned());
            paths.extend(cases[0].sweep.files.iter().map(|path| resolved(path)));
            paths.insert(manifest.root.join("xrun.toml"));
            presets.extend(manifest.presets.iter().map(|preset| (preset.name, preset.text)));
        }
        let preset =
            |(name, text): (_, &str)| (format!("xrun-presets/{name}.toml").into(), text.into());
        let mut files = Vec::from_iter(presets.into_iter().map(preset));
        let top = root.ancestors().find(|top| paths.iter().all(|path| path.starts_with(top)));
        for path in &paths {
            let below = path.components().skip(top.unwrap_or(root).components().count()).collect();
            files.extend(store::read(path)?.map(|text| (below, text)));
        }
        let diff = git.filter(|git| git.dirty).map(|git| match diff(root, &git.commit) {
            Ok(Some(diff)) => {
                files.push(("uncommitted.diff".into(), diff));
                StoredDiff::Stored
            }
            Ok(None) => StoredDiff::TooLarge,
            Err(_) => StoredDiff::Failed,
        });
        diff.iter().filter(|diff| !matches!(diff, StoredDiff::Stored)).for_each(warn);
        Ok(Self { files, diff })
    }

    pub fn store(self, run: &Path) -> store::Result<StoredSource> {
        for (path, text) in &self.files {
            store::write(&run.join(FOLDER).join(path), text)
                .inspect_err(|_| drop(std::fs::remove_dir_all(run)))?;
        }
        Ok(StoredSource {
            folder: format!("runs/{}/{FOLDER}", store::run_id(run)),
            diff: self.diff,
        })
    }
}

/// `None` if it is too large. Unlike `git diff`, this plumbing ignores the settings for colours,
/// prefixes and other tools, so `git apply` always takes its output.
fn diff(root: &Path, commit: &str) -> io::Result<Option<Vec<u8>>> {
    let mut git = revision::git(root);
    git.args(["diff-index", "--patch", "--binary", commit, "--"]);
    let mut git = git.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut diff = Vec::new();
    // Closing the pipe ends a git that has more to say.
    let read = git.stdout.take().map(|out| out.take(LARGEST_DIFF + 1).read_to_end(&mut diff));
    let status = git.wait()?;
    read.transpose()?;
    match diff.len() as u64 > LARGEST_DIFF {
        true => Ok(None),
        false if status.success() => Ok(Some(diff)),
        false => Err(io::Error::other(status.to_string())),
    }
}
