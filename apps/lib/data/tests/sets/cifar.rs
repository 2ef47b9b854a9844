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
fn a_batch_of_the_archive_that_is_cut_between_records_is_refused() {
    let names = (1..=5).map(|number| format!("data_batch_{number}.bin"));
    let names = Vec::from_iter(names.chain(["test_batch.bin".into()]));
    for cut in ["data_batch_1.bin", "test_batch.bin"] {
        let folder = set("");
        for name in &names {
            let file = std::fs::File::create(folder.path(name)).unwrap();
            file.set_len(3073 * if name == cut { 9_999 } else { 10_000 }).unwrap();
        }
        let fault = format!("{cut}: cut short: it has 9999 of CIFAR-10's 10000 images");
        refuses(folder.write("readme.html", ""), read, &fault);
    }
}

#[test]
fn a_users_own_set_may_have_uneven_batches() {
    let folder = set("");
    folder.write("readme.html", "").write("data_batch_2.bin", record(0).repeat(20));
    assert_eq!(read(folder.root()).unwrap().train.len(), 24);
}

#[test]
fn damage_never_causes_a_panic() {
    assert_survives_damage(&set(""), read, assert_whole_images);
}
