use std::path::Path;

use crate::project::{Project, Run, kill, sh};

/// What runs on `--resume`, which must end with `code`.
#[track_caller]
pub fn resumed(project: &Project, arguments: &str, code: i32) -> String {
    project.take_log();
    project.xrun(&format!("m.toml -j 1 --resume {arguments}")).exits(code);
    project.take_log()
}

#[test]
fn after_a_kill_it_ends_what_was_left_running_and_runs_only_the_unfinished() {
    let script = "echo {{ n }} >> log; if test {{ n }} = 2 && mkdir once; then echo $$ > new; mv new pid{{ n }}; exec sleep 600; fi";
    let project = Project::running(script, "params.n = [1, 2, 3]");
    let xrun = project.start_until("m.toml -j 1", "pid2");
    project.xrun("m.toml --resume").refuses("is still going");
    kill(xrun);
    let statuses = project.each("report", "status");
    assert_eq!(resumed(&project, "", 0), "2 3");
    assert_eq!(statuses, ["passed", "interrupted", "interrupted"]);
    // A zombie has no command line.
    assert_eq!(project.shell("cat /proc/$(cat pid2)/cmdline").stdout, "");
}

#[test]
fn a_failed_case_runs_again_and_then_nothing_is_left_to_do() {
    let project = Project::running(
        "echo {{ n }} >> log; test {{ n }} = 1 || ! mkdir once",
        "params.n = [1, 2]",
    );
    assert_eq!(resumed(&project, "", 1), "1 2");
    project.write("other.toml", sh("true", ""));
    project.xrun("other.toml").exits(0);
    assert_eq!(resumed(&project, "", 0), "2");
    project.xrun("m.toml --resume").exits(0).says("nothing left to do").reports("2 passed");
    assert_eq!(project.take_log(), "");
}

#[test]
fn a_case_runs_again_when_its_manifest_params_program_or_files_change() {
    let project = Project::with(
        "extends = 'common/base.toml'\nparams.n = [1, 2]
        run = { command = './bench', args = ['{{ n }}', '--data=in {{ n }}', 'out', '{{ env.MODE | default(0) }}'] }",
    );
    project.write("common/base.toml", "run.timeout = '1m'");
    project.write_program("bench", "echo $1 >> log; echo $$ > out");
    project.write("in 2", "a");
    project.run().exits(0);
    project.edit("m.toml", "extends", "# A comment changes nothing.\nextends");
    project.write("in 2", "a");
    assert_eq!(resumed(&project, "", 0), "");
    project.write("in 2", "b");
    assert_eq!(resumed(&project, "", 0), "2");
    project.edit("m.toml", "[1, 2]", "[3, 1, 2]");
    assert_eq!(resumed(&project, "", 0), "3");
    project.edit("common/base.toml", "timeout", "env.LIMIT");
    assert_eq!(resumed(&project, "", 0), "3 1 2");
    project.write_program("bench", "echo $1 >> log");
    assert_eq!(resumed(&project, "-k n=1", 0), "1");
    assert_eq!(resumed(&project, "", 0), "3 2");
    assert_eq!(resumed(&project, "-k n=1 --repeat 2", 0), "1");
    Run::of(project.command("m.toml --resume -k n=2").env("MODE", "1")).exits(0);
    assert_eq!(project.take_log(), "2");
}

#[test]
fn a_case_runs_again_when_what_it_runs_after_does_and_else_gets_the_kept_folder() {
    let project = Project::running("cat {{ after.train }}/model >> log", "after = ['train.toml']");
    project.write("train.toml", sh("echo train >> log; cp data {{ dir }}/model", ""));
    project.write("data", "one\n");
    project.run().exits(0);
    assert_eq!(resumed(&project, "", 0), "");
    project.edit("m.toml", "cat ", "cat -u ");
    assert_eq!(resumed(&project, "", 0), "one");
    project.write("data", "two\n");
    assert_eq!(resumed(&project, "", 0), "train two");
}

#[test]
fn kept_results_can_be_blessed_and_are_judged_against_todays_baselines_and_golden_files() {
    let rest = "metrics.speed = { regex = '{{ number }}', better = 'higher' }\n[golden]";
    let project = Project::running("echo ran >> log; echo 100", rest);
    project.write("reports/golden/m/output.txt", "100\n");
    project.xrun("m.toml --machine lab").exits(0).reports("no baseline");
    assert_eq!(resumed(&project, "--machine lab --bless", 0), "");
    assert_eq!(project.read("reports/golden/m/output.txt"), "100\n");
    for (old, new, code) in [("100.0", "200.0", 1), ("200.0", "300.0", 1), ("300.0", "99.0", 0)] {
        project.edit("reports/baselines/lab/m.toml", old, new);
        assert_eq!(resumed(&project, "--machine lab", code), "");
    }
    project.write("reports/golden/m/output.txt", "101\n");
    assert_eq!(resumed(&project, "--machine lab", 1), "");
}

#[test]
fn kept_results_take_part_in_agreement_and_tables() {
    let rest = "params.way = ['a', 'b']\nagree = [{ across = 'way', regex = '(.+)' }]
        metrics.loss.regex = '{{ number }}'\ntable.columns = 'way'";
    let project = Project::running("echo {{ way }} >> log; cat {{ way }}.txt", rest);
    project.write("a.txt", "417\n");
    project.run().exits(1);
    project.write("b.txt", "417\n");
    assert_eq!(resumed(&project, "--strict", 0), "b");
    assert_eq!(project.xrun("m.toml --resume").exits(0).stdout.matches("417").count(), 2);
    project.write("b.txt", "418\n");
    project.xrun("m.toml --resume").fails_with("disagree").reports("2 failed");
    assert_eq!(project.take_log(), "b");
}

#[test]
fn a_damaged_result_hides_only_its_case_and_costs_no_attempt() {
    let project = Project::running("echo {{ n }} >> log", "params.n = [1, 2]");
    let dir = project.each("m.toml", "dir").remove(0);
    std::fs::write(Path::new(dir.as_str().unwrap()).with_file_name("result.json"), "{ \"na")
        .unwrap();
    let cases = project.cases("report");
    assert_eq!([&cases[0]["status"], &cases[1]["status"]], ["interrupted", "passed"]);
    assert!(cases[0]["reasons"][0].as_str().unwrap().contains("result.json"));
    assert_eq!(resumed(&project, "", 0), "");
}

#[test]
fn a_case_runs_again_when_a_variable_that_its_checks_read_has_changed() {
    for least in ["env.LEAST", "env['LEAST']"] {
        let rest = format!("metrics.x = {{ regex = '(\\d+)', min = \"{{{{ {least} | int }}}}\" }}");
        let project = Project::running("echo 10", &rest);
        let resume = |least| Run::of(project.command("m.toml --resume").env("LEAST", least));
        resume("5").exits(0);
        resume("5").exits(0).says("nothing left to do");
        resume("50").fails_with("expected at least 50");
    }
}

#[test]
fn a_setup_that_fails_on_resuming_costs_no_earlier_result() {
    let setup = "setup = { command = 'sh', args = ['-c', '! rmdir broken'] }";
    let project = Project::running("echo ran >> log", setup);
    assert_eq!(resumed(&project, "", 0), "ran");
    std::fs::create_dir(project.path("broken")).unwrap();
    assert_eq!(resumed(&project, "", 1), "");
    assert_eq!(resumed(&project, "", 0), "");
}
