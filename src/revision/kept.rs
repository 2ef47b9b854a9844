//! The folders in which checkouts are kept between runs. One xrun at a time holds each.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Hidden, so that searches for manifests, tests and packages pass it by.
pub(super) const FOLDER: &str = ".revisions";

pub struct Kept {
    pub(super) folder: PathBuf,
    _lock: File,
}

/// The folders under `reports`, whether or not they are in use.
pub fn kept(reports: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(reports.join("runs").join(FOLDER)).into_iter().flatten().flatten();
    let mut folders = Vec::from_iter(entries.map(|it| it.path()).filter(|it| it.is_dir()));
    folders.sort();
    folders
}

impl Kept {
    /// Makes the folder if need be. `None` if another xrun holds it.
    pub fn hold(folder: &Path) -> io::Result<Option<Self>> {
        fs::create_dir_all(folder)?;
        let lock = File::create(folder.join("lock"))?;
        // Some cluster file systems have no locks, and a single xrun needs none.
        let is_held = matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        let was_deleted = lock.metadata()?.nlink() == 0;
        Ok((!is_held && !was_deleted).then(|| Self { folder: folder.to_owned(), _lock: lock }))
    }

    pub(super) fn tree(&self) -> PathBuf {
        self.folder.join("tree")
    }

    /// It exists only while the tree is whole, so a kill leaves nothing that is trusted later.
    fn mark(&self) -> PathBuf {
        self.folder.join("whole")
    }

    /// Before the tree is changed. One that was left half made is thrown away.
    pub(super) fn begin(&self) -> io::Result<()> {
        match fs::remove_file(self.mark()) {
            Err(_) if self.tree().exists() => fs::remove_dir_all(self.tree()),
            _ => Ok(()),
        }
    }

    pub(super) fn finish(&self) -> io::Result<()> {
        fs::write(self.mark(), "")
    }

    /// The time since a run last took it.
    pub fn age(&self) -> Duration {
        let used = self.mark().metadata().and_then(|it| it.modified());
        used.map_or(Duration::MAX, |used| used.elapsed().unwrap_or_default())
    }

    pub fn delete(self) -> io::Result<()> {
        // The mark goes first, then the tree, and the lock last.
        let _ = fs::remove_file(self.mark());
        self.begin()?;
        fs::remove_dir_all(&self.folder)
    }
}
