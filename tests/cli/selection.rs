use serde_json::json;

use crate::project::{Project, sh};

#[test]
fn a_folder_stands_for_its_manifests_at_any_depth_apart_from_common_and_results() {
    let project = Project::new();
    for path in ["b.toml", "a/deep/c.toml"] {
        project.write(
            path,
            "run.command = 'true'\nmetrics.wall_time = { better = 'lower', tolerance = 1000 }",
        );
    }
    project.write("a/common/part.toml", "tags = []");
    project.xrun(". --bless").exits(0);
    assert_eq!(project.each(". b.toml xrun.toml", "manifest"), ["a/deep/c.toml", "b.toml"]);
}

#[test]
fn two_manifests_with_one_file_name_are_told_apart() {
    let project = Project::new();
    project.write("a/m.toml", "run.command = 'true'");
    project.write("b/m.toml", "run.command = 'true'");
    assert_eq!(project.each("a b", "name"), ["a/m", "b/m"]);
}

#[test]
fn p_overrides_or_sweeps_and_a_quoted_value_stays_whole() {
    let project = Project::running(
        "true",
        "params = { batch = [8, 9], prompt = 'a', rev = 'main', flags = [[]] }",
    );
    let params = project.each(
        r#"m.toml -p batch=1,2.5 -p 'prompt="Hi, you"' -p rev=1.10 -p 'flags=["a", "b"]'"#,
        "params",
    );
    let expected =
        |batch| json!({ "batch": batch, "prompt": "Hi, you", "rev": "1.10", "flags": ["a", "b"] });
    assert_eq!(params, [expected(json!(1)), expected(json!(2.5))]);
    assert_eq!(
        project.each("m.toml -p batch=8 -p \"prompt=it's,ok\"", "name"),
        ["m[batch=8,prompt=it's]", "m[batch=8,prompt=ok]"]
    );
}

#[test]
fn p_and_profile_apply_to_the_manifests_that_declare_them_and_one_must() {
    let project = Project::running("true", "params.batch = 1\n[profile.cpu]");
    project.write("other.toml", "run.command = 'true'");
    assert_eq!(
        project.each(". -p batch=2,3 --profile cpu", "profile"),
        [json!("cpu"), json!("cpu"), json!(null)]
    );
    project.xrun(". -p bacth=2").refuses("did you mean `batch`?");
    project.xrun(". --profile cpus").refuses("did you mean `cpu`?");
}

#[test]
fn bad_usage_exits_2() {
    let project = Project::running("true", "params.a = 1");
    for arguments in [
        "",
        "list",
        "m.toml -p a",
        "m.toml -p a=1,,2",
        "m.toml -j 0",
        "m.toml -k (",
        "m.toml --format xml",
        "m.toml --output .",
    ] {
        project.xrun(arguments).exits(2);
    }
    assert!(!project.has("reports"));
}

#[test]
fn k_and_tag_choose_cases_and_choosing_none_exits_3() {
    let project = Project::running("true", "tags = ['fast']\nparams.n = [1, 2]");
    project.write("other.toml", "run.command = 'true'");
    assert_eq!(project.each(". -k 'n=2|^oth'", "name"), ["m[n=2]", "other"]);
    assert_eq!(project.each(". --tag fast", "name"), ["m[n=1]", "m[n=2]"]);
    project.xrun(". --tag slow").exits(3).says("no case to run");
}

#[test]
fn fail_fast_starts_no_case_after_a_failure() {
    let project = Project::running("exit {{ n % 2 }}", "params.n = [0, 1, 2]");
    assert_eq!(project.each("m.toml -j1 --fail-fast", "status"), ["passed", "failed", "skipped"]);
    assert_eq!(project.each("m.toml -j1", "status"), ["passed", "failed", "passed"]);
}

#[test]
fn list_prints_every_command_and_runs_and_builds_nothing() {
    let project = Project::with(
        "description = 'Demo'\nparams.n = [1, 2]\nneeds.succeeds = ['touch', 'ran']\n\
         run = { app = 'tool', args = ['-n={{ n }}', 'a b'], env.A = 'x' }",
    );
    project.write("Cargo.toml", "not even TOML");
    let listed = project.xrun("list m.toml").exits(0).stdout;
    assert_eq!(
        listed,
        "m[n=1]  # Demo\n  A=x tool -n=1 'a b'\nm[n=2]  # Demo\n  A=x tool -n=2 'a b'\n"
    );
    assert!(!project.has("ran") && !project.has("reports"));
    project.write("m.toml", sh("{{ nope }}", ""));
    project.xrun("list m.toml").exits(2);
}

#[test]
fn p_for_a_param_of_a_profile_that_does_not_run_is_pointed_out() {
    let project = Project::running("true", "[profile.cpu]\nparams.steps = 1");
    project.xrun("m.toml -p steps=2").exits(0).says("warning: -p steps has no effect");
    project.xrun("list m.toml -p steps=2").exits(0).says("warning: -p steps has no effect");
}

#[test]
fn a_report_is_never_written_over_a_manifest() {
    let project = Project::running("touch ran", "");
    let manifest = project.read("m.toml");
    for command in
        ["--output m.toml m.toml", "run m.toml --output m.toml", "report --output m.toml"]
    {
        project.xrun(command).refuses("could replace a manifest");
    }
    assert!(project.read("m.toml") == manifest && !project.has("ran"));
}

#[test]
fn k_takes_the_name_of_a_case_as_it_is_printed() {
    let project = Project::running("true", "params.n = ['1', '11', '1e-5']");
    for name in ["m[n=1]", "m[n=1e-5]"] {
        assert_eq!(project.each(&format!("m.toml -k '{name}'"), "name"), [name]);
    }
    assert_eq!(project.each(r"m.toml -k 'm\[n=1+\]'", "name"), ["m[n=1]", "m[n=11]"]);
}

#[test]
fn a_misspelt_subcommand_gets_the_nearest_one_unless_it_is_a_path() {
    let project = Project::new();
    project.xrun("reprot").refuses("did you mean `xrun report`?");
    project.xrun("prnue --keep 1").refuses("did you mean `xrun prune`?");
    project.write("reprot/m.toml", "run.command = 'true'");
    project.xrun("reprot").exits(0);
}

#[test]
fn the_settings_of_another_tool_in_a_folder_are_explained() {
    let project = Project::running("true", "");
    for settings in ["line-length = 100", ""] {
        project.write("ruff.toml", settings);
        project.xrun(".").refuses("every *.toml in a folder is taken for a manifest");
    }
}
