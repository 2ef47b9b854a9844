//! The note that marks a set as prepared. It lists the files' checksums, so that it stops
//! speaking for a set once a user has put their own files in its place.

use std::fs;
use std::path::Path;

use crc32fast::hash;

const VERSION: &str = "xrun prepared data, version 1";

/// A file's name and content.
pub(crate) type Content = (&'static str, Vec<u8>);

/// Each has its own note, so that they can share a folder.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Mnist,
    Cifar,
    Speech,
}

impl Kind {
    pub fn note_name(self) -> &'static str {
        match self {
            Self::Mnist => "prepared-mnist.txt",
            Self::Cifar => "prepared-cifar.txt",
            Self::Speech => "prepared-speech.txt",
        }
    }

    pub fn note(self, folder: &Path) -> Option<Note> {
        let text = fs::read_to_string(folder.join(self.note_name())).ok()?;
        let mut lines = text.lines();
        lines.next().filter(|first| *first == VERSION)?;
        let description = lines.next()?.into();
        let entry = |line: &str| {
            let (sum, name) = line.split_once(' ')?;
            Some((name.into(), u32::from_str_radix(sum, 16).ok()?))
        };
        Some(Note { description, files: lines.map(entry).collect::<Option<_>>()? })
    }

    /// What the set in `folder` is.
    pub fn describe(self, folder: &Path) -> String {
        let shown = folder.display();
        let Some(note) = self.note(folder) else { return format!("the set in {shown}") };
        let unchanged =
            |name| fs::read(folder.join(name)).is_ok_and(|bytes| note.lists(name, &bytes));
        match note.files.iter().filter(|(name, _)| unchanged(name)).count() {
            all if all == note.files.len() => note.description.clone(),
            0 => format!("the set in {shown}"),
            _ => format!("the set in {shown}, partly {}", note.description),
        }
    }
}

pub(crate) struct Note {
    description: String,
    files: Vec<(String, u32)>,
}

impl Note {
    pub fn text(description: &str, files: &[Content]) -> String {
        let entries = files.iter().map(|(name, bytes)| format!("{:08x} {name}\n", hash(bytes)));
        format!("{VERSION}\n{description}\n{}", entries.collect::<String>())
    }

    pub fn lists(&self, name: &str, bytes: &[u8]) -> bool {
        self.files.contains(&(name.into(), hash(bytes)))
    }
}
