//! One model's part of huggingface_hub's cache.
//!
//! ```text
//! models--OWNER--NAME/refs/main              the commit in use
//!                     blobs/ETAG             a file's content
//!                     snapshots/COMMIT/FILE  a link to its blob
//!                     .no_exist/COMMIT/FILE  empty: the commit has no such file
//!                     trees/COMMIT.json      all the commit's files, from `snapshot_download`
//! .locks/models--OWNER--NAME/ETAG.lock
//! ```

use std::collections::HashMap;
use std::fmt;
use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::is_word;

/// Python's tools list and prune the blobs with this ending.
const INCOMPLETE: &str = ".incomplete";

pub struct Cache {
    folder: PathBuf,
    locks: PathBuf,
}

/// What the cache knows of a file.
pub enum Entry {
    Present(PathBuf),
    Absent,
    Unknown,
}

#[derive(Deserialize)]
struct Tree {
    format_version: u32,
    files: HashMap<String, IgnoredAny>,
}

impl Cache {
    pub fn new(root: &Path, model: &str) -> Cache {
        let name = format!("models--{}", model.replace('/', "--"));
        Cache { folder: root.join(&name), locks: root.join(".locks").join(name) }
    }

    pub fn main_commit(&self) -> Option<String> {
        let text = fs::read_to_string(self.folder.join("refs/main")).ok()?;
        is_word(text.trim()).then(|| text.trim().into())
    }

    pub fn entry(&self, commit: &str, file: &str) -> Entry {
        let path = self.place("snapshots", commit, file);
        let is_unlisted = |tree: Tree| tree.format_version == 1 && !tree.files.contains_key(file);
        if path.exists() {
            Entry::Present(path)
        } else if self.place(".no_exist", commit, file).exists()
            || self.tree(commit).is_some_and(is_unlisted)
        {
            Entry::Absent
        } else {
            Entry::Unknown
        }
    }

    pub fn blob(&self, etag: &str) -> PathBuf {
        self.folder.join("blobs").join(etag)
    }

    /// Where a blob grows. Not `ETAG.incomplete`, which some versions of huggingface_hub would
    /// complete without checking it.
    pub fn partial_blob(&self, etag: &str) -> PathBuf {
        self.blob(&format!("{etag}.xrun{INCOMPLETE}"))
    }

    /// Waits for any other download of this blob, Python's too. Some clusters' file systems have no
    /// locks, so it may give none.
    pub fn lock(&self, etag: &str) -> Option<File> {
        fs::create_dir_all(&self.locks).ok()?;
        let path = self.locks.join(format!("{etag}.lock"));
        let file = File::options().create(true).append(true).open(&path).ok()?;
        // As Python does, so that a group can share the cache.
        let _ = file.set_permissions(Permissions::from_mode(0o664));
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            eprintln!("waiting for another download, which holds {}", path.display());
            file.lock().ok()?;
        }
        Some(file)
    }

    /// Makes a blob a file of the commit, and gives that file's place.
    pub fn link(&self, commit: &str, file: &str, etag: &str) -> Result<PathBuf> {
        let path = self.place("snapshots", commit, file);
        let blob = format!("{}blobs/{etag}", "../".repeat(Path::new(file).iter().count() + 1));
        self.put(&path, |draft| symlink(&blob, draft))?;
        // It comes last, so that it never names a commit that has no snapshot.
        if self.main_commit().is_none() {
            self.put(&self.folder.join("refs/main"), |draft| fs::write(draft, commit))?;
        }
        Ok(path)
    }

    /// The mark only saves a request, so a cache that cannot be written does without.
    pub fn mark_absent(&self, commit: &str, file: &str) {
        let _ = self.put(&self.place(".no_exist", commit, file), |draft| fs::write(draft, ""));
    }

    fn place(&self, kind: &str, commit: &str, file: &str) -> PathBuf {
        self.folder.join(kind).join(commit).join(file)
    }

    fn tree(&self, commit: &str) -> Option<Tree> {
        let bytes = fs::read(self.folder.join(format!("trees/{commit}.json"))).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    /// Has `make` create a file where nothing reads it, and then moves it to `path` in one step.
    fn put(&self, path: &Path, make: impl Fn(&Path) -> io::Result<()>) -> Result<()> {
        let drafts = self.folder.join("blobs");
        let put = || {
            fs::create_dir_all(&drafts)?;
            fs::create_dir_all(path.parent().unwrap_or(path))?;
            let draft = tempfile::Builder::new().suffix(INCOMPLETE).make_in(&drafts, &make)?;
            io::Result::Ok(draft.persist(path)?)
        };
        put().with_context(|| unwritable(path))
    }
}

pub fn unwritable(path: &Path) -> String {
    format!("cannot write {} (HF_HUB_CACHE chooses another cache)", path.display())
}

impl fmt::Display for Cache {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.folder.display().fmt(out)
    }
}
