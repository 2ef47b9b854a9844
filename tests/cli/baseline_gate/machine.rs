use std::collections::BTreeSet;
use std::process::Command;

use super::{FILE, METRIC};
use crate::project::{Project, kill, sh, stdout_of};

const CORES: &str = "sh -c 'grep Cpus_allowed_list /proc/self/status | cut -f2'";

fn cores() -> usize {
    Project::new().shell("nproc").stdout.trim().parse().unwrap()
}

#[test]
fn a_regression_on_a_much_busier_machine_points_to_against() {
    let project = Project::running("sleep 0.2; cat output", METRIC).and("output", "t=10");
    let project = project.and_run("remeasure = 0");
    let mut spin = Command::new("sh");
    spin.args(["-c", "while test -e \"$0\"; do :; done"]).arg(project.path("m.toml"));
    let others = Vec::from_iter((0..cores()).map(|_| spin.spawn().unwrap()));
    let load = project.cases("m.toml --machine lab --bless")[0]["load"].clone();
    assert!(load["busy"].as_f64().unwrap() > 0.3, "{load}");
    let blessed = project.read(FILE);
    let busy = blessed.lines().find(|line| line.starts_with("busy = ")).unwrap();

    project.write(FILE, blessed.replace(busy, "busy = 0.03"));
    project.xrun("m.toml --machine lab --bless").exits(0);
    assert!(project.read(FILE).contains("busy = 0.03"), "the same samples make no diff");
    project.write("output", "t=20");
    let run = || project.xrun("m.toml --machine lab");
    run().fails_with("much busier than at blessing").reports("up from 3%").reports("--against");
    project.write(FILE, blessed.replace(busy, ""));
    run().fails_with("the machine was busy");
    project.write(FILE, blessed.replace(busy, "busy = 0.9"));
    assert!(!run().exits(1).stdout.contains("--against"));
    others.into_iter().for_each(kill);
}

#[test]
fn a_pinned_case_and_its_children_have_as_many_cores_as_it_needs() {
    let all = cores();
    for (pin, needs, expected) in
        [(true, 1, 1), (true, 2, all.min(2)), (true, 9999, all), (false, 1, all)]
    {
        let top = format!("needs = {{ cores = {needs}, exclusive = true }}");
        let project = Project::running("nproc | cat", &top).and_run(&format!("pin = {pin}"));
        assert_eq!(project.outputs("m.toml -j 1"), [format!("{expected}\n")]);
    }
}

#[test]
fn cases_side_by_side_are_pinned_to_different_cores_of_xruns_own() {
    let script =
        format!("{CORES}; touch {{{{ n }}}}; until test -e 1 -a -e 2; do sleep 0.01; done");
    let project = Project::running(&script, "params.n = [1, 2]").and_run("pin = true");
    assert_eq!(BTreeSet::from_iter(project.outputs("m.toml -j 2")).len(), cores().min(2));

    let inner = format!("{} m.toml -j 2 --format json", env!("CARGO_BIN_EXE_xrun"));
    project.write("outer.toml", sh(&inner, "") + "pin = true");
    let inner: serde_json::Value = project.outputs("outer.toml")[0].parse().unwrap();
    let used = inner["cases"].as_array().unwrap().iter().map(stdout_of);
    assert_eq!(BTreeSet::from_iter(used).len(), 1);
}

#[test]
fn compare_says_when_a_regression_came_with_a_much_busier_machine() {
    let project = Project::printing("t=10", METRIC);
    for (output, busy) in [("t=10", 0.1), ("t=20", 0.6)] {
        project.write("output", output);
        let result =
            format!("{}/../result.json", project.cases("m.toml")[0]["dir"].as_str().unwrap());
        let mut record = project.read_json(&result);
        record["load"] = serde_json::json!({ "busy": busy, "seconds": 1.0 });
        project.write(&result, record.to_string());
    }
    project.xrun("compare previous latest").fails_with("took 60% of its cores, up from 10%");
    assert!(!project.xrun("compare latest previous").exits(0).stdout.contains("busier"));
}
