//! Results that are slow to make, kept on disk between runs. Losing them costs only time.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::PathBuf;

/// The place for one result: a folder, if the user has a cache, and a file name.
pub struct Entry(Option<PathBuf>, String);

impl Entry {
    pub fn new(kind: &str, key: impl Hash) -> Entry {
        let root = std::env::var_os("XRUN_CACHE_DIR")
            .map(PathBuf::from)
            .or_else(|| Some(dirs::cache_dir()?.join("xrun")));
        Entry(root.map(|root| root.join(kind)), format!("{:016x}", hash(key)))
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let stored = std::fs::read(self.0.as_ref()?.join(&self.1)).ok()?;
        // The checksum at the end turns a damaged file into a miss.
        let (bytes, checksum) = stored.split_last_chunk()?;
        (*checksum == hash(bytes).to_le_bytes()).then(|| bytes.to_vec())
    }

    pub fn write(&self, bytes: &[u8]) {
        let write = |folder: &PathBuf| -> std::io::Result<()> {
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&[bytes, &hash(bytes).to_le_bytes()].concat())?;
            file.persist(folder.join(&self.1))?;
            Ok(())
        };
        // A cache that cannot be written is no reason to stop.
        let _ = self.0.as_ref().map(write);
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
