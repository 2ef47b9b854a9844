//! The app through its command line, with the smallest network at its full size.

use assert_cmd::Command;

/// The exit status, stdout and stderr.
fn run(arguments: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xrun-inference"));
    let output = command.args(arguments.split(' ')).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

fn sample(stdout: &str) -> Vec<f64> {
    let lines = stdout.lines().filter(|line| line.starts_with("Last sequence"));
    let values: Vec<f64> = lines
        .flat_map(|line| line.split(['[', ',', ']', ' ']))
        .filter_map(|word| word.parse().ok())
        .collect();
    assert!(values.len() == 8 && values.iter().all(|value| *value != 0.0), "{stdout}");
    values
}

fn assert_close(seen: &[f64], expected: &[f64], tolerance: f64) {
    assert!(
        seen.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance),
        "{seen:?} {expected:?}"
    );
}

#[test]
fn flags_work_with_one_dash_or_two_and_the_last_sequence_is_the_same_in_any_batch() {
    let (status, one, _) = run("nmt_l3 -gpu 0 -threads 2 -batch 1 --seconds 0");
    assert_eq!(status, 0);
    let lines: Vec<_> = one.lines().collect();
    assert_eq!(lines[..2], ["Number of parameters\t91356224", "Device: CPU, 2 threads, f32"]);
    assert_eq!(lines[3..5], ["Timing starts", "Timing ends"]);
    let time = lines[5].strip_prefix("CPU Time: ").and_then(|rest| rest.strip_suffix(" ms"));
    assert!(time.unwrap().parse::<f64>().unwrap() > 0.0);

    let (status, three, _) = run("--batch 3 --gpu=0 -threads=1 nmt_l3 --seconds 0");
    assert_eq!(status, 0);
    assert!(three.contains("CPU, 1 thread,") && three.contains("sequences/s, 3 in "), "{three}");
    assert_close(&sample(&three), &sample(&one), 2e-6);
}

#[test]
fn each_network_has_its_parameters_and_an_impossible_batch_is_refused_with_status_3() {
    let counts = [
        ("wlm_bigLSTM", 385_941_504),
        ("wlm_anotherLSTM", 352_354_304),
        ("nmt_l5", 124_927_040),
        ("nmt_l3", 91_356_224),
    ];
    for (name, count) in counts {
        let (status, stdout, stderr) = run(&format!("{name} -batch 16000000"));
        assert!(stdout.starts_with(&format!("Number of parameters\t{count}\n")), "{stdout}");
        assert!(stderr.starts_with("error: out of memory: needs "), "{stderr}");
        assert!(
            stderr.ends_with("a batch of 16000000 does not fit, so lower -batch\n"),
            "{stderr}"
        );
        assert_eq!(status, 3);
    }
}

#[test]
fn bad_usage_names_the_flag_and_what_it_takes() {
    let mistakes = [
        ("nmt_l4", "nmt_l5, nmt_l3"),
        ("nmt_l3 -gpu 2", "0..=1"),
        ("nmt_l3 -gpu 1 --device cpu", "cannot be used with"),
        ("nmt_l3 --precision f16", "f32, tf32"),
        ("nmt_l3 -batch 0", "--batch"),
        ("nmt_l3 -threads 0", "--threads"),
        ("nmt_l3 --seconds -1", "a number of seconds"),
    ];
    for (arguments, hint) in mistakes {
        let (status, _, stderr) = run(arguments);
        assert!(status == 2 && stderr.contains(hint), "{arguments}: {stderr}");
    }
}

#[test]
fn with_no_gpu_to_open_it_says_how_to_run_without_one() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xrun-inference"));
    let output =
        command.args(["nmt_l3", "-gpu", "1"]).env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().ends_with("pass -gpu 0.\n"));
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_gives_the_cpu_s_outputs_after_running_out_of_memory() {
    let (status, _, stderr) = run("nmt_l3 -gpu 1 -batch 1000000");
    assert!(status == 3 && stderr.starts_with("error: out of memory: needs "), "{stderr}");
    let on_cpu = sample(&run("nmt_l3 -threads 2 --seconds 0").1);
    for (options, tolerance) in [("-batch 1", 3e-5), ("-batch 100 --exact", 2e-6)] {
        let (status, stdout, stderr) = run(&format!("nmt_l3 -gpu 1 --seconds 0 {options}"));
        assert!(status == 0 && stdout.contains("\nGPU Time: "), "{stderr}");
        assert_close(&sample(&stdout), &on_cpu, tolerance);
    }
}

#[test]
fn a_limit_on_the_process_s_memory_is_named() {
    let app = env!("CARGO_BIN_EXE_xrun-inference");
    let script = "ulimit -v 900000 && exec \"$0\" wlm_anotherLSTM";
    let output = Command::new("sh").args(["-c", script, app]).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(
        stderr.contains("out of memory in this process, which was refused 1.0 GiB"),
        "{stderr}"
    );
    assert_eq!(output.status.code(), Some(3));
}
