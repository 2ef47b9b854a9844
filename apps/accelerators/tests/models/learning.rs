use xrun_testing::{Folder, number_after, tensors};

use crate::program::{BERT, BRAGGNN, RESNET, UNET, UNO, refuses, run};

fn assert_all_learn(flags: &str) {
    for (model, training, goal) in [
        (UNET, "--steps 60 --rate 0.02", 0.5),
        (BERT, "--steps 60 --rate 0.02", 0.9),
        (RESNET, "--steps 30 --rate 0.5", 0.8),
        (BRAGGNN, "--steps 200 --rate 0.01 --batch 8", 0.1),
        (UNO, "--steps 100 --rate 0.002", 0.5),
    ] {
        let output = run(&Folder::empty(), &format!("train {model} {training} {flags}"));
        let left = number_after(&output, ", last ") / number_after(&output, "loss: first ");
        assert!(left < goal && output.contains("synthetic"), "{model}\n{output}");
    }
}

#[test]
fn every_model_learns_its_generated_data() {
    assert_all_learn("");
}

#[test]
fn every_model_learns_in_f16_with_a_scaled_loss() {
    assert_all_learn("--precision f16");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_every_model_learns_in_its_usual_precision() {
    assert_all_learn("--device gpu");
}

#[test]
fn the_speed_is_the_timed_samples_over_their_time() {
    let output = run(&Folder::empty(), &format!("train {UNO} --seconds 0.2 --accumulate 3"));
    assert!(output.contains("\nTiming starts\nTiming ends\nuno train f32: "), "{output}");
    let report = output.split_once("Timing ends").unwrap().1;
    let [speed, samples, steps, seconds] =
        ["f32: ", "timed: ", "samples, ", "steps, "].map(|before| number_after(report, before));
    assert_eq!(samples, steps * 8.0 * 3.0);
    assert!(seconds >= 0.2 && (speed * seconds / samples - 1.0).abs() < 0.01, "{output}");
}

#[test]
fn the_bound_that_is_met_first_ends_a_run() {
    let folder = &Folder::empty();
    for (bounds, timed) in
        [("--steps 7 --seconds 999", "28 samples, 7 steps"), ("--steps 7 --seconds 0", " 1 steps")]
    {
        assert!(run(folder, &format!("infer {UNET} {bounds}")).contains(timed), "{bounds}");
    }
}

#[test]
fn the_seed_alone_decides_the_weights() {
    let folder = &Folder::empty();
    let [first, again, other] = ["--seed 1", "--seed 1 --streams 2", "--seed 2"].map(|flags| {
        run(folder, &format!("train {UNO} --steps 5 --save w {flags}"));
        tensors(&folder.read("w"))
    });
    assert!(first == again && first != other);
}

#[test]
fn sizes_that_cannot_work_are_refused_with_a_fix() {
    let folder = &Folder::empty();
    for (arguments, message) in [
        ("train unet --side 24", "change --side: the sides of `images` are [24, 24], and must be"),
        ("train bert --width 100", "--width must be a multiple of 64"),
        ("infer bert --side 513", "has 513 tokens; bert takes 512"),
        ("infer braggnn --width 4", "--width must be a multiple of 8"),
        ("train uno --layers 2", "uno has no --layers"),
        ("train uno --samples 1", "give at least two"),
        ("train uno --batch 0", "0 is not in 1..="),
        ("train uno --precision tf32", "a CPU has no TF32"),
        ("train unet --batch 1000000 --samples 2", "out of memory: needs "),
        ("infer resnet50 --samples 8000000", "try a smaller --batch, or fewer samples"),
        ("train uno --width 8 --samples 9 --steps 9 --rate 1e30", "the loss is not finite"),
    ] {
        refuses(folder, arguments, message);
    }
}
