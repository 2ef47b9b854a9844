use super::{FORMATS, csv_rows, elements};
use crate::project::Project;

#[test]
fn a_stored_run_is_reported_as_it_was_when_it_ran_in_every_format() {
    let project =
        Project::running("echo 1.5", "params.n = [1, 2]\nmetrics.x.regex = '{{ number }}'");
    for format in FORMATS {
        let live = project.xrun(&format!("m.toml --format {format}")).exits(0).stdout;
        assert!(live.contains("1.5"), "{live}");
        assert_eq!(project.report_as(format), live);
    }
}

#[test]
fn every_format_lists_the_failed_cases_with_their_reasons() {
    let rest = "params.n = [1, 2]\n[[expect]]\ntext = 'got 1'\n[table]\ncolumns = 'n'";
    let project = Project::running("echo got {{ n }}", rest);
    project.run().exits(1);
    for format in FORMATS {
        let report = project.report_as(format);
        assert!(report.contains("n=2") && report.contains("found 0"), "{report}");
    }
}

#[test]
fn csv_has_a_row_for_each_case_and_a_column_for_each_param_and_metric() {
    let rest = r#"
        params = { shape = [{ m = 1, n = 2 }, { m = 3, n = 4 }], name = "-O2" }
        metrics.gain = { formula = "-shape.m / 2", unit = "dB" }"#;
    let project = Project::running("true", rest);
    let rows = csv_rows(&project.xrun("m.toml --repeat 2 --format csv").exits(0).stdout);
    let headings = ["status", "shape.n", "params.name", "gain", "gain.unit", "gain.n", "gain.sd"];
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| headings.map(|heading| row[heading].as_str()))),
        [
            ["passed", "2", "'-O2", "-0.5", "dB", "2", "0"],
            ["passed", "4", "'-O2", "-1.5", "dB", "2", "0"]
        ]
    );
}

#[test]
fn junit_counts_failures_and_skips_by_manifest() {
    let project = Project::running("echo why; exit {{ n }}", "params.n = [0, 3]");
    project.write("other.toml", "run.command = 'true'\nneeds.files = ['absent']");
    let elements = elements(&project.xrun(". --format junit").exits(1).stdout);
    let named = |name: &str| Vec::from_iter(elements.iter().filter(|element| element.name == name));
    let suites = Vec::from_iter(named("testsuite").into_iter().map(|suite| {
        ["name", "tests", "failures", "skipped"].map(|name| suite.attributes[name].as_str())
    }));
    assert_eq!(suites, [["m.toml", "2", "1", "0"], ["other.toml", "1", "0", "1"]]);
    assert!(named("failure")[0].text.contains("  why\n"));
    assert!(named("skipped")[0].attributes["message"].contains("absent"));
}

#[test]
fn latex_is_a_booktabs_table_with_spanning_headings() {
    let rest = r#"
        params = { net = "a_b", opt = [1, 2] }
        metrics.gain = { formula = "-opt", unit = "%" }
        table = { title = "R&D", rows = ["net"], columns = "opt" }"#;
    Project::running("true", rest).xrun("m.toml --format latex").reports(
        r"  \caption{R\&D}
  \begin{tabular}{lrr}
    \toprule
     & \multicolumn{2}{c}{gain (\%)} \\
    \cmidrule(lr){2-3}
    net & 1 & 2 \\
    \midrule
    a\_b & $-$1 & $-$2 \\
    \bottomrule
",
    );
}
