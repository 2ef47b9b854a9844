//! ResNet-18 against PyTorch, as recorded by `fixtures/make_resnet.py`, and its checkpoints.

use std::collections::BTreeMap;

use safetensors::SafeTensors;
use serde_json::{Value, json};
use xrun_testing::{Folder, replaced, succeed};

use crate::{app, copy_of, expected, refuses, result};

/// CIFAR-10's six files, with one image each.
fn five_images() -> Folder {
    let folder = Folder::empty();
    let names = (1..=5).map(|number| format!("data_batch_{number}.bin"));
    for (label, name) in names.chain(["test_batch.bin".into()]).enumerate() {
        let record = [label].into_iter().chain((0..3072).map(|at| at * at / (9 + label)));
        folder.write(&name, record.map(|byte| byte as u8).collect::<Vec<_>>());
    }
    folder
}

#[track_caller]
fn assert_close(seen: impl IntoIterator<Item = f64>, wanted: &Value) {
    let wanted: Vec<f64> = serde_json::from_value(wanted.clone()).unwrap();
    let seen: Vec<_> = seen.into_iter().take(wanted.len()).collect();
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 2e-4 * b.abs() + 1e-7;
    assert_eq!(seen.len(), wanted.len());
    assert!(seen.iter().zip(&wanted).all(is_close), "{seen:?}, {wanted:?}");
}

/// Gives the trained scales of the first norm.
fn train_and_infer(device: &str) -> Vec<f64> {
    let (folder, pytorch) = (five_images(), expected("resnet.json"));
    let options = ["--data", folder.root().to_str().unwrap(), "--device", device];
    let losses = result(&succeed(
        app("resnet-train", 5, folder.root()).args(options).args(["--rate", "1e-4"]),
    ));
    assert_close(losses.iter().filter_map(Value::as_f64), &pytorch["losses"]);

    let bytes = folder.read("model.safetensors");
    let tensors: BTreeMap<_, _> =
        SafeTensors::deserialize(&bytes).unwrap().tensors().into_iter().collect();
    let shapes: BTreeMap<_, _> = tensors.iter().map(|(name, view)| (name, view.shape())).collect();
    assert_eq!(json!(shapes), pytorch["shapes"]);
    let values = |name: &str| {
        tensors[name].data().as_chunks().0.iter().map(|&word| f64::from(f32::from_le_bytes(word)))
    };
    for (name, wanted) in pytorch["first_values"].as_object().unwrap() {
        assert_close(values(name), wanted);
    }
    let infer = || app("resnet-infer", 1, folder.root());
    assert_eq!(result(&succeed(infer().args(options))), [pytorch["class"].clone()]);

    // The second is finite, but overflows.
    for (name, value, fault) in [
        ("fc.bias", f32::NAN, "`fc.bias` holds NaN"),
        ("layer4.1.bn2.weight", f32::MAX, "give NaN"),
    ] {
        let (data, mut spoilt) = (tensors[name].data(), bytes.clone());
        let start = data.as_ptr().addr() - bytes.as_ptr().addr();
        spoilt.splice(start..start + data.len(), value.to_le_bytes().repeat(data.len() / 4));
        folder.write("model.safetensors", spoilt);
        refuses(infer().args(options), &[fault]);
    }

    let newer = replaced(&bytes, r#""xrun_resnet18":"1""#, r#""xrun_resnet18":"2""#);
    folder.write("model.safetensors", newer);
    refuses(infer().args(options), &["model.safetensors has format \"2\""]);
    values("bn1.weight").collect()
}

#[test]
fn training_and_its_checkpoint_in_format_1_match_pytorch() {
    let (scales, pytorch) = (train_and_infer("cpu"), expected("resnet.json"));
    // They move from 1 by only about 1e-4, which `assert_close` cannot see.
    let theirs = pytorch["first_values"]["bn1.weight"].as_array().unwrap();
    for (seen, wanted) in scales.iter().zip(theirs) {
        assert!((seen - wanted.as_f64().unwrap()).abs() < 1e-5, "{seen}, {wanted}");
    }
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_trains_as_pytorch_does() {
    train_and_infer("gpu");
}

#[test]
fn another_model_s_weights_are_neither_overwritten_nor_used() {
    let (gpt2, data) = (copy_of("gpt2"), five_images());
    for (name, model, words) in [
        ("resnet-train", &gpt2, &["model.safetensors", "would be lost"][..]),
        ("resnet-infer", &gpt2, &["model.safetensors", "`conv1.weight` is missing"]),
        ("resnet-infer", &data, &["run resnet-train first"]),
    ] {
        refuses(app(name, 1, model.root()).arg("--data").arg(data.root()), words);
    }
}

#[test]
fn weights_that_the_last_step_spoils_are_not_saved() {
    let folder = five_images();
    let mut training = app("resnet-train", 1, folder.root());
    training.arg("--data").arg(folder.root());
    refuses(training.args(["--rate", "1e8"]), &["no weights are saved"]);
    assert!(!folder.path("model.safetensors").exists());
}

#[test]
fn uneven_training_batches_are_read_with_a_warning() {
    for (count, warns) in [(5, false), (6, true)] {
        let folder = five_images();
        folder.write("data_batch_3.bin", folder.read("data_batch_3.bin").repeat(count));
        let mut train = app("resnet-train", 1, folder.root());
        train.args(["--device", "cpu", "--data"]).arg(folder.root());
        let (status, _, stderr) = xrun_testing::finish(&mut train);
        let has_warned = stderr.contains("data_batch_1.bin may be cut short");
        assert_eq!((status, has_warned), (Some(0), warns), "{stderr}");
    }
}
