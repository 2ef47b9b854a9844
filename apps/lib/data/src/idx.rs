//! IDX, the format of MNIST and Fashion-MNIST.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail, ensure};
use flate2::bufread::MultiGzDecoder;

use crate::file::require_folder;
use crate::images::CLASSES;
use crate::note::Kind;
use crate::{Error, ImageSet, Images};

/// The images and labels for training, then those for testing.
pub(crate) const FILES: [[&str; 2]; 2] = [
    ["train-images-idx3-ubyte", "train-labels-idx1-ubyte"],
    ["t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"],
];
const UNSIGNED_BYTE: u8 = 8;
const GZIP: [u8; 2] = [0x1f, 0x8b];
/// A small gzip file can unpack to any size.
const MOST_BYTES: u128 = 2 << 30;

/// Reads the four files of MNIST, or of a set like it, from `folder`.
pub fn read(folder: &Path) -> Result<ImageSet, Error> {
    require_folder(folder)?;
    let (train, [height, width]) = read_split(folder, FILES[0], None)?;
    let (test, _) = read_split(folder, FILES[1], Some([height, width]))?;
    let description = Kind::Mnist.describe(folder);
    Ok(ImageSet { description, height, width, channels: 1, classes: CLASSES.into(), train, test })
}

/// The names that a file goes by, in the order in which they are tried.
pub(crate) fn spellings(name: &str) -> [String; 4] {
    let dotted = name.replace("-idx", ".idx");
    [name.into(), format!("{name}.gz"), dotted.clone(), format!("{dotted}.gz")]
}

fn find(folder: &Path, name: &str) -> Result<PathBuf, Error> {
    let mut paths = spellings(name).into_iter().map(|name| folder.join(name));
    paths.find(|path| path.is_file()).ok_or_else(|| {
        let files = FILES.as_flattened().join(", ");
        Error::new(&folder.join(name), format!("missing; the folder needs {files}, gzipped or not"))
    })
}

fn read_split(
    folder: &Path,
    [images, labels]: [&str; 2],
    wanted: Option<[usize; 2]>,
) -> Result<(Images, [usize; 2]), Error> {
    let (images_path, labels_path) = (find(folder, images)?, find(folder, labels)?);
    let ([count, height, width], pixels) =
        read_array(&images_path).map_err(Error::of(&images_path))?;
    let ([label_count], labels) = read_array(&labels_path).map_err(Error::of(&labels_path))?;
    if let Some([rows, columns]) = wanted.filter(|&wanted| wanted != [height, width]) {
        let problem = format!(
            "images of {height}×{width}, but those for training are {rows}×{columns}; use the files of one set"
        );
        return Err(Error::new(&images_path, problem));
    }
    if label_count != count {
        let problem = format!(
            "{label_count} labels for the {count} images of {}; use the files of one set",
            images_path.display()
        );
        return Err(Error::new(&labels_path, problem));
    }
    if let Some((number, label)) = (1..).zip(&labels).find(|(_, label)| **label >= CLASSES) {
        let problem =
            format!("image {number} has label {label}; use a set with labels from 0 to 9");
        return Err(Error::new(&labels_path, problem));
    }
    Ok((Images { pixels, labels }, [height, width]))
}

fn read_array<const AXES: usize>(path: &Path) -> anyhow::Result<([usize; AXES], Vec<u8>)> {
    let mut file = BufReader::new(File::open(path)?);
    // By content, since browsers unpack a download and keep its name.
    let zipped = file.fill_buf()?.starts_with(&GZIP);
    let mut file: Box<dyn Read> =
        if zipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let again = "download or copy it again";
    // Memory grows with what the file holds, not with what it claims.
    let mut take = |limit: usize| {
        let mut bytes = Vec::new();
        let read = file.by_ref().take(limit as u64).read_to_end(&mut bytes);
        read.map(|_| bytes).map_err(|error| anyhow!("cut short or damaged ({error}); {again}"))
    };

    let (header, magic) = (take(4 + 4 * AXES)?, [0, 0, UNSIGNED_BYTE, AXES as u8]);
    if let Some(start) = header.first_chunk::<4>().filter(|&start| *start != magic) {
        let content = if AXES == 1 { "labels" } else { "images" };
        bail!(
            "not an IDX file of {content}: it starts with {start:02x?}, not {magic:02x?}; put the set's own file here"
        );
    }
    let end = header.len();
    ensure!(end == 4 + 4 * AXES, "cut short in its header, at byte {end}; {again}");
    let (words, _) = header.as_chunks();
    let shape: [usize; AXES] = std::array::from_fn(|i| u32::from_be_bytes(words[i + 1]) as usize);
    let claimed: u128 = shape.iter().map(|&length| length as u128).product();
    let fits = (1..=MOST_BYTES).contains(&claimed);
    ensure!(fits, "its header gives the shape {shape:?}; use a file of 1 byte to 2 GiB");
    // Reading past the end also makes gzip check its sum.
    let bytes = take(claimed as usize + 1)?;
    if bytes.len() != claimed as usize {
        let is_longer = bytes.len() > claimed as usize;
        let found = if is_longer { "more".into() } else { format!("only {}", bytes.len()) };
        bail!("its header promises {claimed} bytes {shape:?}, but {found} follow; {again}");
    }
    Ok((shape, bytes))
}

pub(crate) fn encode(shape: &[usize], bytes: &[u8]) -> Vec<u8> {
    let mut file = vec![0, 0, UNSIGNED_BYTE, shape.len() as u8];
    file.extend(shape.iter().flat_map(|&length| (length as u32).to_be_bytes()));
    file.extend(bytes);
    file
}
