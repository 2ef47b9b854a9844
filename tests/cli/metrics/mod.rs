mod csv;
mod files;
mod headings;
mod json;
mod pieces;
mod stale;
mod units;

use serde_json::{Value, json};

use crate::project::{Project, Run};

fn measuring(output: impl AsRef<[u8]>, metric: &str) -> Project {
    Project::printing(output, &format!("params.batch = 8\n[metrics.x]\n{metric}"))
}

#[track_caller]
fn value(output: &str, metric: &str) -> Value {
    let cases = measuring(output, metric).xrun("m.toml --format json").exits(0).cases();
    cases[0]["metrics"]["x"]["value"].clone()
}

#[track_caller]
fn failure(output: &str, metric: &str) -> Run {
    measuring(output, metric).run().exits(1)
}

/// Each point of `x` in a run that passes, as `[size=8] 1.5`.
#[track_caller]
fn points(project: &Project) -> String {
    let cases = project.xrun("m.toml --format json").exits(0).cases();
    let points = cases[0]["metrics"].as_object().unwrap().iter().filter_map(|(name, metric)| {
        Some(format!("{} {}", name.strip_prefix('x')?, metric["value"].as_f64()?).trim().to_owned())
    });
    Vec::from_iter(points).join("; ")
}

const NUMBER: &str = "regex = 'x {{ number }}'";

#[test]
fn numbers_are_read_in_all_their_usual_spellings() {
    let spellings = [
        ("1e-3", 1e-3),
        ("1.5D+03", 1500.0),
        ("+4", 4.0),
        ("-.5", -0.5),
        ("−2", -2.0),
        ("1_000", 1000.0),
        ("1,234.5", 1234.5),
        ("1,234,567", 1234567.0),
        ("1.2e+03", 1200.0),
        ("1.234", 1.234),
        ("7.", 7.0),
        ("0.5, y 2", 0.5),
        ("3ms", 3.0),
    ];
    for (text, expected) in spellings {
        assert_eq!(value(&format!("x {text}"), NUMBER), expected, "{text}");
    }
}

#[test]
fn an_ambiguous_comma_needs_decimal_and_the_message_says_so() {
    for text in ["x 12,5", "x 1,234", "x 1.234,5", "x 1.234.567"] {
        failure(text, NUMBER).reports(r#"decimal = ",""#);
    }
    assert_eq!(value("x 12,5", &format!("{NUMBER}\ndecimal = ','")), 12.5);
    assert_eq!(value("x 1.234,5", &format!("{NUMBER}\ndecimal = ','")), 1234.5);
    assert_eq!(value("x 1,234", &format!("{NUMBER}\ndecimal = '.'")), 1234.0);
    failure("x 12,5", &format!("{NUMBER}\ndecimal = '.'"));
}

#[test]
fn the_value_is_the_group_named_value_or_else_group_one() {
    assert_eq!(value("1 2", r"regex = '(\d) (?P<value>\d)'"), 2.0);
    assert_eq!(value("1 2", r"regex = '(\d) (\d)'"), 1.0);
}

#[test]
fn take_chooses_among_several_matches() {
    let output = "x 4\nx 1\nx 9\nx 2\n";
    assert_eq!(value(output, NUMBER), 2.0);
    for (take, expected) in [
        ("last", 2.0),
        ("first", 4.0),
        ("min", 1.0),
        ("max", 9.0),
        ("mean", 4.0),
        ("median", 3.0),
        ("sum", 16.0),
    ] {
        assert_eq!(value(output, &format!("{NUMBER}\ntake = '{take}'")), expected, "{take}");
    }
}

#[test]
fn no_match_fails_and_so_does_any_match_that_is_not_finite() {
    failure("y 1", NUMBER).reports("x: no match of 'x {{ number }}' (m.toml:3)");
    failure("x nan\nx 1", NUMBER).reports("NaN is not finite");
    failure("x -Inf\nx 1", NUMBER).reports("-inf is not finite");
    failure("{\"a\": NaN}\n{\"a\": 1}", "json = '/a'").reports("not finite");
    failure("", "formula = '1 / (batch - 8)'");
}

#[test]
fn a_formula_sees_params_and_other_metrics_wherever_they_stand() {
    assert_eq!(
        value("step 0.5", "formula = 'batch / step'\n[metrics.step]\nregex = 'step {{ number }}'"),
        16.0
    );
}

#[test]
fn bounds_hold_with_no_baseline() {
    assert_eq!(
        value("x 8", &format!("{NUMBER}\nmin = 8\nmax = 8\nequals = '{{{{ batch }}}}'")),
        8.0
    );
    failure("x 8", &format!("{NUMBER}\nmin = 9"))
        .reports("x: expected at least 9 (m.toml:2), found 8");
    failure("x 8", &format!("{NUMBER}\nmax = '{{{{ batch - 1 }}}}'")).reports("at most 7");
    failure("x 8.01", &format!("{NUMBER}\nequals = 8")).reports("expected 8 ");
    assert_eq!(value("x 8.01", &format!("{NUMBER}\nequals = 8\ntolerance = '1%'")), 8.01);
}

#[test]
fn when_leaves_a_metric_out() {
    assert_eq!(value("", &format!("{NUMBER}\nwhen = 'batch > 8'")), Value::Null);
}

#[test]
fn each_repeat_gives_a_sample_from_a_fresh_folder_and_warmups_give_none() {
    let script =
        "set -e; mkdir {{ dir }}/fresh; echo >> count; n=$(wc -l < count); echo x $((n * n))";
    let project = Project::running(script, &format!("[metrics.x]\n{NUMBER}"))
        .and_run("warmup = 2\nrepeat = 3");
    let metric = &project.cases("m.toml")[0]["metrics"]["x"];
    assert_eq!((&metric["samples"], &metric["value"]), (&json!([9.0, 16.0, 25.0]), &json!(16.0)));
    assert_eq!(project.cases("m.toml --repeat 1")[0]["metrics"]["x"]["samples"], json!([64.0]));
}

#[test]
fn every_case_gets_wall_time_cpu_time_and_peak_memory() {
    let project = Project::running(
        "sleep 0.2; dd if=/dev/zero of=/dev/null bs=200M count=1",
        "metrics.wall_time.unit = 'ms'",
    );
    let metrics = &project.cases("m.toml")[0]["metrics"];
    for (name, unit, least) in
        [("wall_time", "ms", 200.0), ("cpu_time", "s", 1e-6), ("peak_memory", "MiB", 200.0)]
    {
        assert_eq!(metrics[name]["unit"], unit);
        assert!(metrics[name]["value"].as_f64().unwrap() >= least, "{metrics}");
    }
}

#[test]
fn a_piece_of_something_longer_is_not_taken_for_a_number() {
    failure("1.2.3 ms", "regex = '{{ number }} ms'").reports("'1.2.3' is not a number");
}

#[test]
fn a_greedy_pattern_may_not_eat_into_the_number() {
    let output = "speed of run 2: 123.4 images";
    for greedy in [".*", ".+", r"\S*", r"\w+", r".*\s*", ".* ?"] {
        measuring(output, &format!("regex = 'speed{greedy}{{{{ number }}}} images'"))
            .run()
            .refuses("would take all of the number but its last digit");
    }
    assert_eq!(value(output, "regex = 'speed.*?{{ number }} images'"), json!(123.4));
    assert_eq!(value(output, r"regex = 'speed.*\s{{ number }}'"), json!(123.4));
    assert_eq!(value("speed...123", r"regex = 'speed\.+{{ number }}'"), json!(123.0));
}

#[test]
fn cases_that_write_one_file_each_read_their_own_output() {
    let project = Project::running(
        "echo {{ n }} > out.log; sleep 0.3",
        "params.n = [1, 2]\n[metrics.x]\nfile = 'out.log'\nregex = '{{ number }}'",
    );
    let metrics = project.each("m.toml -j 2", "metrics");
    assert_eq!([&metrics[0]["x"]["value"], &metrics[1]["x"]["value"]], [&json!(1.0), &json!(2.0)]);
}

#[test]
fn a_tolerance_that_judges_nothing_is_pointed_out() {
    measuring("1", "regex = '{{ number }}'\ntolerance = '5%'")
        .run()
        .exits(0)
        .says("warning: the tolerance of x (m.toml:2) has no effect");
}

#[test]
fn a_piece_of_a_clock_time_or_of_other_joined_digits_is_not_taken_for_the_number() {
    for joined in ["2:05.31", "1:02:03.5", "1m30.500", "1h02", "1'000", "0x10", "64x64", "-0:05"] {
        for pattern in ["t {{ number }}", "{{ number }}s", "t.*?{{ number }}s"] {
            failure(&format!("t {joined}s"), &format!("regex = '{pattern}'"))
                .reports(&format!("'{joined}' is not one number"));
        }
    }
    failure("x 0xff", NUMBER).reports("'0xff' is not");
}

#[test]
fn a_piece_of_joined_digits_is_read_if_the_pattern_spells_out_its_neighbour() {
    for (text, pattern, expected) in [
        ("t 1:02:03.5", "t {{ number }}:", 1.0),
        ("t 1:02:03.5", r"t \d+:{{ number }}:", 2.0),
        ("t 1:02:03.5", r"t \d+:\d+:{{ number }}", 3.5),
        ("t 1m30.5s", "t {{ number }}m", 1.0),
        ("t 1m30.5s", r"t \d+m{{ number }}s", 30.5),
        ("t 64x32x3", "t {{ number }}[x×]", 64.0),
        ("top1:56.5%", "{{ number }}%", 56.5),
        ("12:00:01 took 3 ms", "{{ number }} ms", 3.0),
        ("step 7: 2", "step {{ number }}", 7.0),
    ] {
        assert_eq!(value(text, &format!("regex = '{pattern}'")), expected, "{pattern}");
    }
}
