//! Replacing many files in one step.
//!
//! The new files are written and synced in a folder beside the runs, with a list of where they
//! belong. Renaming that folder is the step. They are then moved into place, by the next xrun if
//! this one does not live to do it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::file::{Error, Result, read};
use super::runs::lock_for_blessing;
use crate::output::say;
use crate::paths::{resolved, shown};

const STAGED: &str = "runs/.staged";
const COMMITTED: &str = "runs/.committed";
/// The paths that the files `0`, `1` and so on are for, each ended by a NUL.
const TARGETS: &str = "targets";

/// Changes to the golden files and baselines of one `reports/`. It keeps other blessers out, and
/// changes nothing unless it is committed.
pub struct Blessing {
    reports: PathBuf,
    targets: Vec<PathBuf>,
    _lock: File,
}

impl Blessing {
    pub fn begin(reports: &Path) -> Result<Self> {
        let _lock = lock_for_blessing(reports)?;
        let blessing = Self { reports: resolved(reports), targets: Vec::new(), _lock };
        if reports.join(COMMITTED).exists() {
            blessing.move_into_place()?;
            say(format_args!("completed a --bless of {} that was cut short", shown(reports)));
        }
        let staged = reports.join(STAGED);
        let _ = fs::remove_dir_all(&staged);
        fs::create_dir(&staged).map_err(writing(&staged))?;
        Ok(blessing)
    }

    /// Waits for a blessing that has been committed, or completes it if its xrun has died.
    pub fn recover(reports: &Path) -> Result<()> {
        if reports.join(COMMITTED).exists() { Self::begin(reports).map(drop) } else { Ok(()) }
    }

    /// Fails now if the file could not be replaced later.
    pub fn stage(&mut self, path: &Path, contents: &[u8]) -> Result<()> {
        if read(path)?.is_some_and(|old| old == contents) {
            return Ok(());
        }
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)
            .and_then(|()| Ok(access(folder, Access::WRITE_OK)?))
            .and_then(|()| {
                fs::write(self.reports.join(STAGED).join(self.targets.len().to_string()), contents)
            })
            .map_err(writing(path))?;
        self.targets.push(path.to_owned());
        Ok(())
    }

    pub fn commit(self) -> Result<()> {
        if self.targets.is_empty() {
            return Ok(());
        }
        let (staged, committed) = (self.reports.join(STAGED), self.reports.join(COMMITTED));
        // Relative paths stay right if the project is moved or copied before the next xrun.
        let targets = self.targets.iter().map(|it| it.strip_prefix(self.root()).unwrap_or(it));
        let list = Vec::from_iter(targets.flat_map(|it| [it.as_os_str().as_bytes(), b"\0"]));
        let commit = || {
            fs::write(staged.join(TARGETS), list.concat())?;
            staged.read_dir()?.try_for_each(|file| File::open(file?.path())?.sync_all())?;
            sync_folder(&staged)?;
            fs::rename(&staged, &committed)
        };
        commit().map_err(writing(&staged))?;
        self.move_into_place()
    }

    fn root(&self) -> &Path {
        self.reports.parent().unwrap_or(&self.reports)
    }

    /// Can be cut short and done again.
    fn move_into_place(&self) -> Result<()> {
        let committed = self.reports.join(COMMITTED);
        let list = read(&committed.join(TARGETS))?.unwrap_or_default();
        let targets = list.split(|byte| *byte == 0).filter(|path| !path.is_empty());
        let targets = Vec::from_iter(targets.map(|path| self.root().join(OsStr::from_bytes(path))));
        let unfinished = |path: &Path, error| {
            let then = "the next xrun will try to complete this --bless";
            Error::Write(path.to_owned(), io::Error::other(format!("{error}; {then}")))
        };
        let sync_above = |paths: &[PathBuf]| {
            let folders = BTreeSet::from_iter(paths.iter().flat_map(|it| it.ancestors().skip(1)));
            folders.into_iter().try_for_each(|it| sync_folder(it).map_err(|e| unfinished(it, e)))
        };
        sync_above(std::slice::from_ref(&committed))?;
        for (number, target) in targets.iter().enumerate() {
            let file = committed.join(number.to_string());
            if file.exists() {
                move_file(&file, target).map_err(|error| unfinished(target, error))?;
            }
        }
        sync_above(&targets)?;
        fs::remove_dir_all(&committed).map_err(writing(&committed))
    }
}

impl Drop for Blessing {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.reports.join(STAGED));
    }
}

fn writing(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Write(path.to_owned(), error)
}

fn move_file(file: &Path, target: &Path) -> io::Result<()> {
    fs::create_dir_all(target.parent().unwrap_or(target))?;
    match fs::rename(file, target) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            // Always the same name, so that doing this again takes up what a kill has left.
            let copy = target.with_file_name(".xrun-blessing");
            let copied = fs::copy(file, &copy).and_then(|_| File::open(&copy)?.sync_all());
            copied.and_then(|()| fs::rename(&copy, target)).inspect_err(|_| {
                let _ = fs::remove_file(&copy);
            })
        }
        moved => moved,
    }
}

/// Some file systems cannot, and a folder above the project may be closed to us.
fn sync_folder(folder: &Path) -> io::Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem, Unsupported};
    File::open(folder).and_then(|folder| folder.sync_all()).or_else(|error| match error.kind() {
        InvalidInput | PermissionDenied | ReadOnlyFilesystem | Unsupported => Ok(()),
        _ => Err(error),
    })
}
