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
