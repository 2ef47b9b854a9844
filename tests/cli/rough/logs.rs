//! What a program prints reaches its logs, or its case fails.

use std::fs;

use crate::project::{Project, end, signal, stdout_of};
use crate::services::service;

fn log_of(case: &serde_json::Value, name: &str) -> Vec<u8> {
    fs::read(format!("{}/{name}", case["dir"].as_str().unwrap())).unwrap()
}

#[test]
fn opening_dev_stderr_or_dev_stdout_erases_nothing() {
    for (script, log) in [
        ("echo ERROR >&2; echo done > /dev/stderr", "stderr"),
        ("echo ERROR >&2; echo done | tee /dev/stderr", "stderr"),
        ("echo ERROR; dd if=/dev/null of=/dev/stdout; echo done", "stdout"),
    ] {
        let project = Project::running(script, "expect = [{ text = 'ERROR', count = 0 }]");
        let cases = project.xrun("m.toml --format json").exits(1).cases();
        assert_eq!(log_of(&cases[0], log), b"ERROR\ndone\n");
    }
}

#[test]
fn nor_does_it_in_a_setup_a_preparation_or_a_service() {
    let script = "echo first; echo second > /dev/stdout";
    let helper = format!("{{ command = 'sh', args = ['-c', '{script}'] }}");
    let db = service("db", &format!("{script}; exec sleep 600"), "ready = 'second'");
    let project = Project::running("true", &format!("setup = {helper}\n{db}"))
        .and_run(&format!("prepare = {helper}"));
    let case = &project.xrun("m.toml --format json").exits(0).cases()[0];
    for log in ["../../setup-1/stdout", "run.prepare.log", "db.log"] {
        assert_eq!(log_of(case, log), b"first\nsecond\n");
    }
}

#[test]
fn writes_of_any_size_arrive_whole_and_in_order() {
    let mut random = fastrand::Rng::with_seed(1);
    let bytes = Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(3_000_001));
    let script =
        "dd if=bytes bs={{ size }} >&2 2> /dev/null & dd if=bytes bs=8191 2> /dev/null; wait";
    let project = Project::running(script, "params.size = [97, 4096, 2000000]");
    project.write("bytes", &bytes);
    for case in project.xrun("m.toml --format json").exits(0).cases() {
        assert!(log_of(&case, "stdout") == bytes && log_of(&case, "stderr") == bytes);
    }
}

#[test]
fn a_filter_that_outlives_the_program_by_a_moment_keeps_its_output() {
    let project = Project::running("mkfifo f; sort f & seq 3 | sort -r > f", "");
    let case = &project.cases("m.toml")[0];
    assert_eq!(stdout_of(case), "1\n2\n3\n");
    assert_eq!(case["notes"], serde_json::json!([]));
}

#[test]
fn a_program_that_is_being_stopped_can_still_print_more_than_a_pipe_holds() {
    let script = "trap 'seq 100000; exit' TERM; touch ready; while :; do sleep 0.05; done";
    let project = Project::running(script, "");
    let xrun = project.start_until("m.toml --format json", "ready");
    signal(&xrun, "TERM");
    assert!(end(xrun).outputs()[0].ends_with("\n100000\n"));
}

#[test]
fn the_logs_end_exactly_at_max_output() {
    for (script, status) in
        [("yes", "failed"), ("yes & yes >&2", "failed"), ("yes | head -c 2000000", "passed")]
    {
        let project = Project::running(script, "").and_run("max_output = '2MB'");
        let case = &project.cases("m.toml")[0];
        assert_eq!(case["status"], status);
        assert_eq!(log_of(case, "stdout").len() + log_of(case, "stderr").len(), 2_000_000);
    }
}

#[test]
fn a_log_that_cannot_be_written_in_full_fails_its_case() {
    let script = "yes ok | head -c 2000000; echo FATAL";
    let db = service("db", &format!("{script}; touch printed; exec sleep 600"), "");
    // In blocks of 512 bytes or 1 KiB: before a pipe has been enlarged, and after.
    for blocks in [64, 1500] {
        for (project, log) in [
            (Project::running(script, "expect = [{ text = 'FATAL', count = 0 }]"), "stdout"),
            (Project::running("until test -e printed; do sleep 0.01; done", &db), "db.log"),
        ] {
            let run = project.shell(&format!("ulimit -f {blocks}; exec \"$0\" m.toml"));
            run.fails_with("lost output").reports(&format!("{log} cannot be written"));
        }
    }
}

#[test]
fn a_file_that_is_not_regular_is_refused() {
    for check in
        ["expect = [{ text = 'x', file = 'f' }]", "metrics.x = { json = '/x', file = 'f' }"]
    {
        for script in ["mkfifo f", "mkdir f"] {
            Project::running(script, check).run().fails_with("is not a regular file");
        }
    }
}
