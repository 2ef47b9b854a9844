//! The binary version of CIFAR-10: records of a label and a red, a green and a blue plane.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail, ensure};

use crate::file::require_folder;
use crate::images::CLASSES;
use crate::note::Kind;
use crate::{Error, ImageSet, Images};

pub(crate) const TRAIN_FILES: [&str; 5] = [
    "data_batch_1.bin",
    "data_batch_2.bin",
    "data_batch_3.bin",
    "data_batch_4.bin",
    "data_batch_5.bin",
];
pub(crate) const TEST_FILE: &str = "test_batch.bin";
/// What the archive unpacks to.
pub(crate) const SUBFOLDER: &str = "cifar-10-batches-bin";
pub(crate) const SIDE: usize = 32;
const PLANE: usize = SIDE * SIDE;
const RECORD: usize = 1 + 3 * PLANE;
/// The images in each of the archive's batches.
const BATCH: usize = 10_000;
const USE_BINARY: &str = "unpack the binary version, cifar-10-binary.tar.gz";

/// Reads the six batches from `folder`, or from `cifar-10-batches-bin` in it.
pub fn read(folder: &Path) -> Result<ImageSet, Error> {
    require_folder(folder)?;
    let inner = folder.join(SUBFOLDER);
    let folder =
        if inner.is_dir() && !folder.join(TRAIN_FILES[0]).exists() { &inner } else { folder };
    check_archive(folder)?;
    let (mut train, mut test) = (Images::default(), Images::default());
    let mut counts = Vec::new();
    for path in TRAIN_FILES.map(|name| folder.join(name)) {
        counts.push((append(folder, &path, &mut train).map_err(Error::of(&path))?, path));
    }
    warn_if_uneven(&counts);
    let path = folder.join(TEST_FILE);
    append(folder, &path, &mut test).map_err(Error::of(&path))?;
    let (description, classes) = (Kind::Cifar.describe(folder), CLASSES.into());
    Ok(ImageSet { description, height: SIDE, width: SIDE, channels: 3, classes, train, test })
}

/// A batch has no header, so only in the archive, which has a `readme.html`, is its length known.
fn check_archive(folder: &Path) -> Result<(), Error> {
    let length = |path: &Path| path.metadata().map_or(0, |file| file.len() as usize);
    let mut odd = Vec::from_iter(TRAIN_FILES.iter().chain([&TEST_FILE]).map(|it| folder.join(it)));
    odd.retain(|path| length(path) != BATCH * RECORD);
    match &odd[..] {
        [path] if folder.join("readme.html").exists() => match length(path) / RECORD {
            count @ 1..BATCH => Err(Error::of(path)(anyhow!(
                "cut short: it has {count} of CIFAR-10's {BATCH} images; unpack it again, or \
                 remove readme.html if the set is your own"
            ))),
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}

/// The batches may differ by what is left over when a set is split in five.
fn warn_if_uneven(counts: &[(usize, PathBuf)]) {
    if let (Some((least, path)), Some((most, _))) = (counts.iter().min(), counts.iter().max())
        && most - least >= TRAIN_FILES.len()
    {
        let path = path.display();
        eprintln!(
            "warning: {path} may be cut short: it ends after image {least}, and another \
             training batch has {most}"
        );
    }
}

/// Gives the number of images in the file.
fn append(folder: &Path, path: &Path, images: &mut Images) -> anyhow::Result<usize> {
    if !path.exists() {
        let pickles = ["data_batch_1", "cifar-10-batches-py", "cifar-10-python.tar.gz"];
        let cause = match pickles.into_iter().find(|name| folder.join(name).exists()) {
            Some(found) => format!("{found} is the Python version, of pickles"),
            None => {
                format!("the folder needs data_batch_1.bin to data_batch_5.bin and {TEST_FILE}")
            }
        };
        bail!("missing: {cause}; {USE_BINARY}");
    }
    let bytes = fs::read(path)?;
    ensure!(!matches!(bytes[..], [0x80, 2..=5, ..]), "a Python pickle; {USE_BINARY}");
    let (records, rest) = bytes.as_chunks::<RECORD>();
    let (number, has) = (records.len() + 1, rest.len());
    ensure!(
        !records.is_empty() && rest.is_empty(),
        "cut short, or not CIFAR-10: image {number} has {has} of its {RECORD} bytes; {USE_BINARY}"
    );
    for (number, [label, planes @ ..]) in (1..).zip(records) {
        ensure!(*label < CLASSES, "image {number} has label {label}, not 0 to 9; {USE_BINARY}");
        images.labels.push(*label);
        for at in 0..PLANE {
            images.pixels.extend_from_slice(&[0, PLANE, 2 * PLANE].map(|plane| planes[plane + at]));
        }
    }
    Ok(records.len())
}
