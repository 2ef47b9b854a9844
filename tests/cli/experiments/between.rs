//! `run.prepare` and `run.pause`.

use crate::project::{Project, end, signal, start, wait_until};
use crate::services::service;

fn prepare(script: &str, keys: &str) -> String {
    format!("[run.prepare]\ncommand = 'sh'\nargs = ['-c', '''{script}\n''']\n{keys}\n")
}

#[test]
fn prepare_runs_before_every_attempt_after_the_files_and_before_the_services() {
    let db = service("db", "echo db >> log; echo up; exec sleep 600", "ready = 'up'");
    let rest = format!("params.seed = [7, 8]\nfiles.word = 'seed-{{{{ seed }}}}'\n{db}");
    let project = Project::running("echo run >> log", &rest)
        .and_run("warmup = 1\nrepeat_over = 'seed'\n")
        .and_run(&prepare("cat {{ dir }}/word >> log; echo >> log; echo hidden", ""));
    project.xrun("list m.toml").reports("  prepare: sh -c 'cat <dir>/word");
    let run = project.xrun("m.toml -v --format json").exits(0).says("m prepare | hidden");
    assert_eq!(project.take_log(), "seed-7 db run seed-7 db run seed-8 db run");
    assert_eq!(run.outputs(), [""]);
    assert!(run.each("prepare")[0].as_str().unwrap().starts_with("sh -c 'cat "));
}

#[test]
fn prepare_is_outside_the_attempts_timeout() {
    let project = Project::running("true", "").and_run("timeout = '1s'\n");
    project.and_run(&prepare("sleep 1.2", "")).run().exits(0);
}

#[test]
fn a_failed_prepare_fails_the_case_with_its_output_and_the_program_does_not_start() {
    for (keys, report) in [
        (prepare("echo no cache; exit 3", ""), "run.prepare failed: expected exit code 0, got 3"),
        (prepare("echo no cache >&2; exit 3", ""), "last lines:\n    no cache"),
        (prepare("sleep 600", "timeout = '100ms'"), "after 100ms (run.prepare.timeout)"),
        (prepare("yes", "max_output = 10"), "(run.prepare.max_output)"),
        ("prepare.command = 'rm -f x'".to_owned(), "its arguments go in run.prepare.args"),
    ] {
        let project = Project::running("touch ran", "").and_run(&keys);
        project.run().fails_with(report);
        assert!(!project.has("ran"));
    }
    Project::running("true", "").and_run(&prepare("exit 3", "exit = 3")).run().exits(0);
}

#[test]
fn a_file_that_only_prepare_wrote_is_no_result() {
    let project = Project::running("true", "metrics.x = { json = '/x', file = 'out' }");
    let project = project.and_run(&prepare("echo '{\"x\": 1}' > out", ""));
    project.run().fails_with("the program did not write it");
}

#[test]
fn resume_watches_the_files_that_prepare_names() {
    let project = Project::running("echo run >> log", "").and("seed", "a");
    let project = project.and_run(&prepare("cp seed work", ""));
    for (seed, log) in [("a", "run"), ("a", ""), ("b", "run")] {
        project.write("seed", seed);
        project.xrun("m.toml --resume").exits(0);
        assert_eq!(project.take_log(), log);
    }
}

#[test]
fn a_mistake_in_prepare_or_pause_is_refused_with_its_place() {
    for (keys, problem) in [
        ("prepare = 'sync'", "a table"),
        ("prepare.args = []", "[run.prepare] names no program"),
        ("prepare = { command = 'x', repeat = 2 }", "unknown key `repeat`"),
        ("prepare = { command = 'x', args = ['{{ nope }}'] }", "unknown name `nope`"),
        ("pause = 2", "a duration"),
    ] {
        let project = Project::running("true", "").and_run(keys);
        project.xrun("list m.toml").refuses(problem).says("m.toml:6");
    }
}

#[test]
fn a_pause_lies_between_any_two_attempts() {
    let project = Project::running("date +%s.%N >> log", "params.n = [1, 2]")
        .and_run("repeat = 2\npause = '500ms'");
    project.xrun("m.toml -j1").exits(0);
    let times = Vec::from_iter(project.take_log().split(' ').map(|it| it.parse::<f64>().unwrap()));
    assert!(times.len() == 4 && times.windows(2).all(|it| it[1] - it[0] >= 0.5), "{times:?}");
}

#[test]
fn there_is_no_pause_before_the_first_attempt_or_after_the_last_and_ctrl_c_ends_one() {
    let project = Project::running("echo run >> log", "").and_run("pause = '1h'");
    project.run().exits(0);
    project.take_log();
    let xrun = start(&mut project.command("m.toml --repeat 2 --format json"));
    wait_until(|| !project.read("log").is_empty());
    signal(&xrun, "INT");
    assert_eq!(end(xrun).exits(130).each("status"), ["interrupted"]);
    assert_eq!(project.take_log(), "run");
}
