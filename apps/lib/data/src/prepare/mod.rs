//! Writes small sets in the readers' formats, so that the suites run with no download.
//!
//! Each function writes the same bytes every time, and refuses a folder that holds a user's own
//! set of that format. The three sets can share a folder.

mod images;
mod speech;

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::note::{Content, Kind, Note};
use crate::{Error, idx};

const CREDIT: &str = "UCI handwritten digits (Alpaydin and Kaynak, CC BY 4.0)";

/// 1,500 training and 297 test images of 28×28, in IDX, from the embedded digits.
pub fn mnist(folder: &Path) -> Result<(), Error> {
    for name in idx::FILES.as_flattened() {
        idx::spellings(name)[1..]
            .iter()
            .try_for_each(|other| must_not_hide(&folder.join(other)))?;
    }
    install(folder, Kind::Mnist, &format!("{CREDIT}, enlarged to 28×28"), &images::mnist())
}

/// 1,500 training and 297 test images of 32×32×3, in CIFAR-10's format, from the embedded digits.
pub fn cifar(folder: &Path) -> Result<(), Error> {
    must_not_hide(&folder.join(crate::cifar::SUBFOLDER))?;
    let description = format!("{CREDIT}, enlarged to 32×32 and tinted");
    install(folder, Kind::Cifar, &description, &images::cifar())
}

/// 6,000 training and 400 test frames of synthetic speech, with 33 features and 132 states, in HTK's formats.
pub fn speech(folder: &Path) -> Result<(), Error> {
    install(folder, Kind::Speech, "synthetic speech from a seeded generator", &speech::files())
}

fn not_ours(path: &Path) -> Error {
    Error::new(path, "belongs to a set that was not prepared here; prepare into another folder")
}

/// A reader would take the prepared files before those at `path`.
fn must_not_hide(path: &Path) -> Result<(), Error> {
    if path.exists() { Err(not_ours(path)) } else { Ok(()) }
}

/// The last file must be one that readers need: until it is there, they find no set.
fn install(folder: &Path, kind: Kind, description: &str, files: &[Content]) -> Result<(), Error> {
    fs::create_dir_all(folder).map_err(Error::of(folder))?;
    let earlier = kind.note(folder);
    let (mut outdated, mut wanted) = (Vec::new(), Vec::new());
    for (name, bytes) in files {
        let path = folder.join(name);
        match fs::read(&path) {
            Ok(found) if found == *bytes => continue,
            Ok(found) if earlier.as_ref().is_some_and(|note| note.lists(name, &found)) => {
                outdated.push(path.clone());
            }
            Ok(_) => return Err(not_ours(&path)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(Error::new(&path, error)),
        }
        wanted.push((path, bytes));
    }
    // The note vouches for every file that is there, wherever this is interrupted.
    for path in outdated {
        fs::remove_file(&path).map_err(Error::of(&path))?;
    }
    let (note_path, note) = (folder.join(kind.note_name()), Note::text(description, files));
    if !fs::read_to_string(&note_path).is_ok_and(|found| found == note) {
        write_whole(folder, &note_path, note.as_bytes()).map_err(Error::of(&note_path))?;
    }
    wanted
        .iter()
        .try_for_each(|(path, bytes)| write_whole(folder, path, bytes).map_err(Error::of(path)))
}

fn write_whole(folder: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}
