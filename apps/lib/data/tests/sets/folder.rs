//! A temporary folder of files, and ways to damage them.

use std::fs;
use std::path::Path;

use xrun_data::Error;

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn without(self, name: &str) -> Self {
        fs::remove_file(self.path().join(name)).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path().join(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The message is compared without the folder's own path.
    #[track_caller]
    pub fn assert_refused<T>(&self, by: impl Fn(&Path) -> Result<T, Error>, saying: &str) {
        let message = by(self.path()).err().expect("an error").to_string();
        let message = message.replace(&format!("{}/", self.path().display()), "");
        assert!(message.contains(saying), "{message}");
    }

    /// Cuts or changes one file at a time. The set must pass `check`, or be refused with a file and a fix.
    pub fn assert_survives_damage<T>(mut self, read: fn(&Path) -> Result<T, Error>, check: fn(T)) {
        let (mut random, names, mut refusals) = (fastrand::Rng::with_seed(7), self.names(), 0);
        for _ in 0..1500 {
            let name = random.choice(&names).unwrap();
            let whole = self.read(name);
            let mut bytes = whole.clone();
            // Half of the damage falls on the header.
            let reach = if random.bool() { bytes.len().min(16) } else { bytes.len() };
            let at = random.usize(..reach);
            match random.u8(..4) {
                0 => bytes.truncate(at),
                1 => bytes[at] = random.u8(..),
                2 => bytes[at] = *random.choice(b"\x00\xff\x7f9\n\"[,=.").unwrap(),
                _ => drop(bytes.splice(at..at, vec![b'9'; random.usize(1..20)])),
            }
            self = self.with(name, bytes);
            match read(self.path()).map_err(|error| error.to_string()) {
                Ok(set) => check(set),
                Err(message) => {
                    let named = names.iter().any(|name| message.contains(name));
                    assert!(named && message.contains("; "), "{message}");
                    refusals += 1;
                }
            }
            self = self.with(name, whole);
        }
        assert!((500..1500).contains(&refusals), "{refusals}");
    }
}

pub fn assert_whole_images(set: xrun_data::ImageSet) {
    for split in [&set.train, &set.test] {
        assert_eq!(split.image(split.len() - 1).len(), set.height * set.width * set.channels);
        assert!((0..split.len()).all(|index| usize::from(split.label(index)) < set.classes));
    }
}
