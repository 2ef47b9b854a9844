use super::METRIC;
use crate::project::Project;

/// Each attempt prints the next of the lines of `queue`.
fn in_turn(metric: &str) -> Project {
    let script = "echo t=$(head -1 queue); tail -n +2 queue > rest; mv rest queue";
    Project::running(script, &format!("{METRIC}{metric}")).and_run("repeat = 3\nremeasure = 0")
}

#[test]
fn blessing_samples_that_spread_past_the_tolerance_is_warned_of() {
    for (tolerance, is_wide) in [("'5%'", true), ("'8%'", false), ("7", true), ("8", false)] {
        let project = in_turn(&format!("tolerance = {tolerance}")).and("queue", "100\n97\n105");
        let stderr = project.xrun("m.toml --bless").exits(0).stderr;
        assert_eq!(
            stderr.contains("t of m: the samples spread from 97 to 105"),
            is_wide,
            "{stderr}"
        );
    }
}

#[test]
fn the_least_or_the_greatest_sample_can_be_the_value() {
    for (summary, old, new, change) in [("min", 10, 12, "+20.0%"), ("max", 50, 40, "-20.0%")] {
        let project = in_turn("summary = 'median'").and("queue", "20\n10\n50\n40\n12\n20");
        project.xrun("m.toml --bless").exits(0);
        project.edit("m.toml", "median", summary);
        let metric = &project.cases("m.toml")[0]["metrics"]["t"];
        assert_eq!(
            [metric["baseline"].as_f64(), metric["value"].as_f64()],
            [old, new].map(|it| Some(f64::from(it)))
        );
        assert_eq!(metric["regressed"], new > old);
        assert!(metric["interval"].is_null());
        for command in ["report", "compare previous latest", "history t"] {
            project.xrun(command).reports(&format!("{summary} ±sd of 3 samples")).reports(change);
        }
        project.xrun("compare previous latest").reports(&format!(" {old}"));
        assert_eq!(project.xrun("history t").stdout.matches(change).count(), 2);
    }
}

#[test]
fn a_worst_sample_is_not_measured_again() {
    for (summary, samples) in [("min", 4), ("max", 1)] {
        let project = super::slowed("", "");
        project.edit("m.toml", "better", &format!("summary = '{summary}'\nbetter"));
        let metric = &project.cases("m.toml --machine lab")[0]["metrics"]["t"];
        assert_eq!(metric["samples"].as_array().unwrap().len(), samples);
    }
}
