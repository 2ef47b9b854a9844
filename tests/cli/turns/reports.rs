//! Paired verdicts in each format.

use crate::project::Project;

const METRIC: &str =
    r"metrics.t = { regex = '(?P<n>\w+) {{ number }}', by = ['n'], better = 'lower' }";

#[test]
#[ignore = "needs git"]
fn the_markdown_gives_the_verdict_and_then_only_what_changed() {
    let project = Project::changed("same 1\nslow 1\nfast 4", "same 1\nslow 2\nfast 1", METRIC);
    let comment = project.xrun("m.toml --against main --format markdown").exits(1).stdout;
    assert!(comment.starts_with("## Regressed against main\n"), "{comment}");
    assert!(comment.contains(r"| m | t\[n=slow\] | regressed | 2 | 1 | 0.500 |"), "{comment}");
    assert!(comment.contains(r"| m | t\[n=fast\] | improved | 1 | 4 | 4.000 |"), "{comment}");
    assert!(!comment.contains("same"), "{comment}");
    assert_eq!(project.xrun("report --format markdown").stdout, comment);

    project.shell("git checkout -q output").exits(0);
    let comment = project.xrun("m.toml --against main --format markdown").exits(0).stdout;
    assert!(comment.starts_with("## Passed against main\n") && !comment.contains('|'), "{comment}");
}

#[test]
#[ignore = "needs git"]
fn every_format_shows_an_inconclusive_case() {
    let project = Project::changed("a 1", "a 2", METRIC).and_run("max_repeat = 3");
    project.xrun("m.toml --against main").exits(4);
    let table: [(_, &[_]); 5] = [
        ("table", &["INCONCLUSIVE m", "0.500"]),
        ("markdown", &["## Inconclusive against main", "raise run.max_repeat"]),
        ("junit", &[r#"errors="1""#, r#"<error type="inconclusive""#]),
        ("csv", &[",inconclusive,", "t[n=a].against.ratio", ",0.5,"]),
        ("html", &["1 inconclusive", "raise run.max_repeat", "0.500"]),
    ];
    for (format, texts) in table {
        let report = project.xrun(&format!("report --format {format}"));
        texts.iter().fold(report, |report, text| report.reports(text));
    }
}

#[test]
#[ignore = "needs git"]
fn the_comment_owns_up_to_a_skip_and_fits_on_a_pull_request() {
    let rest = format!("{METRIC}\nparams.f = ['output', 'none']\nneeds.files = ['{{{{ f }}}}']");
    let project = Project::changed("a 1", "a 1", &rest);
    let comment = || project.xrun("m.toml --against main --format markdown").stdout;
    assert!(comment().starts_with("## Passed, but not all compared against main\n"));

    let long = "x".repeat(999);
    let expects = (0..80).map(|n| format!("{{ text = '{n}{long}' }},"));
    let expects = format!("expect = [{}]\nneeds.files", String::from_iter(expects));
    project.edit("m.toml", "needs.files", &expects);
    let comment = comment();
    assert!(comment.len() < 65_536 && comment.contains("has the rest\n```\n"), "{comment}");
}

#[test]
#[ignore = "needs git"]
fn a_run_that_was_against_nothing_keeps_its_table_beside_one_that_was() {
    let project = Project::changed("a 1", "a 1", METRIC);
    project.xrun("m.toml --against main").exits(0);
    project.run().exits(0);
    let report = project.xrun("report previous latest --format markdown").reports("| a ").stdout;
    assert!(!report.to_lowercase().contains("against main\n\n"), "{report}");
}
