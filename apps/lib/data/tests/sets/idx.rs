use std::io::Write;
use std::path::Path;

use xrun_data::idx::read;
use xrun_testing::Folder;

use crate::checks::*;

const IMAGES: &str = "train-images-idx3-ubyte";
const LABELS: &str = "train-labels-idx1-ubyte";

fn array(header: &[u32], bytes: &[u8]) -> Vec<u8> {
    header.iter().flat_map(|word| word.to_be_bytes()).chain(bytes.iter().copied()).collect()
}

fn gzip(bytes: Vec<u8>) -> Vec<u8> {
    let mut file = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    file.write_all(&bytes).unwrap();
    file.finish().unwrap()
}

fn set() -> Folder {
    let folder = Folder::empty();
    folder
        .write(IMAGES, array(&[0x803, 2, 1, 3], &[1, 2, 3, 4, 5, 6]))
        .write(LABELS, array(&[0x801, 2], &[9, 0]))
        .write("t10k-images.idx3-ubyte", array(&[0x803, 1, 1, 3], &[7, 8, 9]))
        .write("t10k-labels-idx1-ubyte.gz", gzip(array(&[0x801, 1], &[4])));
    folder
}

#[test]
fn plain_dotted_and_gzipped_files_are_read() {
    let folder = set();
    let set = read(folder.root()).unwrap();
    assert_eq!((set.height, set.width, set.channels, set.train.len()), (1, 3, 1, 2));
    assert_eq!((set.train.image(1), set.train.label(0)), (&[4, 5, 6][..], 9));
    assert_eq!((set.test.image(0), set.test.label(0)), (&[7, 8, 9][..], 4));
    assert_eq!(set.description, format!("the set in {}", folder.root().display()));
}

#[test]
fn a_download_that_the_browser_unpacked_is_read() {
    let set = read(set().write("t10k-labels-idx1-ubyte.gz", array(&[0x801, 1], &[5])).root());
    assert_eq!(set.unwrap().test.label(0), 5);
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    refuses(set().remove(LABELS), read, "train-labels-idx1-ubyte: missing");
    let cut = array(&[0x803, 2, 1, 3], &[1]);
    for (name, bytes, fault) in [
        (IMAGES, array(&[0x803, 2], &[]), "cut short in its header, at byte 8"),
        (IMAGES, cut, "its header promises 6 bytes [2, 1, 3], but only 1"),
        (IMAGES, array(&[0x803, !0, !0, !0], &[1]), "its header gives the shape [4294967295,"),
        (IMAGES, array(&[0x803, 0, 1, 3], &[]), "its header gives the shape [0, 1, 3]"),
        (IMAGES, array(&[0x801, 2], &[9, 0]), "not an IDX file of images"),
        (LABELS, b"<html>404</html>".into(), "not an IDX file of labels"),
        (LABELS, array(&[0x801, 2], &[1, 2, 3]), "its header promises 2 bytes [2], but more"),
        (LABELS, array(&[0x801, 1], &[1]), "1 labels for the 2 images"),
        (LABELS, array(&[0x801, 2], &[1, 10]), "image 2 has label 10"),
        ("t10k-images.idx3-ubyte", array(&[0x803, 1, 3, 1], &[7, 8, 9]), "images of 3×1, but"),
    ] {
        refuses(set().write(name, bytes), read, &format!("{name}: {fault}"));
    }
}

#[test]
fn a_gzip_file_cut_anywhere_is_refused() {
    let whole = gzip(array(&[0x801, 2], &[9, 0]));
    for length in 0..whole.len() {
        refuses(set().write(LABELS, &whole[..length]), read, "idx1-ubyte: cut short");
    }
}

#[test]
fn damage_never_causes_a_panic() {
    assert_survives_damage(&set(), read, assert_whole_images);
}

#[test]
#[ignore = "needs Debian's dataset-fashion-mnist"]
fn fashion_mnist_has_its_published_counts_and_mean() {
    let set = read(Path::new("/usr/share/datasets/fashion-mnist")).unwrap();
    assert_eq!((set.height, set.width, set.train.len(), set.test.len()), (28, 28, 60_000, 10_000));
    let count = |class| (0..10_000).filter(|&index| set.test.label(index) == class).count();
    assert!((0..10).all(|class| count(class) == 1000));
    let sum: u64 =
        (0..60_000).flat_map(|i| set.train.image(i)).map(|&pixel| u64::from(pixel)).sum();
    assert_eq!(format!("{:.4}", sum as f64 / (60_000.0 * 784.0 * 255.0)), "0.2860");
}
