use serde_json::json;

use crate::project::Project;

#[test]
fn an_unmet_need_skips_the_case_with_the_reason() {
    let needs = [
        ("gpus = 1", "no GPU found"),
        ("programs = ['sh', 'no-such-tool']", "program no-such-tool not found"),
        ("files = ['{{ root }}/data']", "file data not found"),
        ("succeeds = ['sh', '-c', 'exit 1']", "`sh -c 'exit 1'` did not succeed"),
    ];
    for (need, reason) in needs {
        let project = Project::running("touch ran", &format!("needs.{need}"));
        project.run().exits(3).reports(&format!("skipped m: {reason}"));
        project.xrun("m.toml --strict").exits(1);
        assert!(!project.has("ran"));
    }
}

#[test]
fn needs_are_per_case_and_succeeds_is_tried_once() {
    let needs =
        "[needs]\nprograms = ['sh']\nfiles = ['{{ f }}']\nsucceeds = ['sh', '-c', 'echo >> tried']";
    let project =
        Project::running("true", &format!("params.f = ['m.toml', 'nope', 'xrun.toml']\n{needs}"));
    project.run().exits(0).reports("2 passed, 1 skipped");
    assert_eq!(project.read("tried"), "\n");
}

#[test]
fn a_fallback_profile_runs_instead_and_is_announced_once() {
    let rest = "params = { device = 'cuda', n = [1, 2] }\nneeds = { gpus = 1, otherwise = 'cpu' }\n[profile.cpu]\nneeds.gpus = 0\nparams.device = 'cpu'";
    let project = Project::running("echo {{ device }} {{ n }}", rest);
    assert_eq!(project.outputs("m.toml"), ["cpu 1\n", "cpu 2\n"]);
    let run = project.run().exits(0).reports("2 passed; profile cpu");
    assert_eq!((run.stderr + &run.stdout).matches("no GPU found: running profile cpu").count(), 1);
    project.xrun("m.toml --format markdown").reports("no GPU found: running profile cpu");
    project.xrun("list m.toml").reports("m[n=1] (profile cpu)");
    project.xrun("m.toml --strict").exits(1);
    project.xrun("m.toml --strict --profile cpu").exits(0);
}

#[test]
fn only_the_cases_with_an_unmet_need_fall_back_and_the_profile_may_sweep_differently() {
    let rest = "params = { gpus = [0, 1], batch = [8, 16] }\nneeds = { gpus = '{{ gpus }}', otherwise = 'small' }\n\
                [profile.small]\nneeds.gpus = 0\nparams.batch = 1";
    let project = Project::running("echo {{ gpus }} {{ batch }}", rest);
    assert_eq!(project.outputs("m.toml"), ["0 8\n", "0 16\n", "1 1\n"]);
    assert_eq!(project.each("m.toml", "profile"), [json!(null), json!(null), json!("small")]);
}

#[test]
fn a_fallback_whose_own_needs_are_not_met_is_skipped() {
    let project =
        Project::running("true", "needs = { gpus = 1, otherwise = 'cpu' }\n[profile.cpu]");
    let run = project.run().exits(3).reports("skipped m: no GPU found");
    assert!(!run.stderr.contains("running profile"), "{run:?}");
}

#[test]
fn cases_run_side_by_side() {
    let script = "touch {{ n }}; until test -e 1 && test -e 2; do sleep 0.01; done";
    Project::running(script, "params.n = [1, 2]\nprofile.p.run.timeout = '1m'")
        .xrun("m.toml -j2 --profile p")
        .exits(0);
    let shared = "params.n = [1, 2]\nmetrics.wall_time.better = 'lower'\nneeds.exclusive = false\nprofile.p.run.timeout = '1m'";
    Project::running(script, shared).xrun("m.toml -j2 --profile p").exits(0);
}

#[test]
fn a_case_runs_alone_if_it_fills_the_cores_is_judged_or_asks_to() {
    let script = "mkdir lock && sleep 0.1 && rmdir lock";
    for (jobs, rest) in [
        (1, ""),
        (3, "needs.cores = 2"),
        (2, "needs.cores = 64"),
        (4, "needs.exclusive = true"),
        (4, "metrics.wall_time.better = 'lower'"),
    ] {
        Project::running(script, &format!("params.n = [1, 2, 3]\n{rest}"))
            .xrun(&format!("m.toml -j{jobs}"))
            .exits(0);
    }
}
