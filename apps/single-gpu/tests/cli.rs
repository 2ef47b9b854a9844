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
        assert_eq!(train("ooo-fixed"), base);
    }
}

#[test]
fn the_fixed_order_puts_off_the_weight_gradients_of_densenet_s_fourth_block() {
    let plan = |schedule| {
        lines(&format!("densenet --growth 4 {SMALL} --schedule {schedule}"), &["schedule"])
            .remove(0)
    };
    assert!(plan("ooo-fixed").ends_with(" 32 weight gradients put off"));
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

#[test]
fn a_precision_that_the_program_or_the_device_lacks_is_refused() {
    assert!(failure("densenet --precision bf16").contains("[possible values: f32, tf32]"));
    assert!(failure("densenet --precision tf32 --device cpu").contains("a CPU has no TF32"));
    assert!(failure("--exact densenet --precision tf32").contains("pass --deterministic instead"));
}

/// The number that follows `before` in a line.
fn number(line: &str, before: &str) -> f64 {
    line.split_once(before).unwrap().1.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn reordering_keeps_within_the_memory_cap() {
    let train = |flags: &str| {
        let printed = lines(
            &format!(
                "densenet --growth 8 --device cpu --image 64 --batch 16 --steps 1 --discard 0 {flags}"
            ),
            &["schedule", "peak"],
        );
        (number(&printed[0], "kernels, "), number(&printed[1], "memory: "))
    };
    let (_, base) = train("--schedule base");
    for cap in [1.0, 1.02, 1.1] {
        let (side_kernels, memory) = train(&format!("--memory-cap {cap}"));
        assert!(memory <= base * cap + 0.1, "{memory} MiB against {base} at {cap}");
        assert!(cap < 1.1 || side_kernels > 0.0);
    }
}

#[test]
fn a_trace_holds_every_kernel_of_a_step_on_its_stream() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("step.json");
    let arguments =
        format!("densenet --growth 4 {SMALL} --schedule ooo-fixed --trace {}", path.display());
    let printed = lines(&arguments, &["schedule", "convolution, weight gradient", "all ", "floor"]);

    let trace: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let slices: Vec<_> = trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["ph"] == "X")
        .collect();
    assert_eq!(slices.len() as f64, number(&printed[0], "ooo-fixed, "));
    assert_eq!(
        slices.iter().filter(|slice| slice["tid"] == 2).count() as f64,
        number(&printed[0], "kernels, ")
    );

    // The stem and 58 layers.
    assert_eq!(printed[1].split_whitespace().nth(3), Some("59"));
    let bytes: f64 = slices.iter().map(|slice| slice["args"]["bytes"].as_f64().unwrap()).sum();
    assert_eq!(printed[2].split_whitespace().nth(4), Some(format!("{:.1}", bytes / 1e6).as_str()));
    assert!(printed[3].contains(&format!(" {:.2} GB at ", bytes / 1e9)), "{printed:?}");
}

#[test]
fn a_trace_that_cannot_be_written_is_refused_before_training() {
    let output = run(&format!("densenet {SMALL} --trace /no/such/folder/step.json"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("/no/such/folder/step.json"));
    assert!(output.stdout.is_empty());
}
