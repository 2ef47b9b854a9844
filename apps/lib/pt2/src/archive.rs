//! The zip archive, whose entries are read in place.

use std::collections::HashMap;
use std::fs::File;
use std::io::Cursor;
use std::ops::Range;
use std::path::Path;

use memmap2::Mmap;
use serde::de::DeserializeOwned;
use zip::read::{ArchiveOffset, Config};
use zip::{CompressionMethod, ZipArchive};

use crate::error::{Fault, Result};

/// An entry that gives away another of PyTorch's archives, and what that archive is.
const OTHER_ARCHIVES: [(&str, &str); 3] = [
    ("constants.pkl", "a TorchScript module"),
    ("data.pkl", "a file of torch.save"),
    ("data/aotinductor/", "a package of AOTInductor"),
];

pub struct Archive {
    pub bytes: Mmap,
    /// By their paths within the one folder that holds them all.
    entries: HashMap<String, Entry>,
}

struct Entry {
    range: Range<usize>,
    crc: u32,
    is_compressed: bool,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Archive> {
        if path.is_dir() {
            return Err(Fault::Folder);
        }
        // SAFETY: like any reader of a mapped file, we rely on nobody cutting it meanwhile.
        let bytes = unsafe { Mmap::map(&File::open(path)?) }?;
        match &bytes[..] {
            [b'P', b'K', ..] => {}
            [0x80, 2..=5, 0x8a | 0x95, ..] => return Err(Fault::Other("a file of torch.save")),
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => return Err(Fault::Other("a safetensors file")),
            text if text.starts_with(b"version https://git-lfs") => return Err(Fault::Pointer),
            _ => return Err(Fault::Unknown),
        }
        let entries = list(&bytes).map_err(|error| Fault::Damaged(error.to_string()))?;
        Ok(Archive { bytes, entries })
    }

    pub fn has(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    /// Why an archive has no exported program.
    pub fn what_else(&self) -> Fault {
        let holds = |start: &str| self.entries.keys().any(|name| name.starts_with(start));
        match OTHER_ARCHIVES.iter().find(|(entry, _)| holds(entry)) {
            Some((_, what)) => Fault::Other(what),
            None if holds("serialized_exported_program") => Fault::PickledWeights,
            None => Fault::Unknown,
        }
    }

    /// Where an entry lies, once it has been found whole.
    pub fn find(&self, name: &str) -> Result<Range<usize>> {
        let damaged = |how| Fault::Damaged(format!("`{name}` {how}"));
        let entry = self.entries.get(name).ok_or_else(|| damaged("is missing"))?;
        if entry.is_compressed {
            return Err(Fault::Compressed(name.into()));
        }
        let bytes = self.bytes.get(entry.range.clone()).ok_or_else(|| damaged("ends early"))?;
        // PyTorch can be told to leave the checksums out.
        if entry.crc != 0 && crc32fast::hash(bytes) != entry.crc {
            return Err(damaged("fails its checksum"));
        }
        Ok(entry.range.clone())
    }

    /// How many storages an entry holds that is itself a file of `torch.save`.
    pub fn storages(&self, name: &str) -> Option<usize> {
        let entries = list(&self.bytes[self.find(name).ok()?]).ok()?;
        Some(entries.keys().filter(|name| name.starts_with("data/")).count())
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_slice(&self.bytes[self.find(name)?])
            .map_err(|error| Fault::Malformed(format!("{name}: {error}")))
    }
}

fn list(bytes: &[u8]) -> zip::result::ZipResult<HashMap<String, Entry>> {
    // A guess at the offset is misled by PyTorch's zip64 records, for some lengths of the file's name.
    let config = Config { archive_offset: ArchiveOffset::Known(0) };
    let mut archive = ZipArchive::with_config(config, Cursor::new(bytes))?;
    let entries = (0..archive.len()).map(|index| {
        let file = archive.by_index_raw(index)?;
        let path = String::from_utf8_lossy(file.name_raw());
        let name = path.split_once('/').map_or(&*path, |(_, within)| within).to_owned();
        let start = file.data_start().unwrap_or(u64::MAX) as usize;
        let range = start..start.saturating_add(file.size() as usize);
        let is_compressed = file.compression() != CompressionMethod::Stored;
        Ok((name, Entry { range, crc: file.crc32(), is_compressed }))
    });
    entries.collect()
}
