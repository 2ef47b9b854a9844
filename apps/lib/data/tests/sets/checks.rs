//! What every reader must do with bad and damaged files.

use std::collections::BTreeSet;
use std::path::Path;

use xrun_data::Error;
use xrun_testing::Folder;

pub fn names(folder: &Folder) -> BTreeSet<String> {
    let entries = folder.root().read_dir().unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// The message is compared without the folder's own path.
#[track_caller]
pub fn refuses<T>(folder: &Folder, by: impl Fn(&Path) -> Result<T, Error>, saying: &str) {
    let message = by(folder.root()).err().expect("an error").to_string();
    let message = message.replace(&format!("{}/", folder.root().display()), "");
    assert!(message.contains(saying), "{message}");
}

/// Cuts or changes one file at a time. The set must pass `check`, or be refused with a file and a fix.
pub fn assert_survives_damage<T>(
    folder: &Folder,
    read: fn(&Path) -> Result<T, Error>,
    check: fn(T),
) {
    let (mut random, names, mut refusals) = (fastrand::Rng::with_seed(7), names(folder), 0);
    for _ in 0..1500 {
        let name = random.choice(&names).unwrap();
        let whole = folder.read(name);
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
        folder.write(name, bytes);
        match read(folder.root()).map_err(|error| error.to_string()) {
            Ok(set) => check(set),
            Err(message) => {
                let named = names.iter().any(|name| message.contains(name));
                assert!(named && message.contains("; "), "{message}");
                refusals += 1;
            }
        }
        folder.write(name, whole);
    }
    assert!((500..1500).contains(&refusals), "{refusals}");
}

pub fn assert_whole_images(set: xrun_data::ImageSet) {
    for split in [&set.train, &set.test] {
        assert_eq!(split.image(split.len() - 1).len(), set.height * set.width * set.channels);
        assert!((0..split.len()).all(|index| usize::from(split.label(index)) < set.classes));
    }
}
