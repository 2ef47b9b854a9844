//! The folders of a case's attempts, which followers and readers find side by side, by number.
//!
//! Kept attempts may be from several runs, or in another order. They are then hard-linked into
//! this run, as `..` would lead from a symbolic link to the outdated ones.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::WalkDir;

use super::CaseRun;
use crate::paths::shown;
use crate::plan::Target;
use crate::record::Status;
use crate::run::Context;

/// In such a folder, a link to the one in which the attempt was made.
const ORIGIN: &str = "xrun.origin";

impl CaseRun<'_, '_> {
    /// Where the attempts go, within a folder of the case.
    fn folder_in(&self, case_dir: &Path) -> PathBuf {
        self.tried()
            .map_or_else(|| case_dir.to_owned(), |value| case_dir.join(format!("at-{value}")))
    }

    pub(super) fn own_folder(&self, context: &Context) -> PathBuf {
        self.folder_in(&context.folder.case_dir(self.index, &self.case.name))
    }

    /// One attempt goes by its origin, which stays the same whatever becomes of the others.
    pub(super) fn folder_of(&self, Target { case, turn }: Target) -> PathBuf {
        let last = self.after.get(&case).cloned().unwrap_or_default();
        let folder = turn.map(|turn| origin(last.with_file_name((turn + 1).to_string())));
        folder.unwrap_or(last)
    }

    /// Finds or makes a folder with all its attempts. That of an earlier run keeps its followers.
    pub(super) fn settle_folder(
        &mut self,
        context: &Context,
        fill: fn(&Path, &Path) -> io::Result<()>,
    ) {
        let Some(attempts) = self.record.measured.attempts.as_ref().filter(|_| self.kept > 0)
        else {
            return;
        };
        let dirs = || {
            (1..).zip(&attempts.each).map(|(n, it): (usize, _)| (n.to_string(), Path::new(&it.dir)))
        };
        let has = |path: PathBuf, dir: &Path| path == dir || origin(path) == dir;
        let mut earlier = self.stock().folders.iter().rev().map(|folder| self.folder_in(folder));
        let earlier = earlier.find(|folder| dirs().all(|(name, dir)| has(folder.join(name), dir)));
        let folder = earlier.map(Ok).unwrap_or_else(|| {
            let own = self.own_folder(context);
            for (name, dir) in dirs().filter(|(name, dir)| !has(own.join(name), dir)) {
                fs::create_dir_all(own.join(&name))?;
                fill(dir, &own.join(&name))?;
                symlink(dir, own.join(name).join(ORIGIN))?;
            }
            io::Result::Ok(own)
        });
        let last = dirs().find(|(_, dir)| *dir == Path::new(&self.record.measured.dir));
        match (folder, last) {
            (Ok(folder), Some((name, _))) => {
                self.record.measured.dir = folder.join(name).to_string_lossy().into_owned();
            }
            (Err(error), _) if self.record.verdict.status == Status::Passed => {
                let own = shown(&self.own_folder(context));
                self.record.fail(format!("cannot link the kept attempts into {own}: {error}"));
            }
            _ => {}
        }
    }
}

fn origin(dir: PathBuf) -> PathBuf {
    dir.join(ORIGIN).read_link().unwrap_or(dir)
}

/// Copies where the file system has no hard links.
pub(super) fn link_all(from: &Path, to: &Path) -> io::Result<()> {
    for entry in WalkDir::new(from).min_depth(1) {
        let entry = entry?;
        let (old, kind) = (entry.path(), entry.file_type());
        let new = to.join(old.strip_prefix(from).unwrap_or(old));
        if kind.is_dir() {
            fs::create_dir(new)?;
        } else if kind.is_symlink() {
            symlink(old.read_link()?, new)?;
        } else if kind.is_file() && fs::hard_link(old, &new).is_err() {
            fs::copy(old, new)?;
        }
    }
    Ok(())
}
