//! A value that cannot be read does not give way to an earlier one.

use super::{NUMBER, failure, measuring, points, value};

#[test]
fn a_last_line_without_a_number_fails_and_is_quoted() {
    for word in [
        "N/A",
        "None",
        "null",
        "tensor(nan)",
        "tensor(0.4)",
        "********",
        "---",
        "<0.1",
        "error",
        "-nan",
        "1e999",
        "",
        " 9",
    ] {
        let last = format!("step 10: x {word}");
        failure(&format!("step 9: x 0.5\n{last}\n"), NUMBER).reports(last.trim());
    }
    for (output, pattern) in [
        ("x 1\nfinal x N/A, stopping", "x {{ number }}"),
        ("x 1\nlast x ****** at the end", "x {{ number }}"),
        ("x: 1\nx: broken", "x: {{ number }}"),
        ("x: 1\nx:", "x: {{ number }}"),
        ("x = 1\nx =", r"x =\s+{{ number }}"),
        ("took 1 ms\ntook ? ms", "{{ number }} ms"),
        ("took 1s\ntook nans", "took {{ number }}s"),
        ("x = 1\nx = N/A", "x.*?{{ number }}"),
        ("x 1\nx nan", r"x ([\d.]+)"),
        ("x 1, x N/A", "x {{ number }}"),
        ("val_x=1\nval_x=None", "x={{ number }}"),
        ("x: 1\nfinal x: -- (skipped)", "x: {{ number }}"),
        ("x 1\nx (failed)", "x {{ number }}"),
        ("took: 1 ms\ntook: N/A", "took: {{ number }} ms"),
        ("took: 1 ms\ntook: OOM", "took: {{ number }} ms"),
        ("step 9 took 900 ms\nstep 10 took 1.2 s", "took {{ number }} ms"),
        ("rate 4.5it/s\nrate 1.2s/it", "rate {{ number }}it/s"),
    ] {
        failure(output, &format!("regex = '{pattern}'")).reports(output.lines().last().unwrap());
    }
}

#[test]
fn headers_and_prose_that_share_the_label_do_no_harm() {
    for output in [
        "x time\nx 2",
        "x None\nx 2",
        "x 2\nx is the loss",
        "x 2\nx nanoseconds in all",
        "x 2\n--- x ---",
        "x 2\n*** x ***",
        "x 2\nx error bars follow",
        "x 2\nindex None",
    ] {
        let run = measuring(output, NUMBER).xrun("m.toml --strict --format json").exits(0);
        assert_eq!(run.cases()[0]["metrics"]["x"]["value"], 2.0);
        assert_eq!(run.cases()[0]["notes"], serde_json::json!([]), "{output}");
    }
    assert_eq!(value("2\n---\nseed: None\n\ndone", "regex = '{{ number }}'"), 2.0);
    assert_eq!(value("2 ms\nlimit=None, ms=3\nNone msgs", "regex = '{{ number }} ms'"), 2.0);
    for line in ["x: PASS", "x: 12%", "x: 3 GB", "x: 5 s in all"] {
        assert_eq!(value(&format!("x: 2 ms\n{line}"), "regex = 'x: {{ number }} ms'"), 2.0);
    }
    for line in ["x done", "x plot.png", "x (ms)"] {
        let run = measuring(format!("x 2\n{line}"), NUMBER).run();
        run.exits(0).reports(&format!("was passed over: {line}"));
    }
}

#[test]
fn a_gap_matters_to_the_takes_that_it_would_change() {
    let output = "x 4\nx N/A\nx 2";
    for (take, expected) in [("last", 2.0), ("first", 4.0), ("min", 2.0)] {
        assert_eq!(value(output, &format!("{NUMBER}\ntake = '{take}'")), expected);
    }
    measuring(output, &format!("{NUMBER}\ntake = 'max'")).run().reports("some have none");
    for take in ["sum", "mean", "median"] {
        failure(output, &format!("{NUMBER}\ntake = '{take}'")).reports("x N/A");
    }
}

#[test]
fn a_point_without_a_value_needs_an_optional_metric() {
    let (output, metric) = ("n=1 x N/A\nn=2 x 5", r"regex = 'n=(?P<n>\d+) x {{ number }}'");
    failure(output, &format!("{metric}\nby = 'n'")).reports("n=1 x N/A");
    assert_eq!(
        points(&measuring(output, &format!("{metric}\nby = 'n'\noptional = true"))),
        "[n=2] 5"
    );
    failure("x 5\nx N/A", &format!("{NUMBER}\noptional = true"));
}

#[test]
fn a_last_json_line_that_is_cut_or_has_no_number_fails_and_is_quoted() {
    let first = r#"{"step": 1, "loss": 0.5}"#;
    let words = [
        "-nan",
        "-nan(ind)",
        "NaN",
        "Infinity",
        "null",
        "None",
        "1e999",
        "\"N/A\"",
        "tensor(nan)",
        "0,5",
    ];
    let lines = words.map(|word| format!(r#"{{"step": 2, "loss": {word}}}"#));
    let cuts = (2..first.len()).map(|length| first[..length].to_owned());
    for last in lines.into_iter().chain(cuts) {
        failure(&format!("{first}\n{last}\n"), "json = '/loss'")
            .reports(&format!("stdout:2: {}", last.trim()));
    }
    assert_eq!(value(&format!("{{\"loss\": 9\n{first}\n{{\"other\": 1"), "json = '/loss'"), 0.5);
    failure(&format!("{{\"loss\": 9\n{first}"), "json = '/loss'\ntake = 'max'")
        .reports("breaks off");
}
