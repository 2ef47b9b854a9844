use serde_json::{Value, json};

use crate::project::{Project, sh};

/// Blessed at `baseline`, a program prints each of `times` in turn and then stays at the last.
fn judged(baseline: &str, times: &str, run: &str) -> Value {
    let script = "head -n 1 times; tail -n +2 times > rest; ! test -s rest || mv rest times";
    let project =
        Project::running(script, "metrics.time = { regex = '{{ number }}', better = 'lower' }")
            .and_run(run);
    project.write("times", baseline);
    project.xrun("m.toml --bless").exits(0);
    project.write("times", times.replace(' ', "\n"));
    project.cases("m.toml").remove(0)
}

fn verdict(times: &str, run: &str) -> (String, usize) {
    let case = judged("100", times, run);
    let samples = case["metrics"]["time"]["samples"].as_array().unwrap().len();
    (case["status"].as_str().unwrap().to_owned(), samples)
}

#[test]
fn a_suspected_regression_is_measured_again_and_judged_on_all_its_samples() {
    assert_eq!(verdict("150 100", ""), ("passed".into(), 3));
    assert_eq!(verdict("103 110", ""), ("regressed".into(), 4));
    assert_eq!(verdict("150 150 150 100", ""), ("regressed".into(), 4));
}

#[test]
fn measuring_again_is_bounded_and_needs_a_suspicion() {
    assert_eq!(verdict("150", "repeat = 2"), ("regressed".into(), 8));
    assert_eq!(verdict("150", "remeasure = 0"), ("regressed".into(), 1));
    assert_eq!(verdict("101", "repeat = 2"), ("passed".into(), 2));
}

#[test]
fn an_improvement_is_marked_even_from_a_zero_or_negative_baseline() {
    for (baseline, time, improved) in
        [("100", "90", true), ("100", "96", false), ("0", "-1", true), ("-100", "-110", true)]
    {
        let case = judged(baseline, time, "");
        assert_eq!(case["status"], "passed");
        assert_eq!(case["metrics"]["time"]["improved"], improved);
    }
}

#[test]
fn a_median_has_a_confidence_interval_from_six_samples_on() {
    let interval =
        |repeat| judged("100", "6 1 5 2 4 3", repeat)["metrics"]["time"]["interval"].clone();
    assert_eq!([interval("repeat = 5"), interval("repeat = 6")], [Value::Null, json!([1.0, 6.0])]);
}

#[test]
fn the_repeats_of_cases_in_one_table_row_take_turns_even_across_manifests() {
    let manifest = |way| {
        let rest = format!(
            "params = {{ way = '{way}', n = [1, 2] }}\ntable = {{ title = 'T', rows = ['n'], columns = 'way' }}"
        );
        sh("echo {{ way }}{{ n }} >> log", &rest) + "repeat = 2"
    };
    let project = Project::with(&manifest("a"));
    project.write("other.toml", manifest("b"));
    project.xrun("m.toml other.toml -j 1").exits(0);
    assert_eq!(project.take_log(), "a1 b1 a1 b1 a2 b2 a2 b2");
}
