use crate::project::Project;

const FILE: &str = "reports/baselines/lab/m.toml";

/// A program that prints the file `speed`, blessed while that holds `baseline`.
fn blessed(baseline: &str, metric: &str) -> Project {
    let project = Project::running(
        "cat speed",
        &format!(
            "params.n = [1, 2]\n[profile.cpu]\n[metrics.speed]\nregex = '{{{{ number }}}}'\n{metric}"
        ),
    );
    project.write("speed", baseline);
    project.xrun("m.toml --machine lab --bless").exits(0);
    project
}

/// The first case's status at each of these speeds.
fn statuses<const N: usize>(project: &Project, speeds: [&str; N]) -> [serde_json::Value; N] {
    speeds.map(|speed| {
        project.write("speed", speed);
        project.each("m.toml --machine lab", "status").remove(0)
    })
}

#[test]
fn a_metric_regresses_when_it_is_worse_by_more_than_five_percent() {
    let higher = blessed("100", "better = 'higher'");
    assert_eq!(statuses(&higher, ["95", "94.9", "200"]), ["passed", "regressed", "passed"]);
    let lower = blessed("100", "better = 'lower'");
    assert_eq!(statuses(&lower, ["105", "105.1", "1"]), ["passed", "regressed", "passed"]);
}

#[test]
fn a_bare_tolerance_is_absolute() {
    let project = blessed("1000", "better = 'higher'\ntolerance = 2");
    assert_eq!(statuses(&project, ["998", "997"]), ["passed", "regressed"]);
}

#[test]
fn a_zero_or_negative_baseline_is_still_enforced() {
    assert_eq!(statuses(&blessed("0", "better = 'lower'"), ["0.1"]), ["regressed"]);
    let negative = blessed("-100", "better = 'higher'");
    assert_eq!(statuses(&negative, ["-104", "-106"]), ["passed", "regressed"]);
}

#[test]
fn a_baseline_changed_by_hand_is_judged_by_its_median_and_named() {
    let project = blessed("100", "better = 'higher'\nunit = 'it/s'");
    project.edit(FILE, "[100.0]", "[1, 200, 900]");
    let reason = format!(
        "REGRESSED m[n=1]\n  speed: expected 200 it/s within 5%, found 100 it/s (-50.0%)\n  baseline: {FILE}\n"
    );
    project.xrun("m.toml --machine lab").fails_with(&reason);
    assert_eq!(project.cases("m.toml --machine lab")[0]["metrics"]["speed"]["baseline"], 200.0);
}

#[test]
fn bless_keeps_samples_in_a_sorted_file_and_leaves_other_entries_alone() {
    let project = blessed("100", "better = 'higher'");
    project.write("speed", "7");
    project.xrun("m.toml --machine lab --bless -p n=1 --repeat 2").exits(0);
    let entry = |n, samples| {
        format!(
            "\n[[case]]\n\n[case.params]\nn = {n}\n\n[case.metrics.speed]\nsamples = [{samples}]\n"
        )
    };
    assert_eq!(
        project.read(FILE),
        format!("format = 1\n{}{}", entry(1, "7.0, 7.0"), entry(2, "100.0"))
    );
}

#[test]
fn an_entry_belongs_to_one_machine_profile_and_set_of_params() {
    let project = blessed("100", "better = 'higher'");
    project.write("speed", "1");
    for other in ["", "--machine lab --profile cpu", "--machine lab -p n=3,4"] {
        project.xrun(&format!("m.toml {other}")).exits(0).reports("2 passed; 2 no baseline");
        project.xrun(&format!("m.toml {other} --strict")).exits(1);
    }
}

#[test]
fn an_edit_that_leaves_entries_unmatched_fails_until_every_case_is_blessed_again() {
    let project = blessed("100", "better = 'higher'");
    project.edit("m.toml", "params.n", "params.steps = 5\nparams.n");
    project.xrun("m.toml --machine lab").fails_with("run with --bless");
    project.xrun("m.toml --machine lab --bless -k n=1").exits(0);
    assert_eq!(project.each("m.toml --machine lab", "status"), ["passed", "failed"]);
    project.xrun("m.toml --machine lab --bless").exits(0);
    assert_eq!(project.read(FILE).matches("[[case]]").count(), 2);
}

#[test]
fn a_renamed_metric_does_not_switch_the_gate_off() {
    let project = blessed("100", "better = 'higher'");
    project.edit("m.toml", "metrics.speed", "metrics.rate");
    project.xrun("m.toml --machine lab").fails_with("run with --bless");
}

#[test]
fn a_new_case_beside_matched_entries_has_no_baseline_even_after_blessing_with_p() {
    let project = blessed("100", "better = 'higher'");
    project.xrun("m.toml --machine lab --bless -p n=9").exits(0);
    project.edit("m.toml", "[1, 2]", "[1, 2, 3]");
    project.xrun("m.toml --machine lab").exits(0).reports("3 passed; 1 no baseline");
}

#[test]
fn a_baseline_follows_a_change_of_unit() {
    let project = blessed("2", "better = 'lower'\nunit = 's'");
    project.edit("m.toml", "unit = 's'", "unit = 'ms'");
    assert_eq!(statuses(&project, ["2050", "2200"]), ["passed", "regressed"]);
}

#[test]
fn wall_time_can_be_judged_under_the_name_of_this_machine() {
    let project = Project::running("true", "metrics.wall_time.better = 'lower'");
    let machine = project.xrun("m.toml --bless --format json").json()["machine"]["name"].clone();
    let file = format!("reports/baselines/{}/m.toml", machine.as_str().unwrap());
    project.write(
        &file,
        project.read(&file).split("samples").next().unwrap().to_owned() + "samples = [1e-9]",
    );
    project.run().fails_with("REGRESSED m\n  wall_time");
}

#[test]
fn a_damaged_or_newer_baseline_file_is_named_and_left_as_it_is() {
    let project = blessed("100", "better = 'higher'");
    for (text, message) in [
        ("format = 1\n<<<<<<< HEAD", "line 2"),
        ("format = 2", "newer xrun"),
        ("format = 1\n[[case]]\nmetrics.speed.samples = []", "finite"),
    ] {
        project.write(FILE, text);
        project.xrun("m.toml --machine lab --bless").refuses(FILE).says(message);
        assert_eq!(project.read(FILE), text);
    }
}

#[test]
fn two_entries_for_one_case_are_refused() {
    let project = blessed("100", "better = 'higher'");
    project.edit(FILE, "n = 2", "n = 1");
    project
        .xrun("m.toml --machine lab")
        .refuses("[[case]] 2 has the profile and params of an earlier one");
}

#[test]
fn an_edit_of_exclude_does_not_switch_the_gate_off() {
    let project = Project::running(
        "echo 100",
        "exclude = ['n == 2']\nparams.n = [1, 2]\n[metrics.speed]\nregex = '{{ number }}'\nbetter = 'higher'",
    );
    project.xrun("m.toml --machine lab --bless").exits(0);
    project.edit("m.toml", "n == 2", "n == 1");
    project.xrun("m.toml --machine lab").fails_with("run with --bless");
    project.xrun("m.toml --machine lab --bless").exits(0);
    project.xrun("m.toml --machine lab --strict").exits(0);
    assert!(!project.read(FILE).contains("n = 1"));
}

#[test]
fn a_baseline_that_is_no_longer_judged_is_not_compared_until_bless_drops_it() {
    for (metric, values, subject) in [
        ("", "[1, 2]", "speed"),
        ("better = 'higher'\nwhen = 'n > 1'", "[1, 2]", "speed"),
        ("", "[3, 4]", "this manifest"),
    ] {
        let project = blessed("100", "better = 'higher'");
        project.edit("m.toml", "better = 'higher'", metric);
        project.edit("m.toml", "[1, 2]", values);
        project.xrun("m.toml --machine lab").exits(0).reports("not compared");
        let reason = format!("{subject} has a baseline, but is no longer judged");
        project.xrun("m.toml --machine lab --strict").fails_with(&reason);
        project.xrun("m.toml --machine lab --bless").exits(0);
        project.xrun("m.toml --machine lab --strict").exits(0);
    }
}

#[test]
fn one_of_several_metrics_that_is_no_longer_judged_is_not_compared() {
    let project = blessed("100", "better = 'higher'\n[metrics.k]\nformula = '1'\nbetter = 'lower'");
    project.edit("m.toml", "better = 'lower'", "");
    project.xrun("m.toml --machine lab --strict").fails_with("k has a baseline, but is no");
}

#[test]
fn a_baseline_does_not_fit_once_a_unit_is_added_or_removed() {
    for (old, new) in [("", "unit = 's'"), ("unit = 'it/s'", "")] {
        let project = blessed("1000", &format!("better = 'lower'\n{old}#"));
        project.edit("m.toml", &format!("{old}#"), new);
        project.xrun("m.toml --machine lab").fails_with("run with --bless");
    }
}

#[test]
fn a_time_of_zero_or_less_is_no_improvement_but_no_errors_is() {
    for (name, unit, is_time) in [
        ("x", "unit = 'ns/op'", true),
        ("t", "", true),
        ("errors", "", false),
        ("x", "unit = 'B'", false),
    ] {
        let metric =
            format!("[metrics.{name}]\nregex = '{{{{ number }}}}'\nbetter = 'lower'\n{unit}");
        let project = Project::printing("10", &metric);
        project.xrun("m.toml --bless").exits(0);
        for output in ["0", "-5"] {
            project.write("output", output);
            assert_eq!(project.cases("m.toml")[0]["metrics"][name]["improved"], !is_time);
            let strict = project.xrun("m.toml --strict").exits(is_time.into());
            assert_eq!(strict.stdout.contains("zero or less is no improvement"), is_time);
        }
    }
}

#[test]
fn a_baseline_of_zero_that_nothing_can_fall_below_is_pointed_out() {
    let project = blessed("0", "better = 'higher'");
    project.xrun("m.toml --machine lab --bless").reports("as a baseline would guard nothing");
    project.xrun("m.toml --machine lab --strict").exits(0);
    project.write("speed", "7");
    project.xrun("m.toml --machine lab --strict").fails_with("speed has a baseline of 0");
}

#[test]
fn an_optional_metric_that_most_attempts_lack_is_not_compared() {
    let metric = "metrics.x = { regex = 'x {{ number }}', better = 'lower', optional = true }";
    let project = Project::running("cat once; : > once", metric).and("once", "x 1");
    project.xrun("m.toml --bless").exits(0);
    project.write("once", "x 1");
    project.xrun("m.toml --repeat 5 --strict").fails_with("x has a value in only 1 of 5 attempts");
    project.write("once", "x 1");
    project.xrun("m.toml --repeat 2 --strict").exits(0).reports("in only 1 of 2 attempts");
}
