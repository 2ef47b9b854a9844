//! What a run records, and that it survives a full disk and other runs.

use serde_json::json;

use crate::project::{Project, Run, end, sh, signal, start};

#[test]
fn a_run_records_its_command_and_its_programs_hash_but_not_the_inherited_environment() {
    let project = Project::with("run = { command = 'bench', args = ['a b'], env.PATH = 'bin' }");
    project.write_program("bin/bench", "true");
    let run = Run::of(project.command("m.toml --format json").env("TOKEN", "hunter2")).exits(0);
    let hash = project.shell("sha256sum bin/bench").stdout;
    let case = &run.cases()[0];
    assert_eq!(case["program"], json!({ "path": project.path("bin/bench"), "sha256": hash[..64] }));
    assert_eq!(case["command"], "PATH=bin bench 'a b'");
    let stored = project.shell("cat reports/runs/*/*.json reports/runs/*/*/*.json").exits(0);
    assert!(!stored.reports(&hash[..64]).stdout.contains("hunter2"));
}

#[test]
#[ignore = "needs git"]
fn a_run_records_the_commit_and_whether_tracked_files_differ_from_it() {
    let project = Project::running("true", "");
    let git = || project.xrun("m.toml --format json").exits(0).json()["git"].clone();
    project.shell("git init -q").exits(0);
    assert!(git().is_null());
    let commit = "git add m.toml && git -c user.name=a -c user.email=a@b.c commit -qm m && git rev-parse HEAD";
    let commit = project.shell(commit).exits(0).stdout;
    assert_eq!(git(), json!({ "commit": commit.trim(), "dirty": false }));
    project.edit("m.toml", "true", ":");
    assert_eq!(git(), json!({ "commit": commit.trim(), "dirty": true }));
}

#[test]
fn a_result_that_finds_no_room_is_still_reported_and_costs_no_other() {
    let rest =
        "params.n = [1, 400, 2]\nmetrics.x = { regex = '(?P<i>\\d+)(?P<value>1)', by = 'i' }";
    let project = Project::running("echo {{ n }} >> log; seq 11 10 {{ n }}1", rest);
    // No file may pass 8 KiB, or 16 in some shells. The result of 400 points would.
    let run = project.shell("trap '' XFSZ; ulimit -f 16; exec \"$0\" m.toml --format json");
    let run = run.exits(1).says("cannot write").says("2-m-n=400/result.json");
    assert!(run.cases().iter().all(|case| case["status"] == "passed"));
    assert_eq!(project.each("report", "status"), ["passed", "interrupted", "passed"]);
    project.take_log();
    project.xrun("m.toml --resume").exits(0);
    assert_eq!(project.take_log(), "");
}

#[test]
fn xruns_that_bless_one_file_at_once_keep_every_entry_and_a_folder_each() {
    let project = Project::running(
        "touch at-{{ n }}; until test $(ls at-* | wc -l) = 8; do sleep 0.01; done",
        "params.n = 0\nneeds.exclusive = false\nmetrics.x = { formula = 'n', better = 'higher' }",
    );
    project.edit("m.toml", "[run]", "[run]\ntimeout = '1m'");
    let bless = |n| start(&mut project.command(&format!("m.toml --machine lab --bless -p n={n}")));
    for xrun in Vec::from_iter((1..=8).map(bless)) {
        end(xrun).exits(0);
    }
    assert_eq!(project.read("reports/baselines/lab/m.toml").matches("[[case]]").count(), 8);
    assert_eq!(project.shell("ls reports/runs/*/*/result.json").stdout.lines().count(), 8);
}

#[test]
fn two_manifests_with_one_file_name_stay_apart() {
    let project = Project::new();
    let rest = "metrics.x = { regex = '{{ number }}', better = 'higher' }\n[golden]";
    project.write("a/m.toml", sh("echo 1", rest));
    project.write("b/m.toml", sh("echo 2", rest));
    project.xrun("a b --bless").exits(0);
    assert_eq!(project.each("a b", "name"), ["a/m", "b/m"]);
    assert_eq!(project.outputs("b a --resume"), ["2\n", "1\n"]);
    project.xrun("a --strict").exits(0);
    project.xrun("b --strict").exits(0);
    project.write("a/xrun.toml", "");
    project.write("b/xrun.toml", "");
    project.xrun("a b --reports shared").refuses("would share their baselines");
}

#[test]
fn a_profile_and_a_manifest_of_its_name_have_different_golden_files() {
    let project = Project::new();
    project.write("a.toml", sh("echo profile", "[golden]\n[profile.cpu]"));
    project.write("a/cpu.toml", sh("echo manifest", "[golden]"));
    project.xrun("a.toml a/cpu.toml --profile cpu --bless").exits(0);
    assert_eq!(project.read("reports/golden/a/output~cpu.txt"), "profile\n");
    assert_eq!(project.read("reports/golden/a/cpu/output.txt"), "manifest\n");
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn output_that_a_full_disk_cut_short_is_not_judged() {
    let project = Project::running(
        "echo loss 9; seq {{ lines }}; echo loss 1; true",
        "params.lines = [1, 100000]\nmetrics.loss.regex = 'loss {{ number }}'",
    );
    project.write(
        "small-disk.sh",
        "mkdir reports && mount -t tmpfs -o size=200k tmpfs reports && exec \"$@\"",
    );
    let run = project.shell("unshare -rm sh small-disk.sh \"$0\" m.toml -j 1 --format json");
    let cases = run.fails_with("no room is left in").cases();
    assert_eq!(cases[0]["metrics"]["loss"]["value"], 1.0);
    assert_eq!((&cases[1]["status"], &cases[1]["metrics"]), (&json!("failed"), &json!({})));
}

#[test]
fn a_check_that_a_stopped_run_never_reached_is_reported_as_not_compared() {
    let script =
        "echo {{ n }}; if test {{ n }} = 3 && mkdir once; then echo > waiting; exec sleep 600; fi";
    for (rest, arguments, name, code) in [
        ("agree = [{ across = 'n', regex = '(\\d)' }]", "", "KILL", 1),
        ("[golden]", "--bless", "KILL", 0),
        ("[golden]", "--bless", "INT", 0),
    ] {
        let project = Project::running(script, &format!("params.n = [1, 2, 3]\n{rest}"));
        let mut xrun = project.start_until(&format!("m.toml -j 1 {arguments}"), "waiting");
        signal(&xrun, name);
        xrun.wait().unwrap();
        let report = project.xrun("report");
        project.xrun(&format!("m.toml --resume {arguments}")).exits(code);
        report.reports("2 passed, 1 interrupted; 2 not compared");
        assert_eq!(project.each("report", "gaps"), [json!([]), json!([]), json!([])]);
    }
}

#[test]
fn a_run_sorts_last_even_if_earlier_ones_of_its_second_were_pruned() {
    let project = Project::running("true", "");
    let now = std::time::SystemTime::now();
    for second in 0..300 {
        let time = now + std::time::Duration::from_secs(second);
        let time = humantime::format_rfc3339_seconds(time).to_string().replace(':', "-");
        project.write(&format!("reports/runs/{}.005/lock", time.trim_end_matches('Z')), "");
    }
    let report = project.xrun("m.toml --format json").exits(0).json();
    assert!(report["run"].as_str().unwrap().ends_with(".006"), "{report}");
}

#[test]
fn finding_no_run_says_where_those_of_a_manifest_without_a_root_are() {
    Project::new().xrun("report").refuses("its runs are in reports/ beside it");
}
