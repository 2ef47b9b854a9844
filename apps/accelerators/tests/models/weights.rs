use xrun_testing::{Folder, number_after, replaced};

use crate::program::{BERT, BRAGGNN, RESNET, UNET, UNO, refuses, run};

fn error(output: &str) -> Option<&str> {
    output.lines().find(|line| line.starts_with("error on "))
}

#[test]
fn inference_takes_the_weights_that_training_saved_and_finds_the_same_error() {
    for model in [UNET, BERT, RESNET, &format!("{BRAGGNN} --batch 8"), UNO] {
        let folder = &Folder::empty();
        let trained = run(folder, &format!("train {model} --steps 2 --save w"));
        let loaded = run(folder, &format!("infer {model} --steps 1 --weights w"));
        let random = run(folder, &format!("infer {model} --steps 1"));
        assert_eq!(error(&loaded), error(&trained));
        assert_eq!(error(&random) != error(&trained), model.contains("--samples"), "{model}");
    }
}

/// The first release wrote the file, by `train` with these options, `--steps 1500` and `--rate 0.003`.
#[test]
fn weights_of_format_1_give_the_error_that_they_gave_then_and_can_be_replaced() {
    let folder = &Folder::empty();
    folder.write("w", include_bytes!("format_1/braggnn.safetensors"));
    let output = run(folder, &format!("infer {BRAGGNN} --batch 8 --steps 1 --weights w"));
    assert!((number_after(&output, "median ") - 0.6396).abs() < 2e-4, "{output}");
    run(folder, &format!("train {BRAGGNN} --batch 8 --steps 1 --save w"));
}

#[test]
fn weights_of_another_model_size_or_format_are_refused() {
    let folder = &Folder::empty();
    run(folder, &format!("train {UNET} --steps 1 --save w"));
    refuses(folder, "infer uno --weights w", "w holds weights of \"unet\", not of uno");
    refuses(folder, "infer unet --weights w", "give the --width");

    folder.write("w", replaced(&folder.read("w"), r#""xrun_format":"1"#, r#""xrun_format":"2"#));
    refuses(folder, &format!("infer {UNET} --weights w"), "only a newer version");

    refuses(folder, "infer unet --weights .", "is a folder; name a file");
    folder.write("w.pt", b"PK\x03\x04archive/data.pkl");
    refuses(folder, "infer unet --weights w.pt", "torch.save; convert it");
}

#[test]
fn weights_that_are_not_finite_are_named_and_the_precision_is_not_blamed() {
    let (folder, file) = (&Folder::empty(), include_bytes!("format_1/braggnn.safetensors"));
    let infer = format!("infer {BRAGGNN} --batch 8 --steps 1 --weights w");
    for value in [f32::NAN, f32::NEG_INFINITY] {
        folder.write("w", [&file[..file.len() - 4], &value.to_le_bytes()].concat());
        refuses(folder, &infer, "w: the tensor `");
        refuses(folder, &infer, &format!("` holds {value}; the file is damaged"));
    }
    let data = 8 + u64::from_le_bytes(*file.first_chunk().unwrap()) as usize;
    let huge = 1e30_f32.to_le_bytes().repeat((file.len() - data) / 4);
    folder.write("w", [&file[..data], &huge].concat());
    refuses(folder, &infer, "the outputs are not finite; check the weights");
}

#[test]
fn a_bad_place_to_save_is_refused_before_training_and_a_failure_keeps_the_old_file() {
    let folder = &Folder::empty();
    refuses(folder, "train uno --seconds 999 --save no/w", "cannot write no/w");
    refuses(folder, "train uno --seconds 999 --save .", "is a folder");
    run(folder, &format!("train {UNO} --steps 1 --save w"));
    let old = folder.read("w");
    refuses(folder, &format!("train {UNO} --steps 9 --rate 1e30 --save w"), "not finite");
    assert_eq!(folder.read("w"), old);
    assert_eq!(folder.root().read_dir().unwrap().count(), 1);
}

#[test]
fn saving_replaces_only_earlier_weights_of_the_same_model() {
    let folder = &Folder::empty();
    for _ in 0..2 {
        run(folder, &format!("train {UNET} --steps 1 --save w"));
    }
    folder.write("notes", "mine");
    for name in ["w", "notes"] {
        refuses(folder, &format!("train uno --seconds 999 --save {name}"), "would be lost");
    }
}
