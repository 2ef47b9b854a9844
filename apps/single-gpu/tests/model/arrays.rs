use std::fs::File;
use std::os::unix::fs::FileExt;

use xrun_data::npy::Kind::{Float, Integer};
use xrun_testing::{Folder, finish, replaced};

use crate::{app, fixture, losses, refuses, run, write_array};

#[track_caller]
fn refuses_at_once(folder: &Folder, words: &[&str]) {
    let (status, stdout, stderr) = finish(&mut app(folder, "--data . --steps 1"));
    assert_eq!((status, &*stdout), (Some(1), ""), "{stderr}");
    assert!(words.iter().all(|word| stderr.contains(word)), "no {words:?} in {stderr}");
}

#[test]
fn an_array_of_the_wrong_shape_or_type_is_named_with_a_fix() {
    for (name, kind, shape, fix) in [
        ("x.npy", Float, &[10, 6, 5, 2][..], "numpy.moveaxis(array, -1, 1)"),
        ("x.npy", Float, &[10, 60], "array.reshape(-1, 2, 6, 5)"),
        ("x.npy", Float, &[2, 6, 5], "array[None]"),
        ("x.npy", Float, &[10, 2, 5, 6], "[samples, 2, 6, 5] is needed; resize or pad"),
        ("x.npy", Float, &[], "is [], where"),
        ("x.npy", Float, &[0, 2, 6, 5], "has no samples"),
        ("x.npy", Integer, &[10, 2, 6, 5], "array.astype(\"float32\")"),
        ("target.npy", Integer, &[10, 1], "array.reshape(-1)"),
        ("target.npy", Integer, &[10, 3], "array.argmax(-1)"),
        ("target.npy", Integer, &[9], "has 9 samples, but ./x.npy has 10"),
        ("target.npy", Float, &[10], "for a regression pass --loss mse"),
    ] {
        let folder = &fixture("images");
        write_array(folder, name, kind, shape, |_| 0.0);
        refuses_at_once(folder, &[name, fix]);
    }
    let folder = &fixture("maps");
    write_array(folder, "gain.npy", Float, &[10], |_| 1.0);
    refuses_at_once(folder, &["gain.npy is [10], where [1] is needed"]);
}

#[test]
fn a_value_out_of_range_is_found_before_the_first_step_with_its_row() {
    for (name, value, problem) in [
        (
            "input_ids.npy",
            11.0,
            "row 9 holds 11, but what it indexes in the model has the rows 0 to 10",
        ),
        ("input_ids.npy", -100.0, "row 9 holds -100"),
        ("target.npy", 7.0, "row 9 holds 7, but the classes are 0 to 6"),
        ("target.npy", -1.0, "write -100 for one to ignore"),
        ("labels.npy", -100.0, "write 255 for one to ignore"),
        ("attention_mask.npy", 4294967296.0, "row 9 holds 4294967296, but for the model to stay"),
        ("labels.npy", 7.0, "row 9 holds 7, but the classes are 0 to 6"),
    ] {
        let folder = &fixture("tokens");
        write_array(folder, name, Integer, &[10, 5], |at| if at == 47 { value } else { 1.0 });
        refuses_at_once(folder, &[name, problem]);
    }
    let folder = &fixture("images");
    write_array(
        folder,
        "x.npy",
        Float,
        &[10, 2, 6, 5],
        |at| if at == 599 { f32::NAN } else { 0.0 },
    );
    refuses_at_once(folder, &["x.npy: row 9 holds NaN"]);
}

#[test]
fn a_file_that_is_missing_cut_or_of_another_format_is_named_with_a_fix() {
    let folder = &fixture("images");
    let whole = folder.read("x.npy");
    for (bytes, fix) in [
        (whole[..1000].into(), "copy or save it again"),
        (replaced(&whole, "(10, 2, 6, 5), }          ", "(99999999999, 2, 6, 5), } "), "are not"),
        (replaced(&whole, "False", "True "), "numpy.ascontiguousarray"),
        (folder.read("model.pt2"), "write one array with numpy.save"),
    ] {
        refuses_at_once(folder.write("x.npy", bytes), &["x.npy", fix]);
    }
    refuses_at_once(folder.remove("x.npy"), &["the folder needs x.npy, target.npy"]);
    refuses(folder, "--data target.npy", &["target.npy is not a folder"]);
    refuses_at_once(fixture("tokens").remove("target.npy"), &["pass --loss output"]);
}

#[test]
fn arrays_larger_than_memory_are_read_and_checked_as_they_are_needed() {
    const SAMPLES: u64 = 1_000_000_000;
    let folder = &fixture("images");
    let expected = losses(&run(folder, "--data . --steps 2"));
    // The files grow by holes, which read as zeros and take no room.
    let grow = |name, row_bytes, [shape, grown]: [&str; 2]| {
        folder.write(name, replaced(&folder.read(name), shape, grown));
        let file = File::options().write(true).open(folder.path(name)).unwrap();
        file.set_len(128 + SAMPLES * row_bytes).unwrap();
        file
    };
    grow("x.npy", 240, ["(10, 2, 6, 5), }        ", "(1000000000, 2, 6, 5), }"]);
    let targets = grow("target.npy", 8, ["(10,), }        ", "(1000000000,), }"]);
    targets.write_all_at(&3_i64.to_le_bytes(), 128 + 8 * 41).unwrap();

    assert_eq!(losses(&run(folder, "--data . --steps 10"))[..2], expected);
    refuses(folder, "--data . --steps 11", &["target.npy: row 41 holds 3"]);
    refuses(folder, "--data . --shuffle", &["shuffle the files instead"]);
}
