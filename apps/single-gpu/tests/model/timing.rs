use xrun_testing::number_after;

use crate::{fixture, losses, refuses, run};

#[test]
fn generated_inputs_suit_the_model_and_stay_the_same() {
    let folder = &fixture("tokens");
    let output = run(folder, "--loss output --rate 0.5");
    let losses = losses(&output);
    assert!(losses.len() == 53 && losses.is_sorted_by(|a, b| a > b), "{output}");
    // Under a mask of zeros, the embedding would not move.
    for line in ["parameters: 79\n", "3 of 3 tensors moved", "fastest 50 of 53", "\nfloor: "] {
        assert!(output.contains(line), "{output}");
    }
    let [time, rate] = ["time: ", "throughput: "].map(|words| number_after(&output, words));
    assert!((4e3 / rate - time).abs() < 1e-3 + time / 100.0, "{output}");

    let inferred = run(folder, "--infer --steps 2");
    let kernels = |output| number_after(output, "schedule: ooo, ");
    assert!(kernels(&inferred) < kernels(&output) && !inferred.contains(": loss"), "{inferred}");
}

#[test]
fn flags_that_cannot_apply_are_refused_with_what_to_do() {
    let folder = &fixture("images");
    for (flags, message) in [
        ("--batch 8", "export the model with a batch of that size"),
        ("--norm batch", "--norm is for the built-in networks"),
        ("--data digits", "give --data a folder"),
        ("--shuffle", "--shuffle needs your samples"),
        ("--infer --output out.npy", "--output needs your samples"),
        ("--data . --output out.npy", "--infer"),
        ("--infer --save out", "cannot be used with"),
        ("--data . --epochs 2 --steps 2", "either --steps or --epochs"),
        ("--infer --data . --output out.npy --steps 1", "leave out --steps"),
        ("--optimiser adamw --momentum 0.9", "--momentum is for --optimiser sgd"),
        ("--loss output", "--loss output needs one number, but `output` is [4, 3]"),
        ("--steps 2 --discard 2", "leaves none"),
    ] {
        refuses(folder, flags, &[message]);
    }
    refuses(&fixture("tokens"), "--output-name loss", &["no axis of classes", "--loss output"]);
    let help = run(folder, "--help");
    assert!(help.contains("--schedule") && !help.contains("--batch"), "{help}");
}

#[test]
fn a_trace_replaces_no_other_file_of_the_run() {
    let folder = &fixture("images");
    run(folder, "--data . --save old --trace step.json");
    let read = || ["model.pt2", "x.npy", "old"].map(|name| folder.read(name));
    let before = read();
    for (flags, file) in [
        ("", "model.pt2"),
        ("--data .", "x.npy"),
        ("--weights old", "old"),
        ("--save new", "new"),
        ("--infer --data . --output out", "out"),
    ] {
        refuses(folder, &format!("{flags} --trace ./{file}"), &["the trace would replace", file]);
    }
    assert_eq!(read(), before);
}
