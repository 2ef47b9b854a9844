//! The trainer, through its command line.

use std::process::Command;

use xrun_testing::{Folder, fail, finish, number_after, succeed};

fn app(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xrun-single-gpu"));
    command.args(arguments.split(' ')).env("CUDA_VISIBLE_DEVICES", "");
    command
}

fn lines(arguments: &str, prefixes: &[&str]) -> Vec<String> {
    let wanted = |line: &&str| prefixes.iter().any(|prefix| line.starts_with(prefix));
    succeed(&mut app(arguments)).lines().filter(wanted).map(String::from).collect()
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
fn in_16_bits_the_schedules_agree_in_less_memory_with_a_loss_near_that_of_f32() {
    let train = |precision, schedule| {
        let flags = format!("--norm batch --precision {precision} --schedule {schedule}");
        let wanted = ["step 1", "weights", "peak", "device", "loss scale"];
        lines(
            &format!("densenet --growth 4 --device cpu --image 64 --batch 8 --steps 4 {flags}"),
            &wanted,
        )
    };
    let full = train("f32", "base");
    for precision in ["bf16", "f16"] {
        let base = train(precision, "base");
        assert!(base[0].ends_with(&format!(", {precision}")), "{base:?}");
        assert_eq!(base[3].starts_with("loss scale: "), precision == "f16");
        assert_eq!(train(precision, "ooo")[..3], base[..3]);
        assert_eq!(train(precision, "ooo-fixed")[..3], base[..3]);
        let [loss, full_loss] = [&base, &full].map(|it| number_after(&it[1], "loss "));
        assert!(loss != full_loss && (loss / full_loss - 1.0).abs() < 0.05, "{base:?} {full:?}");
        let memory = |printed: &[String]| number_after(&printed.join("\n"), "memory: ");
        assert!(memory(&base) < memory(&full), "{base:?} {full:?}");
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
fn divergence_a_missing_gpu_and_senseless_flags_fail_with_their_cause() {
    for (arguments, message) in [
        ("densenet --growth 2 --device cpu --image 32 --batch 2 --rate 1e6", "lower --rate"),
        ("densenet", "pass --device cpu"),
        ("densenet --steps 3", "--discard 3 leaves none of --steps 3"),
        ("densenet --batch 0", "--batch"),
        ("mobilenet-v3 --alpha nan", "--alpha"),
        ("densenet --precision f64", "[possible values: f32, tf32, f16, bf16]"),
        ("densenet --data mnist", "digits"),
        ("densenet --precision tf32 --device cpu", "a CPU has no TF32"),
        ("--exact densenet --precision tf32", "pass --deterministic instead"),
    ] {
        fail(&mut app(arguments), &[1, 2], &[message]);
    }
}

#[test]
fn a_batch_that_cannot_fit_is_refused() {
    let message = fail(&mut app("densenet --device cpu --batch 65536 --image 1024"), &[1, 2], &[]);
    assert!(message.starts_with("error: out of memory: needs "), "{message}");
}

#[test]
fn reordering_keeps_within_the_memory_cap() {
    let once = "densenet --growth 8 --device cpu --image 64 --batch 16 --steps 1 --discard 0";
    let train = |flags: &str| {
        let printed = lines(&format!("{once} {flags}"), &["schedule", "peak"]);
        (number_after(&printed[0], "kernels, "), number_after(&printed[1], "memory: "))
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
    let folder = Folder::empty();
    let path = folder.path("step.json");
    let arguments =
        format!("densenet --growth 4 {SMALL} --schedule ooo-fixed --trace {}", path.display());
    let printed = lines(&arguments, &["schedule", "convolution, weight gradient", "all ", "floor"]);

    let trace = folder.json("step.json");
    let events = trace["traceEvents"].as_array().unwrap();
    let slices: Vec<_> = events.iter().filter(|event| event["ph"] == "X").collect();
    assert_eq!(slices.len() as f64, number_after(&printed[0], "ooo-fixed, "));
    let beside = slices.iter().filter(|slice| slice["tid"] == 2).count();
    assert_eq!(beside as f64, number_after(&printed[0], "kernels, "));

    // The stem and 58 layers.
    assert_eq!(printed[1].split_whitespace().nth(3), Some("59"));
    let bytes: f64 = slices.iter().map(|slice| slice["args"]["bytes"].as_f64().unwrap()).sum();
    assert_eq!(printed[2].split_whitespace().nth(4), Some(format!("{:.1}", bytes / 1e6).as_str()));
    assert!(printed[3].contains(&format!(" {:.2} GB at ", bytes / 1e9)), "{printed:?}");
}

#[test]
fn a_trace_that_cannot_be_written_is_refused_before_training() {
    let path = "/no/such/folder/step.json";
    let (_, stdout, stderr) = finish(&mut app(&format!("densenet {SMALL} --trace {path}")));
    assert!(stdout.is_empty() && stderr.contains(path), "{stdout}{stderr}");
}
