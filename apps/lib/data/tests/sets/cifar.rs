use xrun_data::cifar::read;

use crate::folder::{Folder, assert_whole_images};

/// Red counts the pixels, green is 100 and blue 200.
fn record(label: u8) -> Vec<u8> {
    [vec![label], (0..1024).map(|pixel| pixel as u8).collect(), vec![100; 1024], vec![200; 1024]]
        .concat()
}

fn set(prefix: &str) -> Folder {
    let folder =
        Folder::new().with(&format!("{prefix}test_batch.bin"), [record(9), record(8)].concat());
    (1..=5).fold(folder, |folder, n| folder.with(&format!("{prefix}data_batch_{n}.bin"), record(n)))
}

#[test]
fn planes_become_channels_last_from_the_folder_or_its_usual_subfolder() {
    for prefix in ["", "cifar-10-batches-bin/"] {
        let set = read(set(prefix).path()).unwrap();
        assert_eq!(
            (0..set.train.len()).map(|i| set.train.label(i)).collect::<Vec<_>>(),
            [1, 2, 3, 4, 5]
        );
        assert_eq!(
            (set.test.label(1), &set.test.image(1)[..6]),
            (8, &[0, 100, 200, 1, 100, 200][..])
        );
    }
}

#[test]
fn the_python_version_is_recognised() {
    for name in ["data_batch_1", "cifar-10-batches-py/data_batch_1"] {
        Folder::new().with(name, b"\x80\x02}q").assert_refused(read, "is the Python version");
    }
    set("").with("data_batch_1.bin", b"\x80\x02}q").assert_refused(read, "1.bin: a Python pickle");
}

#[test]
fn a_bad_batch_is_named_with_its_fault() {
    let name = "data_batch_3.bin";
    set("").without(name).assert_refused(read, "data_batch_3.bin: missing");
    set("").with(name, "").assert_refused(read, "data_batch_3.bin: cut short");
    set("")
        .with(name, [record(1), vec![0; 7]].concat())
        .assert_refused(read, "image 2 has 7 of its 3073");
    set("").with(name, record(10)).assert_refused(read, "data_batch_3.bin: image 1 has label 10");
    let folder = Folder::new().with("cifar-10-binary.tar.gz", "");
    folder.assert_refused(|path| read(&path.join("cifar-10-binary.tar.gz")), "gz: not a folder");
}

#[test]
fn damage_never_causes_a_panic() {
    set("").assert_survives_damage(read, assert_whole_images);
}
