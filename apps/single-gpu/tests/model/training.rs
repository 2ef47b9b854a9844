use xrun_data::npy::Kind;
use xrun_testing::{finish, largest_difference, succeed, tensors};

use crate::{app, app_on, fixture, losses, read_array, refuses, run, write_array};

const TRAIN: &str = "--data . --steps 4 --rate 0.1 --save out";

#[test]
fn each_loss_and_optimiser_gives_pytorch_s_losses_and_state_under_every_schedule() {
    trains_as_pytorch_does("cpu");
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_gives_them_too() {
    trains_as_pytorch_does("gpu");
}

fn trains_as_pytorch_does(device: &str) {
    for (model, expected, flags) in [
        ("images", "adamw", "--optimiser adamw"),
        ("images", "momentum", "--momentum 0.9 --weight-decay 0.1"),
        ("tokens", "sgd", ""),
        ("tokens", "sgd", "--loss output"),
        ("maps", "sgd", ""),
        ("maps", "mse", "--loss mse"),
    ] {
        let folder = &fixture(model);
        if expected == "mse" {
            folder.write("target.npy", folder.read("wanted.npy"));
        }
        let mut expected = tensors(&folder.read(&format!("{expected}.safetensors")));
        let expected_losses = expected.remove("losses").unwrap();
        for schedule in ["base", "graph", "ooo", "ooo-fixed"] {
            let flags = format!("{TRAIN} --exact --schedule {schedule} {flags}");
            let output = succeed(&mut app_on(device, folder, &flags));
            assert!(largest_difference(&losses(&output), &expected_losses) < 1e-5, "{output}");
            let saved = tensors(&folder.read("out"));
            assert!(saved.keys().eq(expected.keys()));
            for (name, values) in &saved {
                assert!(largest_difference(values, &expected[name]) < 1e-5, "{name}\n{output}");
            }
            let count = saved.get("norm.num_batches_tracked").map(|int64| int64[0].to_bits());
            assert_eq!(count, (model == "images").then_some(4));
        }
    }
}

#[test]
fn sixteen_bits_stay_near_pytorch_s_losses() {
    let folder = &fixture("tokens");
    let expected = &tensors(&folder.read("sgd.safetensors"))["losses"];
    for (precision, bound) in [("bf16", 2e-2), ("f16", 2e-3)] {
        let output = run(folder, &format!("{TRAIN} --precision {precision}"));
        let error = largest_difference(&losses(&output), expected);
        assert!(1e-6 < error && error < bound, "{error}\n{output}");
    }
}

#[test]
fn a_shuffled_pass_takes_every_sample_once_with_its_target() {
    let folder = &fixture("maps");
    write_array(folder, "x.npy", Kind::Float, &[12, 2, 4, 5], |at| (at / 40) as f32);
    write_array(folder, "target.npy", Kind::Float, &[12, 3, 4, 5], |at| (at / 60) as f32);
    let passes =
        |flags: &str| losses(&run(folder, &format!("--data . --loss mse --rate 0 {flags}")));
    let (ordered, shuffled) = (passes(""), passes("--shuffle --epochs 2"));
    assert_eq!((ordered.len(), shuffled.len()), (3, 6));
    for pass in shuffled.chunks(3) {
        let ratio = pass.iter().sum::<f32>() / ordered.iter().sum::<f32>();
        assert!(pass != ordered && (ratio - 1.0).abs() < 1e-5, "{shuffled:?} {ordered:?}");
    }
    assert_ne!(shuffled[..3], shuffled[3..]);
    assert_eq!(passes("--shuffle"), shuffled[..3]);
    assert_ne!(passes("--shuffle --seed 2"), shuffled[..3]);
}

#[test]
fn the_seed_decides_the_dropout() {
    let folder = &fixture("maps");
    let seeded =
        |seed| losses(&run(folder, &format!("{TRAIN} --output-name dropped --seed {seed}")));
    assert_eq!(seeded(1), seeded(1));
    assert_ne!(seeded(1), seeded(2));
}

#[test]
fn a_batch_with_only_ignored_targets_changes_nothing() {
    let folder = &fixture("maps");
    write_array(folder, "target.npy", Kind::Integer, &[10, 4, 5], |_| -100.0);
    let output = run(folder, TRAIN);
    assert!(losses(&output) == [0.0; 4] && output.contains("0 of 2 tensors moved"), "{output}");
}

#[test]
fn the_steps_of_a_trace_are_not_in_the_saved_weights() {
    let folder = &fixture("images");
    let [plain, traced] = ["", "--trace step.json"].map(|flag| {
        run(folder, &format!("{TRAIN} {flag}"));
        tensors(&folder.read("out"))
    });
    assert_eq!(plain, traced);
    assert!(folder.json("step.json")["traceEvents"].as_array().unwrap().len() > 5);
}

#[test]
fn saving_loses_no_other_file_and_stores_no_diverged_weights() {
    let folder = &fixture("maps");
    for path in ["model.pt2", "sgd.safetensors", ".", "no/such/out"] {
        let (status, stdout, stderr) = finish(&mut app(folder, &format!("--data . --save {path}")));
        assert!(
            status == Some(1) && stdout.is_empty() && stderr.contains(path),
            "{stdout}{stderr}"
        );
    }
    // The only loss is finite, and the update after it is not.
    let (shape, _) = read_array(folder, "x.npy");
    write_array(folder, "x.npy", Kind::Float, &shape, |_| 1e35);
    refuses(folder, "--data . --steps 1 --rate 1e6 --save out", &["no weights are saved"]);
    assert!(!folder.path("out").exists());
}

#[test]
fn saved_weights_can_be_trained_on_and_those_of_another_model_are_refused() {
    let folder = &fixture("images");
    // Five steps are two whole passes.
    let whole = losses(&run(folder, "--data . --rate 0.1 --steps 10 --save whole"));
    run(folder, "--data . --rate 0.1 --steps 5 --save out");
    let rest = run(folder, "--data . --rate 0.1 --steps 5 --weights out --save out");
    assert_eq!(losses(&rest), whole[5..]);
    assert_eq!(tensors(&folder.read("out")), tensors(&folder.read("whole")));

    refuses(folder, "--weights adamw.safetensors", &["adamw.safetensors", "it has no `losses`"]);
    folder.write("other", fixture("maps").read("sgd.safetensors"));
    refuses(folder, "--weights other", &["other has no `", "give a whole state_dict()"]);
    refuses(folder, "--weights model.pt2", &["convert it with safetensors"]);
}
