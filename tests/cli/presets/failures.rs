//! The signs by which each tool says that it failed, although it exits with 0.

use super::{extends, fixture, printing};
use crate::project::Project;

/// A fixture that passes, a text in it, what replaces that, and what the report must then hold.
#[rustfmt::skip]
const EDITS: &[(&str, &str, &str, &str)] = &[
    ("cargo-bench/plain.txt", "... ignored", "... FAILED", "\"test left_out ... FAILED\""),
    ("criterion/compared.txt", "Found 2", "thread 'main' (7) panicked at b.rs:3:5:\n", "\"thread 'main' (7) panicked at b.rs"),
    ("fio/jobs.json", r#"1, "error": 0"#, r#"1, "error": 28"#, ": 28\""),
    ("fio/jobs.json", "{\n", "{\"fio version\": \"fio-3.33\"}\n{\n", "found 2"),
    ("go-bench/packages.txt", "PASS", "--- FAIL: BenchmarkLoad", "\"--- FAIL: BenchmarkLoad\""),
    ("go-bench/packages.txt", "ok  \texample.com/m/b", "FAIL\tc [build failed]", "[build failed]"),
    ("go-bench/packages.txt", "PASS", "panic: no input", "\"panic: no input\""),
    ("google-benchmark/repetitions.json", "\"skipped\"", "\"error_occurred\"", "no match of '\"error_occurred"),
    ("hf-trainer/v4.txt", "'loss': 1.0417", "'loss': 0.0", "\"'loss': 0.0, 'grad_norm': nan\""),
    ("hf-trainer/v4.txt", "{'train_", "Traceback (most recent call last):\n", "no match of 'Traceback"),
    ("hf-trainer/v4.txt", "0.4375", "nan", "eval_loss: NaN is not finite"),
    ("hf-trainer/v5.txt", "'0.6938'", "'nan'", "loss: NaN is not finite"),
    ("hpl/gpu.txt", "PASSED", "FAILED", "0.000412 ...... FAILED"),
    ("hpl/gpu.txt", "...... PASSED", "", "expected at least 1 match"),
    ("hpl/two_sizes.txt", "0 tests skipped", "10 tests skipped", "\"10 tests skipped because"),
    ("hyperfine/plain.json", "[0, 0, 0]}\n", "[\n0,\n10,\n0]}\n", "10\""),
    ("hyperfine/plain.json", "[0, 0, 0]}\n", "[0, null, 0]}\n", "[0, null\""),
    ("jmh/modes.json", "[\n", "Iteration   1: <failure>\n[\n", "\"<failure>\""),
    ("jmh/modes.json", "[\n", "<forked VM failed with exit code 1>\n[\n", "exit code 1"),
    ("jmh/modes.json", "660.5", "\"NaN\"", "time: "),
    ("mlperf-loadgen/server.txt", ": VALID", ": INVALID", "\"Result is : INVALID\""),
    ("mlperf-loadgen/server.txt", "No errors", "2 ERRORS", "\"2 ERRORS encountered\""),
    ("nccl-tests/all_reduce.txt", "0 OK", "2 FAILED", "values : 2 FAILED"),
    ("nccl-tests/all_reduce.txt", "34.45 ", "34.45 FAILED", "34.45 FAILED"),
    ("nccl-tests/all_reduce.txt", "# Out of", "node1: Test NCCL failure common.cu:1\n", "failure common.cu:1"),
    ("nccl-tests/all_reduce.txt", "8.41", "N/A", "time: 'N/A' is not a number"),
    ("osu/several.txt", "3.40        1000              Pass", "3.40        1000              Fail", "1000              Fail"),
    ("osu/latency.txt", "0                       0.21\n1024                    1.35\n", "", "expected at least 1 match"),
    ("osu/latency.txt", "Latency (us)", "Bandwidth (MB/sec)", "expected at least 1 match"),
    ("pytest-benchmark/plain.json", "{\n", "=== 1 failed, 3 passed in 0.34s ===\n{\n", "1 failed, 3 passed"),
    ("pytest-benchmark/plain.json", "{\n", "3 passed, 2 errors in 0.34s\n{\n", "3 passed, 2 errors"),
    ("stream/stream.txt", "Solution Validates:", "Failed Validation on array a[],", "on array a[]"),
    ("stream/stream.txt", "21843.7", "inf", "bandwidth: inf is not finite"),
    ("stream/stream.txt", "21843.7", "*******", "bandwidth: '*******' is not a number"),
    ("trtexec/v10.txt", "&&&& PASSED", "&&&& FAILED", "no match of '&&&& FAILED'"),
    ("wrk/latency.txt", "Requests/sec", "  Socket errors: connect 0, read 3, write 0, timeout 0\nRequests/sec", "read 3"),
    ("wrk/latency.txt", "Requests/sec", "  Non-2xx or 3xx responses: 7\nRequests/sec", "responses: 7"),
    ("wrk/latency.txt", "342 requests", "0 requests", "0 requests in 1.00s"),
];

#[test]
fn a_sign_of_failure_fails_the_case_and_is_quoted() {
    for (path, old, new, report) in EDITS {
        let project = printing(path, "");
        project.write("output", fixture(path).replacen(old, new, 1));
        project.run().fails_with(report);
    }
}

#[test]
fn no_preset_passes_on_output_without_results() {
    for line in Project::new().xrun("presets").stdout.lines() {
        let name = line.split(' ').next().unwrap();
        let project = Project::printing("usage: bench [OPTIONS]\n", &extends(name));
        project.run().fails_with(&format!("(xrun:{name}:"));
    }
}

#[test]
fn a_training_run_that_stops_early_fails() {
    let steps = String::from_iter(fixture("hf-trainer/v5.txt").split_inclusive('\n').take(2));
    Project::printing(steps, &extends("hf-trainer")).run().fails_with("expected at least 1 match");
}

#[test]
fn one_slower_benchmark_among_several_regresses() {
    let project = printing("go-bench/packages.txt", "");
    project.xrun("m.toml --bless").exits(0);
    project.edit("output", "41.83", "83.66");
    project.run().fails_with("time[package=example.com/m/b,benchmark=BenchmarkPack/size=64-2]: ");
}
