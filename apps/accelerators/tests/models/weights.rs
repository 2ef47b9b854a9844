use std::fs;

use crate::folder::{BERT, BRAGGNN, Folder, RESNET, UNET, UNO, number};

fn error(output: &str) -> Option<&str> {
    output.lines().find(|line| line.starts_with("error on "))
}

#[test]
fn inference_takes_the_weights_that_training_saved_and_finds_the_same_error() {
    for model in [UNET, BERT, RESNET, &format!("{BRAGGNN} --batch 8"), UNO] {
        let folder = Folder::new();
        let trained = folder.run(&format!("train {model} --steps 2 --save w"));
        let loaded = folder.run(&format!("infer {model} --steps 1 --weights w"));
        let random = folder.run(&format!("infer {model} --steps 1"));
        assert_eq!(error(&loaded), error(&trained));
        assert_eq!(error(&random) != error(&trained), model.contains("--samples"), "{model}");
    }
}

/// The first release wrote the file, by `train` with these options, `--steps 1500` and `--rate 0.003`.
#[test]
fn weights_of_format_1_give_the_error_that_they_gave_then_and_can_be_replaced() {
    let folder = Folder::new();
    fs::write(folder.path("w"), include_bytes!("format_1/braggnn.safetensors")).unwrap();
    let output = folder.run(&format!("infer {BRAGGNN} --batch 8 --steps 1 --weights w"));
    assert!((number(&output, "median ") - 0.6396).abs() < 2e-4, "{output}");
    folder.run(&format!("train {BRAGGNN} --batch 8 --steps 1 --save w"));
}

#[test]
fn weights_of_another_model_size_or_format_are_refused() {
    let folder = Folder::new();
    folder.run(&format!("train {UNET} --steps 1 --save w"));
    folder.assert_refuses("infer uno --weights w", "w holds weights of \"unet\", not of uno");
    folder.assert_refuses("infer unet --weights w", "give the --width");

    let (mut bytes, key) = (fs::read(folder.path("w")).unwrap(), br#""xrun_format":"1"#);
    let at = bytes.windows(key.len()).position(|window| window == key).unwrap();
    bytes[at + key.len() - 1] = b'2';
    fs::write(folder.path("w"), bytes).unwrap();
    folder.assert_refuses(&format!("infer {UNET} --weights w"), "only a newer version");

    folder.assert_refuses("infer unet --weights .", "is a folder; name a file");
    fs::write(folder.path("w.pt"), b"PK\x03\x04archive/data.pkl").unwrap();
    folder.assert_refuses("infer unet --weights w.pt", "torch.save; convert it");
}

#[test]
fn a_bad_place_to_save_is_refused_before_training_and_a_failure_keeps_the_old_file() {
    let folder = Folder::new();
    folder.assert_refuses("train uno --seconds 999 --save no/w", "cannot write no/w");
    folder.assert_refuses("train uno --seconds 999 --save .", "is a folder");
    folder.run(&format!("train {UNO} --steps 1 --save w"));
    let old = fs::read(folder.path("w")).unwrap();
    folder.assert_refuses(&format!("train {UNO} --steps 9 --rate 1e30 --save w"), "not finite");
    assert_eq!(fs::read(folder.path("w")).unwrap(), old);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
}

#[test]
fn saving_replaces_only_earlier_weights_of_the_same_model() {
    let folder = Folder::new();
    for _ in 0..2 {
        folder.run(&format!("train {UNET} --steps 1 --save w"));
    }
    fs::write(folder.path("notes"), "mine").unwrap();
    for name in ["w", "notes"] {
        folder.assert_refuses(&format!("train uno --seconds 999 --save {name}"), "would be lost");
    }
}
