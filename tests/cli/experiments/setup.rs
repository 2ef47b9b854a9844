use crate::project::{Project, sh};

fn setup(script: &str) -> String {
    format!("[setup]\ncommand = 'sh'\nargs = ['-c', '{script}']\n")
}

#[test]
fn each_distinct_setup_runs_once_before_all_cases_and_is_not_timed() {
    let params = "params = { opt = [1, 2], n = [1, 2] }\n";
    let project = Project::running(
        "echo run >> log",
        &(params.to_owned() + &setup("echo O{{ opt }} >> log")),
    );
    project.write("other.toml", sh("echo run >> log", &setup("echo O1 >> log")));
    let cases = project.cases("m.toml other.toml");
    assert_eq!(project.take_log(), "O1 O2 run run run run run");
    assert_eq!(cases[0]["setup"], "sh -c 'echo O1 >> log'");
    assert_eq!(cases[0]["metrics"]["wall_time"]["samples"].as_array().unwrap().len(), 1);
}

#[test]
fn a_failed_setup_fails_only_its_cases_and_shows_its_output() {
    let rest = "params.n = [0, 3]\n".to_owned() + &setup("echo no rule >&2; exit {{ n }}");
    let project = Project::running("echo {{ n }} >> log", &rest);
    let run =
        project.run().fails_with("FAILED m[n=3]\n  [setup] failed: expected exit code 0, got 3");
    run.reports("no rule").reports("/setup-2/").reports("1 passed, 1 failed");
    assert_eq!(project.take_log(), "0");
}

#[test]
fn a_case_does_not_run_a_program_that_another_setup_replaced() {
    let rest = setup("cp v{{ n }} bench");
    let project = Project::with(&format!("params.n = [1, 2]\nrun.command = './bench'\n{rest}"));
    project.write_program("v1", "echo 1");
    project.write_program("v2", "echo 2");
    project.run().fails_with("FAILED m[n=1]\n  a later [setup] replaced bench").reports("1 passed");
}

#[test]
fn list_shows_a_setup_and_neither_it_nor_a_skipped_case_runs_one() {
    let project =
        Project::running("true", &("needs.gpus = 1\n".to_owned() + &setup("touch built")));
    project.xrun("list m.toml").exits(0).reports("  setup: sh -c 'touch built'\n");
    project.run().exits(3);
    assert!(!project.has("built"));
}

#[test]
fn a_setup_needs_a_program_and_has_no_repeats() {
    Project::running("true", "setup.args = ['all']").run().refuses("[setup] names no program");
    let project = Project::running("true", "setup = { command = 'make', repeat = 2 }");
    project.run().refuses("unknown key `repeat`");
}
