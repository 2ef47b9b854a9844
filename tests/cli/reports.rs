use serde_json::json;

use crate::project::{Project, Run, sh};

#[test]
fn json_has_the_documented_shape() {
    let project = Project::new();
    let rest = "params.batch = [32, 64]\nmetrics.throughput = { regex = '{{ number }}', unit = 'images/s' }";
    project.write("suite/densenet.toml", sh("echo 1.5", rest));
    let report = project.xrun("suite --format json --machine lab").exits(0).json();
    assert_eq!((&report["format"], &report["machine"]["name"]), (&json!(1), &json!("lab")));
    let case = &report["cases"][0];
    let dir = project
        .path(&format!("reports/runs/{}/1-densenet-batch=32/1", report["run"].as_str().unwrap()));
    let expected = json!({
        "name": "densenet[batch=32]", "manifest": "suite/densenet.toml", "profile": null, "params": { "batch": 32 },
        "status": "passed", "reasons": [], "dir": dir,
    });
    let metric = json!({ "value": 1.5, "samples": [1.5], "unit": "images/s", "baseline": null });
    for (expected, seen) in [(expected, case), (metric, &case["metrics"]["throughput"])] {
        for (key, value) in expected.as_object().unwrap() {
            assert_eq!(seen.get(key), Some(value));
        }
    }
    assert!(dir.join("stdout").exists() && dir.join("stderr").exists());
}

#[test]
fn a_failure_says_what_was_wanted_what_was_seen_and_where_to_look() {
    let project = Project::running(
        "echo loss; echo 'out of memory' >&2",
        "params.n = [1, 2]\n[[expect]]\ntext = 'loss'\ncount = '{{ n }}'",
    );
    let report = project.run().exits(1).stdout;
    let id = report.split("reports/runs/").nth(1).unwrap().split('/').next().unwrap();
    let expected = format!(
        "FAILED m[n=2]\n  expected 2 matches of 'loss' (m.toml:3), found 1\n  stderr, last lines:\n    out of memory\n  \
         logs:  reports/runs/{id}/2-m-n=2/1/\n  rerun: xrun m.toml -p n=2\n\n"
    );
    assert!(report.starts_with(&expected), "{report}");
}

#[test]
fn the_rerun_line_runs_just_that_case() {
    let project = Project::running(
        "false",
        r#"params = { s = ["it's, 1", "2"], t = [{ m = 1, f = ["a"] }, { m = 2 }], d = ["{{ root }}", true] }"#,
    );
    for case in project.cases("m.toml") {
        let rerun = case["rerun"].as_str().unwrap().strip_prefix("xrun ").unwrap();
        assert_eq!(project.each(rerun, "name"), [case["name"].clone()]);
    }
}

#[test]
fn each_result_is_stored_as_its_case_ends() {
    let project = Project::running(
        "test {{ n }} = 1 || cat reports/runs/*/1-*/result.json",
        "params.n = [1, 2]",
    );
    let stored: serde_json::Value =
        serde_json::from_str(&project.outputs("m.toml -j1")[1]).unwrap();
    assert_eq!((&stored["name"], &stored["status"]), (&json!("m[n=1]"), &json!("passed")));
}

#[test]
fn runs_go_under_the_nearest_root_and_are_ignored_by_git() {
    let project = Project::new();
    project.write("repo/.git/HEAD", "");
    project.write("repo/a/m.toml", "run.command = 'true'");
    assert_eq!(project.each("repo/a/m.toml", "manifest"), ["a/m.toml"]);
    project.xrun("repo/a/m.toml").exits(0);
    assert_eq!(project.read("repo/reports/runs/.gitignore"), "*\n");
    assert_eq!(std::fs::read_dir(project.path("repo/reports/runs")).unwrap().count(), 3);
}

#[test]
fn reports_moves_runs_baselines_and_golden_files() {
    let project = Project::running("echo a", "metrics.wall_time.better = 'lower'\n[golden]");
    project.xrun("m.toml --reports out --bless --machine lab").exits(0);
    for path in ["out/runs", "out/baselines/lab/m.toml", "out/golden/m/output.txt"] {
        assert!(project.has(path), "{path}");
    }
    assert!(!project.has("reports"));
}

#[test]
fn progress_goes_to_stderr_with_the_time_left() {
    let run = Project::running("true", "params.n = [1, 2]")
        .xrun("m.toml -j1")
        .says("[1/2] passed m[n=1] in ")
        .says("s left\n[2/2]");
    assert!(!run.stdout.contains("[1/2]"));
}

#[test]
fn markdown_states_the_hardware_and_the_command_without_absolute_paths() {
    let project = Project::new();
    for name in ["a", "b"] {
        project.write(
            &format!("suite/{name}.toml"),
            sh("true", "params.data = '{{ root }}/data'\ntable.rows = ['data']"),
        );
    }
    let mut command = project.command("--format markdown --output");
    command.args(["out/r.md", "suite/a.toml", "suite/b.toml"].map(|path| project.path(path)));
    assert_eq!(Run::of(&mut command).exits(0).says("2 passed").stdout, "");
    let report = project.read("out/r.md");
    assert!(report.contains("- GPU: none\n- CPU: ") && report.contains("| data |"), "{report}");
    assert!(
        report.ends_with("```\nxrun --format markdown --output out/r.md suite/*.toml\n```\n"),
        "{report}"
    );
    assert!(!report.contains(project.path("").to_str().unwrap()), "{report}");
}

#[test]
fn users_text_stays_text_in_markdown_and_on_the_terminal() {
    let project = Project::running(
        "echo '```'; false",
        "params.s = \"<b>|*x*\\u001b[2J\"\ntable.rows = ['s']",
    );
    project
        .xrun("m.toml --format markdown")
        .reports(r"| \<b\>\|\*x\*\\u{1b}\[2J |")
        .reports("````\nFAILED m\n");
    assert!(!project.run().stdout.contains('\x1b'));
}

#[test]
fn a_closed_stdout_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let project = Project::running("true", "");
    assert_eq!(Run::of(project.command("list m.toml").stdout(writer)).exits(0).stderr, "");
}
