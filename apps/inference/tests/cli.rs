//! The app through its command line, with the smallest network at its full size.

use std::process::Command;

use xrun_testing::{fail, finish, largest_difference, succeed};

const PROGRAM: &str = env!("CARGO_BIN_EXE_xrun-inference");

fn app(arguments: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    command.args(arguments.split(' '));
    command
}

fn sample(stdout: &str) -> Vec<f32> {
    let lines = stdout.lines().filter(|line| line.starts_with("Last sequence"));
    let words = lines.flat_map(|line| line.split(['[', ',', ']', ' ']));
    let values: Vec<f32> = words.filter_map(|word| word.parse().ok()).collect();
    assert!(values.len() == 8 && values.iter().all(|value| *value != 0.0), "{stdout}");
    values
}

#[test]
fn flags_work_with_one_dash_or_two_and_the_last_sequence_is_the_same_in_any_batch() {
    let one = succeed(&mut app("nmt_l3 -gpu 0 -threads 2 -batch 1 --seconds 0"));
    let lines: Vec<_> = one.lines().collect();
    assert_eq!(lines[..2], ["Number of parameters\t91356224", "Device: CPU, 2 threads, f32"]);
    assert_eq!(lines[3..5], ["Timing starts", "Timing ends"]);
    let time = lines[5].strip_prefix("CPU Time: ").and_then(|rest| rest.strip_suffix(" ms"));
    assert!(time.unwrap().parse::<f64>().unwrap() > 0.0);

    let three = succeed(&mut app("--batch 3 --gpu=0 -threads=1 nmt_l3 --seconds 0"));
    assert!(three.contains("CPU, 1 thread,") && three.contains("sequences/s, 3 in "), "{three}");
    assert!(largest_difference(&sample(&three), &sample(&one)) <= 2e-6, "{one}{three}");
}

#[test]
fn each_network_has_its_parameters_and_an_impossible_batch_is_refused_with_status_3() {
    for (name, count) in [
        ("wlm_bigLSTM", 385_941_504),
        ("wlm_anotherLSTM", 352_354_304),
        ("nmt_l5", 124_927_040),
        ("nmt_l3", 91_356_224),
    ] {
        let (status, stdout, stderr) = finish(&mut app(&format!("{name} -batch 16000000")));
        assert!(stdout.starts_with(&format!("Number of parameters\t{count}\n")), "{stdout}");
        assert!(stderr.starts_with("error: out of memory: needs "), "{stderr}");
        let advice = "a batch of 16000000 does not fit, so lower -batch\n";
        assert!(status == Some(3) && stderr.ends_with(advice), "{status:?}: {stderr}");
    }
}

#[test]
fn bad_usage_names_the_flag_and_what_it_takes() {
    for (arguments, hint) in [
        ("nmt_l4", "nmt_l5, nmt_l3"),
        ("nmt_l3 -gpu 2", "0..=1"),
        ("nmt_l3 -gpu 1 --device cpu", "cannot be used with"),
        ("nmt_l3 --precision f16", "f32, tf32"),
        ("nmt_l3 -batch 0", "--batch"),
        ("nmt_l3 -threads 0", "--threads"),
        ("nmt_l3 --seconds -1", "a number of seconds"),
    ] {
        fail(&mut app(arguments), &[2], &[hint]);
    }
}

#[test]
fn with_no_gpu_to_open_it_says_how_to_run_without_one() {
    let stderr = fail(app("nmt_l3 -gpu 1").env("CUDA_VISIBLE_DEVICES", ""), &[1], &[]);
    assert!(stderr.ends_with("pass -gpu 0.\n"), "{stderr}");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_gives_the_cpu_s_outputs_after_running_out_of_memory() {
    let stderr = fail(&mut app("nmt_l3 -gpu 1 -batch 1000000"), &[3], &[]);
    assert!(stderr.starts_with("error: out of memory: needs "), "{stderr}");
    let on_cpu = sample(&succeed(&mut app("nmt_l3 -threads 2 --seconds 0")));
    for (options, tolerance) in [("-batch 1", 3e-5), ("-batch 100 --exact", 2e-6)] {
        let stdout = succeed(&mut app(&format!("nmt_l3 -gpu 1 --seconds 0 {options}")));
        assert!(stdout.contains("\nGPU Time: "), "{stdout}");
        assert!(largest_difference(&sample(&stdout), &on_cpu) <= tolerance, "{stdout}{on_cpu:?}");
    }
}

#[test]
fn a_limit_on_the_process_s_memory_is_named() {
    let script = "ulimit -v 900000 && exec \"$0\" wlm_anotherLSTM";
    let message = "out of memory in this process, which was refused 1.0 GiB";
    fail(Command::new("sh").args(["-c", script, PROGRAM]), &[3], &[message]);
}

#[cfg(target_os = "linux")]
#[test]
fn tf32_is_the_default_from_ampere_on_and_is_refused_before() {
    let nvidia = xrun_testing::Nvidia::with(xrun_testing::CUDA_13);
    for (card, label) in [(75, "f32"), (80, "TF32")] {
        let (_, stdout, stderr) = finish(nvidia.serve(card, &mut app("nmt_l3 -gpu 1")));
        assert!(stdout.contains(&format!("Device: Test Card, {label}\n")), "{stdout}{stderr}");
        assert!(!stderr.contains("Ampere"), "{stderr}");
    }
    let words = ["has no tf32; use --precision f32"];
    fail(nvidia.serve(75, &mut app("nmt_l3 -gpu 1 --precision tf32")), &[1], &words);
}
