//! `attempts/*.jsonl`: a line for each finished attempt of a run. Each xrun that makes attempts
//! has a file of its own, as appending from several nodes is not safe on NFS.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;

use super::file::{Error, Result};
use crate::record::StoredAttempt;

const FOLDER: &str = "attempts";

#[derive(Default)]
pub(super) struct Journal(OnceLock<File>);

impl Journal {
    pub fn append(&self, run: &Path, attempt: &StoredAttempt) -> Result<()> {
        let append = || {
            let mut file = match self.0.get() {
                Some(file) => file,
                None => {
                    fs::create_dir_all(run.join(FOLDER))?;
                    let name = format!("{FOLDER}/{:016x}.jsonl", RandomState::new().hash_one(run));
                    let file = File::options().append(true).create(true).open(run.join(name))?;
                    self.0.get_or_init(|| file)
                }
            };
            // The line break comes first, so that a line that was cut costs no other.
            let mut line = vec![b'\n'];
            serde_json::to_writer(&mut line, attempt)?;
            file.write_all(&line)
        };
        append().map_err(|error| Error::Write(run.join(FOLDER), error))
    }
}

/// Those that can be read. The others are simply made again.
pub fn load_attempts(run: &Path) -> Vec<StoredAttempt> {
    let mut attempts = Vec::new();
    for file in fs::read_dir(run.join(FOLDER)).into_iter().flatten().flatten() {
        let bytes = fs::read(file.path()).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        attempts.extend(text.lines().filter_map(|line| serde_json::from_str(line).ok()));
    }
    attempts
}
