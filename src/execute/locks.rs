//! Keeping xruns off each other's GPUs. Each GPU has a file to lock, and the kernel lets go of
//! a lock however its holder ends.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::linux;
use crate::paths::file_name;

pub(super) const FOLDER_VARIABLE: &str = "XRUN_LOCK_DIR";
/// Not `TMPDIR`, which differs between users and between jobs.
const DEFAULT_FOLDER: &str = "/tmp";

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "cannot lock {}: {cause}; set {FOLDER_VARIABLE} to a folder that all who share the GPU can write to",
    path.display()
)]
pub(super) struct Error {
    path: PathBuf,
    cause: String,
}

pub(super) struct Locks {
    pub folder: PathBuf,
}

/// Held until it is dropped.
pub(super) struct Lock(File);

impl Drop for Lock {
    /// Closing is not enough while a program that is just being started has a copy of the file.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl Locks {
    pub fn of_this_machine() -> Self {
        let folder = std::env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty());
        Self { folder: folder.map_or_else(|| DEFAULT_FOLDER.into(), PathBuf::from) }
    }

    /// `None` if another xrun is in the way.
    pub fn try_lock(&self, gpu: &str, is_exclusive: bool) -> Result<Option<Lock>, Error> {
        let path = self.path(gpu);
        let attempt = || {
            let file = open(&self.folder, &path)?;
            match if is_exclusive { file.try_lock() } else { file.try_lock_shared() } {
                Ok(()) => Ok(Some(Lock(file))),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        attempt().map_err(|error| Error { cause: error.to_string(), path })
    }

    /// The GPU and who has it, for a message.
    pub fn describe(&self, gpu: &str) -> String {
        let file = self.path(gpu).metadata();
        let mut holders = file.map(|file| linux::lock_holders(file.ino())).unwrap_or_default();
        holders.retain(|pid| *pid != std::process::id());
        let pids = Vec::from_iter(holders.iter().map(|pid| format!("pid {pid}"))).join(", ");
        let known = if pids.is_empty() { pids } else { format!(" ({pids})") };
        format!("{gpu}, in use by another xrun{known}")
    }

    fn path(&self, gpu: &str) -> PathBuf {
        self.folder.join(format!("xrun-{}.lock", file_name(gpu)))
    }
}

/// Linux refuses `O_CREAT` on another user's file in /tmp, so making the file is a step apart.
fn open(folder: &Path, path: &Path) -> io::Result<File> {
    let existing =
        || File::options().read(true).write(true).custom_flags(libc::O_NOFOLLOW).open(path);
    match existing() {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        opened => return opened,
    }
    fs::create_dir_all(folder)?;
    // It gets its name only once every user may open it.
    let new = tempfile::NamedTempFile::new_in(folder)?;
    new.as_file().set_permissions(Permissions::from_mode(0o666))?;
    match new.persist_noclobber(path) {
        Err(failed) if failed.error.kind() == ErrorKind::AlreadyExists => existing(),
        made => Ok(made?),
    }
}
