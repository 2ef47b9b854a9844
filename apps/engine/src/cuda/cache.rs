//! Results that are slow to make, kept on disk between runs. Losing them costs only time.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::device::Result;

/// The bytes stored for `key`, or else those from `make`, which are stored for next time.
pub fn cached(
    kind: &str,
    key: impl Hash,
    make: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let Some(folder) = folder().map(|folder| folder.join(kind)) else {
        return make();
    };
    let path = folder.join(format!("{:016x}", hash(key)));
    // The checksum at the end turns a damaged file into a miss.
    if let Ok(stored) = std::fs::read(&path)
        && let Some((bytes, checksum)) = stored.split_last_chunk()
        && *checksum == hash(bytes).to_le_bytes()
    {
        return Ok(bytes.to_vec());
    }
    let bytes = make()?;
    // A cache that cannot be written is no reason to stop.
    let _ = store(&folder, &path, &bytes);
    Ok(bytes)
}

fn folder() -> Option<PathBuf> {
    std::env::var_os("XRUN_CACHE_DIR")
        .map(PathBuf::from)
        .or_else(|| Some(dirs::cache_dir()?.join("xrun")))
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn store(folder: &Path, path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&[bytes, &hash(bytes).to_le_bytes()].concat())?;
    file.persist(path)?;
    Ok(())
}
