//! `[[compare]]`.

use super::{TIME, figures};
use crate::project::{Project, kill};

fn project(values: &str, rule: &str) -> Project {
    let rule = format!("compare = [{{ across = 'v', to = 10, metric = 't', {rule} }}]");
    Project::running("echo {{ v }} >> log; echo t={{ v }}", &format!("{TIME}{values}\n{rule}"))
}

#[test]
fn every_other_value_must_reach_the_ratio() {
    let table = [
        ("min = 1.1", ["passed", "passed", "regressed", "regressed"]),
        ("min = 0.4", ["passed"; 4]),
        ("", ["passed", "passed", "passed", "regressed"]),
        ("min = 1.1, when = 'v < 20'", ["passed", "passed", "regressed", "passed"]),
    ];
    for (rule, statuses) in table {
        let cases = project("params.v = [5, 10, 10.2, 20]", rule).cases("m.toml");
        assert_eq!(Vec::from_iter(cases.iter().map(|case| &case["status"])), statuses, "{rule}");
        assert_eq!(figures(&cases[0]["metrics"]["t"]["compared"][0]).0, "2.00");
    }
}

#[test]
fn cases_that_differ_only_in_the_param_take_turns() {
    let project = project("params = { v = [10, 5], n = [1, 2] }", "min = 1.1");
    project.edit("m.toml", "echo {{ v }} >>", "echo {{ n }}:{{ v }} >>");
    project.run().exits(0);
    let rounds =
        |n| "5 10 10 5 10 5 5 10 10 5 5 10 5 10".split(' ').map(move |v| format!("{n}:{v}"));
    let expected = Vec::from_iter(rounds(1).chain(rounds(2))).join(" ");
    assert_eq!(project.take_log(), expected);
}

#[test]
fn resume_keeps_the_pairs_that_were_made_in_turns_and_no_others() {
    let project = Project::running(
        "echo {{ v }} >> log; cat in{{ v }}; test $(wc -l < log) != 6 -o -e hung || { touch hung; sleep 600; }",
        &format!("{TIME}params.v = [10, 5]\n"),
    );
    project.write("in10", "t=10");
    project.write("in5", "t=5");
    let starts = || {
        project.take_log();
        let cases = project.xrun("m.toml --resume --format json").exits(0).cases();
        assert_eq!(cases[1]["metrics"]["t"]["compared"][0]["pairs"], 7);
        project.take_log().split_whitespace().count()
    };
    project.run().exits(0);
    project.take_log();
    let rule = "compare = [{ across = 'v', to = 10, metric = 't', min = 1.1 }]\n";
    project.edit("m.toml", "params.v", &format!("{rule}params.v"));
    project
        .xrun("list m.toml --resume")
        .reports("verdict: the stored attempts were not made in turns");
    kill(project.start_until("m.toml --resume", "hung"));
    project.xrun("list m.toml --resume").reports("keep: 2 attempts\n  run: in turns");
    assert_eq!(starts(), 10);
    project.edit("m.toml", "min = 1.1", "min = 1.2");
    let listing = project.xrun("list m.toml --resume").reports("keep: 7 attempts");
    assert!(!listing.stdout.contains("run:"));
    assert_eq!(starts(), 0);
    project.write("in5", "t=4");
    project.xrun("list m.toml --resume").reports("verdict: m[v=5]: in5 has changed");
    assert_eq!(starts(), 14);
}

#[test]
fn a_miss_names_the_rule_and_reruns_both_cases() {
    let run = project("params.v = [10, 20]", "min = 1.1").run().fails_with("REGRESSED m[v=20]");
    let run = run.reports("expected at least 1.1 times as good as v=10 (m.toml:3)");
    run.reports("a ratio of 0.500").reports("rerun: xrun m.toml\n");
}

#[test]
fn without_its_reference_a_case_is_not_compared() {
    let project = project("params.v = [10, 20]", "min = 1.1");
    project
        .xrun("m.toml -p v=20")
        .exits(0)
        .reports("not compared with v=10: that case did not run");
    project.edit("m.toml", "echo t=", "test {{ v }} = 20 && echo t=");
    assert_eq!(project.each("m.toml", "gaps")[1].to_string(), r#"["no-baseline","not-compared"]"#);
}

#[test]
fn a_rule_with_nothing_but_its_reference_says_so() {
    let run = project("params.v = [10]", "min = 1.1").run();
    run.says("[[compare]] (m.toml:3) has no effect: every case has v=10");
    assert!(!project("params.v = [5, 10]", "").run().stderr.contains("no effect"));
}

#[test]
#[ignore = "needs git"]
fn it_holds_beside_against() {
    let project = project("params.v = [10, 20]", "min = 1.1").and("file", "").on_main();
    let cases = project.xrun("m.toml --against main --format json").exits(1).cases();
    let metric = &cases[1]["metrics"]["t"];
    assert_eq!(
        [figures(&metric["against"]).0, figures(&metric["compared"][0]).0],
        ["1.00", "0.50"]
    );
}

#[test]
fn a_bad_rule_is_refused() {
    let table = [
        ("to = 10", "to = 11", "`v` has no value `11`"),
        ("across = 'v'", "across = 'w'", "`w`"),
        ("metric = 't'", "metric = 'u'", "`u`"),
        (", better = 'lower'", "", "`t` has no direction"),
        ("min = 1.1", "min = 0", "cannot be 0"),
    ];
    for (old, new, error) in table {
        let project = project("params.v = [10, 20]", "min = 1.1");
        project.edit("m.toml", old, new);
        project.run().refuses(error).says("m.toml:3");
    }
}
