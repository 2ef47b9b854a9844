use xrun_data::cifar::read;
use xrun_testing::Folder;

use crate::checks::*;

/// Red counts the pixels, green is 100 and blue 200.
fn record(label: u8) -> Vec<u8> {
    [vec![label], (0..1024).map(|pixel| pixel as u8).collect(), vec![100; 1024], vec![200; 1024]]
        .concat()
}

fn set(prefix: &str) -> Folder {
    let folder = Folder::empty();
    (1..=5).for_each(|n| _ = folder.write(&format!("{prefix}data_batch_{n}.bin"), record(n)));
    folder.write(&format!("{prefix}test_batch.bin"), [record(9), record(8)].concat());
    folder
}

#[test]
fn planes_become_channels_last_from_the_folder_or_its_usual_subfolder() {
    for prefix in ["", "cifar-10-batches-bin/"] {
        let set = read(set(prefix).root()).unwrap();
        assert!((0..set.train.len()).map(|index| set.train.label(index)).eq(1..=5));
        assert_eq!(set.test.label(1), 8);
        assert_eq!(set.test.image(1)[..6], [0, 100, 200, 1, 100, 200]);
    }
}

#[test]
fn the_python_version_is_recognised() {
    for name in ["data_batch_1", "cifar-10-batches-py/data_batch_1"] {
        refuses(Folder::empty().write(name, b"\x80\x02}q"), read, "is the Python version");
    }
    refuses(set("").write("data_batch_1.bin", b"\x80\x02}q"), read, "1.bin: a Python pickle");
}

#[test]
fn a_bad_batch_is_named_with_its_fault() {
    let name = "data_batch_3.bin";
    refuses(set("").remove(name), read, "data_batch_3.bin: missing");
    refuses(set("").write(name, ""), read, "data_batch_3.bin: cut short");
    refuses(
        set("").write(name, [record(1), vec![0; 7]].concat()),
        read,
        "image 2 has 7 of its 3073",
    );
    refuses(set("").write(name, record(10)), read, "data_batch_3.bin: image 1 has label 10");
    let archive = "cifar-10-binary.tar.gz";
    refuses(set("").write(archive, ""), |path| read(&path.join(archive)), "gz: not a folder");
}

#[test]
fn a_training_batch_cut_between_records_is_refused_and_an_uneven_split_is_not() {
    let with = |counts: [usize; 5]| {
        let folder = set("");
        for (number, count) in (1..).zip(counts) {
            folder.write(&format!("data_batch_{number}.bin"), record(0).repeat(count));
        }
        folder
    };
    let fault = "cut short: it ends after image 1, and another training batch has 6";
    refuses(&with([1, 6, 6, 6, 6]), read, &format!("data_batch_1.bin: {fault}"));
    refuses(&with([6, 6, 6, 6, 1]), read, &format!("data_batch_5.bin: {fault}"));
    assert_eq!(read(with([6, 6, 6, 6, 2]).root()).unwrap().train.len(), 26);
}

#[test]
fn damage_never_causes_a_panic() {
    assert_survives_damage(&set(""), read, assert_whole_images);
}
