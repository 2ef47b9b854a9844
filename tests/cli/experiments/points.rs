//! The metric keys `by`, `optional` and `portable`.

use serde_json::{Value, json};

use crate::project::Project;

const TIME: &str = "[metrics.time]\nregex = '^(?P<size>\\d+) {{ number }}'\nby = ['size']\n";

fn metrics(project: &Project) -> Value {
    project.run().exits(0);
    project.each("m.toml", "metrics").remove(0)
}

#[test]
fn a_metric_by_a_group_has_a_point_for_each_value_and_so_has_a_formula_over_it() {
    let rate = "[metrics.rate]\nformula = 'size * threads / time'\n[metrics.threads]\nregex = 'on {{ number }}'";
    let metrics = metrics(&Project::printing(
        "on 2\n8 1\n64 1\n64 3\n",
        &format!("{TIME}take = 'sum'\n{rate}"),
    ));
    assert_eq!(
        metrics["time[size=64]"]["point"],
        json!({ "metric": "time", "by": { "size": 64 } })
    );
    let values = ["time[size=8]", "time[size=64]", "rate[size=8]", "rate[size=64]"];
    assert_eq!(values.map(|name| metrics[name]["value"].clone()), [1.0, 4.0, 16.0, 32.0]);
}

#[test]
fn each_point_has_its_bounds_and_its_baseline_and_none_vanishes_unseen() {
    let project = Project::printing("8 1\n64 10\n", &format!("{TIME}better = 'lower'\nmax = 50"));
    project.xrun("m.toml --bless").exits(0);
    for (output, code, report) in [
        ("8 2\n64 5\n", 1, "time[size=8]: expected 1 within 5%, found 2"),
        ("8 1\n64 99\n", 1, "time[size=64]: expected at most 50"),
        ("8 1\n", 1, "time[size=64] has a baseline"),
        ("8 1\n64 10\n512 40\n", 0, "1 passed; 1 no baseline"),
    ] {
        project.write("output", output);
        project.run().exits(code).reports(report);
    }
}

#[test]
fn a_mistake_in_by_is_refused_with_its_place() {
    for (rest, message) in [
        (TIME.replace("'size'", "'sise'"), "did you mean `size`?"),
        (TIME.replace("?P<size>", ""), "write (?P<size>…) around it"),
        (TIME.replace("{{ number }}", "(.*)"), "cannot be the value"),
        (format!("params.size = 1\n{TIME}"), "`size` already has a meaning"),
        ("metrics.wall_time.by = 'n'".to_owned(), "`by` cannot be used with a built-in"),
        (format!("{TIME}[metrics.x]\nformula = 'size'"), "no metric that is by it"),
        (format!("{TIME}[metrics.x]\nformula = 'time'\nby = 'n'"), "must be the same"),
        (format!("{TIME}summary = 'average'"), r#""median", "mean", "min" or "max""#),
    ] {
        Project::printing("", &rest).xrun("list m.toml").refuses(message).says("m.toml:");
    }
}

#[test]
fn only_an_optional_formula_may_give_none() {
    let formula = "metrics.theirs.formula = 'none'";
    Project::printing("1", formula).run().fails_with("not a number");
    let optional = Project::printing("1", &format!("{formula}\nmetrics.theirs.optional = true"));
    assert_eq!(metrics(&optional).get("theirs"), None);
}

#[test]
fn an_optional_metric_may_be_missing_and_a_formula_over_it_is_then_missing_too() {
    let rest = "metrics.watts = { regex = '{{ number }} W', optional = true, better = 'lower' }
        metrics.twice.formula = 'watts * 2'
        metrics.extra = { json = '/x', file = 'absent.json', optional = true }";
    let project = Project::printing("70 W", rest);
    assert_eq!(metrics(&project)["twice"]["value"], 140.0);
    project.xrun("m.toml --bless").exits(0);
    project.write("output", "no sensor");
    let metrics = metrics(&project);
    assert_eq!(["watts", "twice", "extra"].map(|name| metrics.get(name)), [None; 3]);
    project.run().exits(0).reports("1 passed; 1 not compared");
    project.xrun("m.toml --strict").fails_with("watts has a baseline, but was not printed");
    project.write("output", "nan W");
    project.run().exits(1);
}

#[test]
fn a_portable_metric_has_one_baseline_for_all_machines() {
    let rest = "metrics.accuracy = { regex = '{{ number }}', better = 'higher', portable = true }
        metrics.speed = { formula = '5', better = 'higher' }";
    let project = Project::printing("0.9", rest);
    project.xrun("m.toml --machine here --bless").exits(0);
    assert!(!project.read("reports/baselines/portable/m.toml").contains("speed"));
    assert!(!project.read("reports/baselines/here/m.toml").contains("accuracy"));
    project.write("output", "0.5");
    project.xrun("m.toml --machine there").fails_with("accuracy: expected 0.9");
    project.xrun("m.toml --machine portable").exits(2);
    project.edit("m.toml", ", portable = true", "");
    project.xrun("m.toml --machine here").fails_with("run with --bless");
}

#[test]
fn cases_with_only_portable_metrics_run_side_by_side() {
    let project = Project::running(
        "touch {{ n }}; until test -e {{ 3 - n }}; do sleep 0.01; done",
        "params.n = [1, 2]\nmetrics.x = { formula = 'n', better = 'higher', portable = true }",
    );
    project.edit("m.toml", "[run]", "[run]\ntimeout = '30s'");
    project.xrun("m.toml -j 2").exits(0);
}

#[test]
fn points_that_would_read_as_one_number_keep_their_text_and_a_row_each() {
    let rest = r"metrics.time = { regex = '^(?P<version>\S+) {{ number }}', by = ['version'] }";
    Project::printing("3.1 5\n3.10 7\n3.20 9\n", rest)
        .xrun("m.toml --format markdown")
        .reports("| 3.1 | 5 |\n| m | 3.10 | 7 |\n| m | 3.20 | 9 |");
}
