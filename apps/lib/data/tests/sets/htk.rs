use xrun_data::htk::read;
use xrun_testing::Folder;

use crate::checks::*;

const SCP: &str = "glob_0000.scp";
const MLF: &str = "glob_0000.mlf";
const MFCC: u16 = 6;
const VALUES: [f32; 10] = [1.0, 7.0, 2.0, 7.0, 3.0, 7.0, 4.0, 7.0, 5.0, 7.0];

/// Two features every 10 ms.
fn features(frames: u32, kind: u16, values: &[f32]) -> Vec<u8> {
    let header = [frames, 100_000, 8 << 16 | u32::from(kind)];
    let words = header.into_iter().chain(values.iter().map(|value| value.to_bits()));
    words.flat_map(u32::to_be_bytes).collect()
}

fn set() -> Folder {
    let labels = "#!MLF!#\n\"An4/a.lab\"\n0 99999 sil[2] -0.7 sil 454.7 </s>\n99999 300000 ah_s2_1 4.5\n.\n\
             \"*/b.lab\"\n0 200000 sil[2]\n.\n";
    let folder = Folder::empty();
    folder.write("0.chunk", features(5, MFCC, &VALUES)).write("state.list", "sil[2]\nah_s2_1\n");
    folder.write(SCP, "An4/a.mfc=0.chunk[0,2]\nb.mfc=.../0.chunk[3,4]\n").write(MLF, labels);
    folder
}

#[test]
fn utterances_are_cut_from_an_archive_and_labelled_frame_by_frame() {
    let set = read(set().root()).unwrap();
    assert_eq!((set.dimension, set.classes, set.train.len(), set.test.len()), (2, 2, 2, 0));
    let [a, b] = [&set.train[0], &set.train[1]];
    assert_eq!((a.name(), a.features(), a.labels()), ("An4/a", &VALUES[..6], &[0, 1, 1][..]));
    assert_eq!((b.name(), b.features(), b.labels()), ("b", &VALUES[6..], &[0, 0][..]));
}

#[test]
fn a_plain_path_names_a_whole_file_and_finds_its_labels_by_its_ending() {
    let folder = set();
    folder.write("my features/b.mfc", features(2, MFCC, &VALUES[..4]));
    let absolute = folder.root().join("my features/b.mfc");
    let list = format!("my features/b.mfc\n...\\my features\\b.mfc\n\"{}\"", absolute.display());
    let test = read(folder.write("glob_0000.test.scp", list).root()).unwrap().test;
    assert_eq!(test.iter().map(|spoken| spoken.features()).collect::<Vec<_>>(), [&VALUES[..4]; 3]);
}

#[test]
fn text_saved_on_windows_reads_the_same() {
    let folder = set();
    for name in [SCP, MLF, "state.list"] {
        let text = String::from_utf8(folder.read(name)).unwrap();
        folder.write(name, format!("\u{feff}{}\r\n", text.replace('\n', " \r\n")));
    }
    assert_eq!(read(folder.root()).unwrap().train, read(set().root()).unwrap().train);
}

#[test]
fn little_endian_and_checksummed_features_read_the_same() {
    let mut little = features(5, MFCC, &VALUES);
    little.chunks_mut(4).for_each(<[u8]>::reverse);
    little[8..12].rotate_left(2);
    let checksummed = [features(5, MFCC | 0o10000, &VALUES), vec![0x12, 0x34]].concat();
    for bytes in [little, checksummed] {
        let changed = read(set().write("0.chunk", bytes).root());
        assert_eq!(changed.unwrap().train, read(set().root()).unwrap().train);
    }
}

#[test]
fn context_repeats_the_first_and_last_frame() {
    let stacked = read(set().root()).unwrap().train[0].with_context(2);
    let first_features: Vec<u8> = stacked.iter().step_by(2).map(|&value| value as u8).collect();
    assert_eq!(first_features, [[1, 1, 1, 2, 3], [1, 1, 2, 3, 3], [1, 2, 3, 3, 3]].concat());
}

#[test]
fn both_splits_are_normalised_by_the_training_frames() {
    let folder = set();
    folder.write(SCP, "b=0.chunk[0,1]").write("glob_0000.test.scp", "b=0.chunk[3,4]");
    let mut set = read(folder.root()).unwrap();
    set.normalize();
    assert_eq!(set.train[0].features(), [-1.0, 0.0, 1.0, 0.0]);
    assert_eq!(set.test[0].features(), [5.0, 0.0, 7.0, 0.0]);
}

#[test]
fn bad_features_are_named_with_the_line_that_lists_them() {
    let cut = features(5, MFCC, &VALUES[..9]);
    for (bytes, fault) in [
        (vec![0; 5], "cut short in its header"),
        (cut, "its header promises 5 frames in 52 bytes, but the file has 48"),
        (features(!0, MFCC, &VALUES), "its header promises 4294967295 frames"),
        (features(5, MFCC | 0o2000, &VALUES), "compressed (_C)"),
        (features(5, 0, &VALUES), "not HTK features"),
        (b"version https://git-lfs".into(), "not HTK features"),
        (features(5, MFCC, &[f32::NAN; 10]), "frame 0 holds NaN"),
        (features(2, MFCC, &VALUES[..4]), "has frames 0 to 1, not 2"),
    ] {
        refuses(set().write("0.chunk", bytes), read, &format!("{SCP}:1: 0.chunk: {fault}"));
    }
    let mut narrow = features(2, MFCC, &[1.0, 2.0]);
    narrow[9] = 4;
    let fault = "test.scp:1: b.mfc: 1 features a frame, but the first utterance has 2";
    refuses(set().write("b.mfc", narrow).write("glob_0000.test.scp", "b.mfc"), read, fault);
}

#[test]
fn bad_text_is_named_with_its_line() {
    refuses(set().remove("state.list"), read, "state.list: missing");
    refuses(set().write(SCP, b"\xff\xfea\0"), read, "scp: byte 0 is not UTF-8");
    for (name, text, fault) in [
        (SCP, "\n", "scp: empty"),
        (SCP, "\nb=0.chunk[4,3]", "scp:2: cannot read"),
        (SCP, "b=0.chunk[3,", "scp:1: cannot read"),
        (SCP, "b=1.chunk[3,4]", "scp:1: 1.chunk: no such file"),
        (SCP, "c=0.chunk[3,4]", "scp:1: glob_0000.mlf: no labels for \"c\""),
        (SCP, "b=0.chunk[2,4]", "mlf:6: labels for 2 frames, but \"b\" has 3"),
        ("state.list", "sil[2]\n", "mlf:4: the state \"ah_s2_1\" is not in state.list"),
        ("state.list", "x\nx\n", "state.list:2: \"x\" is not a new state"),
        (MLF, "\"a.lab\"\n", "mlf:1: not a master label file"),
        (MLF, "#!MLF!#\n\"a.lab\"\n0 300000 sil[2]\n", "mlf:2: cut short"),
        (MLF, "#!MLF!#\n\"a.lab\"\nsil[2]\n.", "mlf:3: cannot read \"sil[2]\""),
        (MLF, "#!MLF!#\n\"a.lab\"\n100000 300000 sil[2]\n.", "mlf:3: covers frames 1 to 3"),
        (MLF, "#!MLF!#\n\"a.lab\"\n.\n\"a.lab\"\n.", "mlf:4: \"a.lab\" is also on line 2"),
    ] {
        refuses(set().write(name, text), read, fault);
    }
}

#[test]
fn damage_never_causes_a_panic() {
    assert_survives_damage(&set(), read, |set| {
        for spoken in &set.train {
            assert_eq!(spoken.with_context(2).len(), spoken.frames() * 5 * set.dimension);
            assert!(spoken.labels().iter().all(|&label| (label as usize) < set.classes));
        }
    });
}
