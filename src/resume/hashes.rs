//! The hashes of programs and files.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use sha2::{Digest, Sha256};

use crate::execute::find_on_path;
use crate::plan::Recipe;
use crate::record::ProgramRecord;

/// Differs whenever a file has been written or replaced.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub size: u64,
    pub modified: (i64, i64),
    pub changed: (i64, i64),
    file: (u64, u64),
}

impl Stamp {
    /// `None` unless it is a regular file.
    pub fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some(Self {
            size: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
            file: (file.dev(), file.ino()),
        })
    }
}

/// Reads each file once, for as long as it stays the same.
#[derive(Default)]
pub struct Hashes {
    known: Mutex<HashMap<Stamp, Option<String>>>,
    /// By the program's name and the PATH that the manifest sets.
    found: Mutex<HashMap<(PathBuf, Option<String>), PathBuf>>,
}

impl Hashes {
    pub fn of(&self, path: &Path, stamp: Stamp) -> Option<String> {
        let hash = || {
            let mut hasher = Sha256::new();
            io::copy(&mut File::open(path).ok()?, &mut hasher).ok()?;
            Some(format!("{:x}", hasher.finalize()))
        };
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(stamp).or_insert_with(hash).clone()
    }

    /// The file that starting `program` for this recipe would run.
    pub fn program(&self, recipe: &Recipe, program: &Path) -> Option<ProgramRecord> {
        if recipe.app().is_none() && recipe.container.as_ref().is_some_and(|it| !it.shares(program))
        {
            return None;
        }
        let path =
            if program.is_absolute() { program.to_owned() } else { self.find(recipe, program)? };
        let sha256 = self.of(&path, Stamp::of(&path)?)?;
        Some(ProgramRecord { path: path.to_string_lossy().into_owned(), sha256 })
    }

    fn find(&self, recipe: &Recipe, name: &Path) -> Option<PathBuf> {
        let key = (name.to_owned(), recipe.own_path().cloned());
        let mut found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(path) = found.get(&key) {
            return Some(path.clone());
        }
        let search = key.1.clone().map(Into::into).or_else(|| std::env::var_os("PATH"))?;
        let (path, entry) = find_on_path(&search, &recipe.cwd, name)?;
        // A relative entry leads elsewhere from another recipe's folder.
        if entry.is_absolute() {
            found.insert(key, path.clone());
        }
        Some(path)
    }
}

pub fn hash_of_text(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}
