//! `extends = "xrun:NAME"`, overriding a preset, and `xrun presets`.

use super::{fixture, printing, summary};
use crate::project::{Project, value};

const STREAM: &str = "stream/stream.txt";

#[test]
fn a_printed_preset_works_as_a_file() {
    let project = printing(STREAM, "");
    let built_in = summary(&project.cases("m.toml")[0]);
    project.write("common/stream.toml", project.xrun("presets stream").exits(0).stdout);
    project.edit("m.toml", "xrun:stream", "common/stream.toml");
    assert!(built_in.contains("Triad = 15877.4"));
    assert_eq!(summary(&project.cases("m.toml")[0]), built_in);
}

#[test]
fn a_mistaken_name_gets_the_nearest() {
    Project::new().xrun("presets hyperfin").refuses("did you mean `hyperfine`?");
    for (name, help) in [
        ("xrun:googlebenchmark", "did you mean `google-benchmark`?"),
        ("xrun:", "the choices are cargo-bench, criterion,"),
        ("criterion", r#"for the preset, write "xrun:criterion""#),
    ] {
        let run = Project::running("true", &format!("extends = '{name}'")).run();
        run.refuses(help).says("--> m.toml:1");
    }
}

#[test]
fn an_error_names_the_preset_unless_the_manifest_can_mend_it() {
    let run = printing(STREAM, "params.kernel = 1").run();
    run.refuses("--> xrun:stream:").says("`xrun presets stream` prints this preset");
    let project = Project::with("extends = 'xrun:google-benchmark'\n[run]\nrepeat = 2");
    project.run().refuses("--> m.toml:2");
    printing(STREAM, "metrics.bandwidth.min = 15000").run().fails_with("15000 (m.toml:2)");
}

#[test]
fn a_manifest_overrides_any_key_of_a_metric() {
    for (rest, expected) in [
        ("median.unit = 'ms'", "median ms lower: sleep 0.01 = 11.908; sleep 0.02 = 26.035\n"),
        (
            "median.from = 'stdout'",
            "median s lower: sleep 0.01 = 0.011908; sleep 0.02 = 0.026035\n",
        ),
        ("median = { formula = '7', better = 'higher' }", "median higher: 7\n"),
        ("median.when = 'false'", ""),
    ] {
        let project =
            printing("hyperfine/plain.json", &format!("[metrics]\nmean.when = 'false'\n{rest}"));
        assert_eq!(summary(&project.xrun("m.toml --format json").exits(0).cases()[0]), expected);
    }
}

#[test]
fn an_expect_with_the_same_pattern_replaces_the_presets_and_others_add_up() {
    let allow = "[[expect]]\nregex = 'Non-2xx or 3xx responses: .*'\nmin = 0";
    let project = printing("wrk/latency.txt", allow);
    project.edit("output", "Requests/sec", "  Non-2xx or 3xx responses: 7\nRequests/sec");
    project.run().exits(0);
    project.edit("output", "Requests/sec", "  Socket errors: connect 1\nRequests/sec");
    project.run().fails_with("Socket errors: connect 1");
}

#[test]
fn presets_mix_with_files_and_with_each_other() {
    let output = fixture(STREAM) + &fixture("hpl/gpu.txt");
    let project = Project::printing(output, "extends = ['xrun:stream', 'common/a.toml']")
        .and("common/a.toml", "extends = ['xrun:hpl', 'xrun:stream']");
    let case = &project.xrun("m.toml --format json").exits(0).cases()[0];
    assert_eq!(value(case, "bandwidth[kernel=Add]"), Some(15901.9));
    assert!(summary(case).contains("2 4 = 200000"));
}

#[test]
fn results_can_be_named_on_the_command_line_but_must_be_new() {
    let project = Project::running("cp output new.txt", "extends = 'xrun:stream'")
        .and("output", fixture(STREAM));
    project.xrun("m.toml -p results=new.txt").exits(0);
    project.xrun("m.toml -p results=output").fails_with("older than this attempt");
}

#[test]
fn resume_keeps_a_case_whatever_its_preset_says() {
    let project = Project::running("echo ran >>log; cat output", "extends = 'xrun:stream'")
        .and("output", fixture(STREAM));
    project.run().exits(0);
    project.write("common/stream.toml", project.xrun("presets stream").stdout);
    project.xrun("m.toml --resume").exits(0).says("1 kept");
    project.edit("m.toml", "xrun:stream", "common/stream.toml");
    project.xrun("m.toml --resume").exits(0).says("1 kept");
    project.edit("common/stream.toml", "MB/s\"", "GB/s\"");
    project.xrun("m.toml --resume").exits(0);
    assert_eq!(project.take_log(), "ran");
}
