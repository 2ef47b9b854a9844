//! The trainer, through its command line.

use std::process::Output;

fn run(arguments: &str) -> Output {
    let mut command = assert_cmd::cargo::cargo_bin_cmd!("xrun-single-gpu");
    command.args(arguments.split(' ')).env("CUDA_VISIBLE_DEVICES", "").output().unwrap()
}

fn lines(arguments: &str, prefixes: &[&str]) -> Vec<String> {
    let output = run(arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let wanted = |line: &&str| prefixes.iter().any(|prefix| line.starts_with(prefix));
    String::from_utf8_lossy(&output.stdout).lines().filter(wanted).map(String::from).collect()
}

fn failure(arguments: &str) -> String {
    let output = run(arguments);
    assert!(matches!(output.status.code(), Some(1 | 2)), "{output:?}");
    String::from_utf8_lossy(&output.stderr).into()
}

const SMALL: &str = "--device cpu --image 32 --batch 4 --steps 4 --data digits --rate 0.01";

#[test]
fn every_schedule_reaches_the_same_losses_and_weights() {
    for network in ["densenet --growth 4", "mobilenet-v3 --alpha 0.25 --norm batch"] {
        let train = |schedule| {
            lines(&format!("{network} {SMALL} --schedule {schedule}"), &["step ", "weights"])
        };
        let base = train("base");
        assert_eq!(base.len(), 5);
        assert_eq!(train("graph"), base);
        assert_eq!(train("ooo"), base);
    }
}

#[test]
fn densenet_puts_off_the_weight_gradients_of_its_fourth_block() {
    let plan = |schedule| {
        lines(&format!("densenet --growth 4 {SMALL} --schedule {schedule}"), &["schedule"])
            .remove(0)
    };
    assert!(plan("ooo").ends_with(" 32 weight gradients put off"));
    assert!(plan("base").ends_with(" 0 beside the main stream, 0 weight gradients put off"));
}

#[test]
fn another_seed_gives_other_weights() {
    let weights = |seed| lines(&format!("densenet --growth 2 {SMALL} --seed {seed}"), &["weights"]);
    assert_ne!(weights(1), weights(2));
}

#[test]
fn divergence_is_a_failure() {
    assert!(
        failure("densenet --growth 2 --device cpu --image 32 --batch 2 --rate 1e6")
            .contains("lower --rate")
    );
}

#[test]
fn without_a_gpu_the_message_offers_the_cpu() {
    assert!(failure("densenet").contains("pass --device cpu"));
}

#[test]
fn a_batch_that_cannot_fit_is_refused() {
    let message = failure("densenet --device cpu --batch 65536 --image 1024");
    assert!(message.starts_with("error: out of memory: needs "), "{message}");
}

#[test]
fn senseless_numbers_are_refused_by_name() {
    assert!(failure("densenet --steps 3").contains("--discard 3 leaves none of --steps 3"));
    assert!(failure("densenet --batch 0").contains("--batch"));
    assert!(failure("mobilenet-v3 --alpha nan").contains("--alpha"));
}
