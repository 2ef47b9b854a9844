//! Files that a test may change.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

/// A temporary folder.
pub struct Folder(tempfile::TempDir);

impl Folder {
    /// One with no files.
    pub fn empty() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    /// Where it is.
    pub fn root(&self) -> &Path {
        self.0.path()
    }

    /// Where one of its files is.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// A file's content.
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Writes a file, and makes the folders that it lies in.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Folder {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Removes a file.
    pub fn remove(&self, name: &str) -> &Folder {
        fs::remove_file(self.path(name)).unwrap();
        self
    }

    /// What a JSON file holds.
    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    /// Sets a key of a JSON file.
    pub fn set(&self, name: &str, key: &str, value: Value) -> &Folder {
        let mut object = self.json(name);
        object[key] = value;
        self.write(name, object.to_string())
    }

    /// Compiles C into a shared library, which gets all that it does not define from `base`.
    pub fn build_library(&self, name: &str, source: &str, base: &str) -> &Folder {
        let mut cc = std::process::Command::new("cc");
        cc.args(["-shared", "-fPIC", "library.c", "-o", name, "-Wl,--no-as-needed"]);
        self.write("library.c", source);
        crate::succeed(cc.arg(format!("-l:{base}")).current_dir(self.root()));
        self
    }

    /// One with copies of the files under `source`.
    pub fn copy_of(source: &Path) -> Folder {
        let folder = Folder::empty();
        let mut copy = std::process::Command::new("cp");
        crate::succeed(copy.arg("-R").arg(source.join(".")).arg(folder.root()));
        folder
    }
}

/// A file's bytes with the first `old` in them replaced.
pub fn replaced(file: &[u8], old: &str, new: &str) -> Vec<u8> {
    let at = file.windows(old.len()).position(|bytes| bytes == old.as_bytes()).unwrap();
    [&file[..at], new.as_bytes(), &file[at + old.len()..]].concat()
}
