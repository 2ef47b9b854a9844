use super::{FILE, METRIC, slowed};
use crate::project::{Project, sh};

const TOP: &str = "params.n = [1, 2]\n[profile.ci]";

#[test]
fn no_baseline_names_its_nearest_misses() {
    let project = slowed(TOP, "");
    project.xrun("m.toml --machine far --profile ci --bless").exits(0);
    for (options, miss) in [
        ("--machine ci", "one for machine lab (this is ci)\n"),
        ("--machine lab --profile ci", "one for machine far (this is lab), no profile\n"),
        ("--machine lab -p n=1.0", "one for n=1 (not 1.0)\n"),
        ("--machine lab -p n=", "one for n=1 (not \"\"), n=2 (not \"\")\n"),
        ("--machine ci -p n=2.0", "one for machine lab (this is ci) and n=2 (not 2.0)\n"),
    ] {
        project.xrun(&format!("m.toml {options}")).exits(0).reports(miss);
        project.xrun(&format!("m.toml {options} --strict")).fails_with(miss);
    }
    assert!(!project.xrun("m.toml --machine lab -p n=3").stdout.contains("note on"));
    project.write(FILE, "format = 1");
    project.xrun("m.toml --machine lab").exits(0).reports(&format!("{FILE} has no entries"));
}

#[test]
fn a_renamed_profile_is_named_until_bless_drops_its_entries() {
    let project = slowed(TOP, "--profile ci");
    project.edit("m.toml", "profile.ci", "profile.nightly");
    let run = |more| project.xrun(&format!("m.toml --machine lab --profile nightly {more}"));
    run("").exits(0).reports("one for profile ci").says("no longer run: m[n=1] in profile ci");
    run("--bless").exits(0).says("the baseline of m[n=1] in profile ci");
    run("--strict").exits(0);
}

#[test]
fn a_manifest_that_is_gone_is_named_beside_its_successor_and_fails_its_folder() {
    let project = slowed(TOP, "");
    std::fs::rename(project.path("m.toml"), project.path("new.toml")).unwrap();
    project.xrun("new.toml --machine lab").exits(0).reports("manifest m.toml (which is gone)");
    project.xrun("new.toml --machine lab --bless").exits(0);
    project.xrun("new.toml --machine lab --strict").exits(0);
    project.xrun(". --machine lab --strict -k new").exits(0);
    project.xrun(". --machine lab").exits(0).says("m.toml is gone");
    project.xrun(". --machine lab --strict").exits(1).says("m.toml is gone");
}

#[test]
fn blessed_cases_that_no_longer_run_fail_strict_unless_the_run_was_narrowed() {
    for edit in ["params.n = [1]", "exclude = ['n > 0']\nparams.n = [1, 2]"] {
        let project = slowed(TOP, "").and("output", "t=10");
        project.write("other.toml", sh("true", "tags = 'quick'"));
        project.edit("m.toml", "params.n = [1, 2]", edit);
        let run = |more| project.xrun(&format!(". --machine lab {more}"));
        run("").exits(0).says(&format!("warning: {FILE} has cases that are no longer run"));
        run("--strict").exits(1).says("m[n=2]");
        for narrowed in ["--strict -k other", "--strict -p n=1", "--strict --tag quick"] {
            assert!(!run(narrowed).exits(0).stderr.contains("no longer run"));
        }
        run("--bless").exits(0).says(&format!("dropped from {FILE}")).says("m[n=2]");
        run("--strict").exits(0);
    }
}

#[test]
fn a_report_shows_the_blessed_cases_that_no_longer_run() {
    let project = slowed(TOP, "").and("output", "t=10");
    project.edit("m.toml", "[1, 2]", "[1]");
    let report = |format| project.xrun(&format!("report --format {format}"));
    let lost = project.xrun("m.toml --machine lab --strict --format json").exits(1).json();
    assert_eq!(lost["lost_baselines"][0]["file"], FILE);
    assert_eq!(lost["lost_baselines"][0]["fails_run"], true);
    assert_eq!(report("json").json(), lost);
    report("table").reports("1 passed; 1 baseline file failed for lost cases").says("m[n=2]");
    report("junit").reports(r#"tests="2" failures="1""#).reports("<failure type").reports("m[n=2]");
    report("html").reports("verdict bad");
    for format in ["markdown", "html", "latex"] {
        report(format).reports("FAILED: reports/").reports("no longer run");
    }
    project.xrun("history").reports("1 baseline file failed");

    project.xrun("m.toml --machine lab").exits(0);
    report("junit").reports(r#"tests="2" failures="0" errors="0" skipped="1""#);
    report("markdown").reports("warning: reports/");
}

#[test]
fn entries_of_p_and_of_another_profile_are_not_missed() {
    let project = slowed(TOP, "-p n=9");
    project.xrun("m.toml --machine lab --bless --profile ci").exits(0);
    project.xrun("m.toml --machine lab --bless").exits(0);
    project.xrun("m.toml --machine lab --strict").exits(0);
    assert_eq!(project.read(FILE).matches("[[case]]").count(), 5);
}

#[test]
fn bless_keeps_the_baseline_of_an_optional_metric_that_was_not_printed() {
    let project = slowed("params.n = 1", "").and("output", "");
    project.edit("m.toml", "better", "optional = true\nbetter");
    project.xrun("m.toml --machine lab --bless").says("old baseline of t").says("0 baselines");
    project.write("output", "t=1000");
    project.xrun("m.toml --machine lab").fails_with("expected 10 within 5%");
    project.edit("m.toml", "better", "when = 'n > 1'\nbetter");
    project.xrun("m.toml --machine lab --bless").says("dropped from");
    project.xrun("m.toml --machine lab --strict").exits(0);
}

#[test]
fn strict_compare_fails_on_whatever_got_no_verdict() {
    for (old, new, gap) in [
        ("[1, 2]", "[1]", "m[n=2] has no result in B (not run)"),
        ("[1, 2]", "[1, 2, 3]", "m[n=3] has no result in A (not run)"),
        ("cat", "test {{ n }} = 1 || { kill -9 $PPID; exit; }; cat", "in B (interrupted)"),
        ("metrics.t", "metrics.u", "t, u of m[n=1] got no verdict"),
        ("better = 'lower'", "", "t of m[n=1] got no verdict"),
        ("better", "unit = 's'\nbetter", "t of m[n=1] got no verdict"),
    ] {
        let project = Project::printing("t=10", &format!("params.n = [1, 2]\n{METRIC}"));
        project.run().exits(0);
        project.xrun("compare latest latest --strict").exits(0);
        project.edit("m.toml", old, new);
        project.run();
        project.xrun("compare previous latest").exits(0);
        project.xrun("compare previous latest --strict").exits(1).says(gap);
    }
}

#[test]
fn compare_says_when_the_machines_differ() {
    let project = slowed("", "");
    assert!(!project.xrun("compare latest latest").stdout.contains("differ"));
    project.xrun("m.toml --machine far").exits(0);
    project.xrun("compare previous latest").fails_with("the machines differ (lab and far)");
}
