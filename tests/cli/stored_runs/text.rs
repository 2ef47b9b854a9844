//! Whatever users write or programs print stays text.

use std::process::Command;

use serde_json::json;

use super::{FORMATS, csv_rows, elements};
use crate::project::Project;

const AWKWARD: &str = "=<script>alert(1)</script>|50%_\\end{x}^^M~#$&[\u{7}\u{9b}";

/// A run with `AWKWARD` as a param, a title, a unit, and the output of a failed case.
fn awkward_run() -> Project {
    let text = json!(AWKWARD).to_string().replace('\u{9b}', "\\u009b");
    let rest = format!(
        "params = {{ s = [{text}, '[b]'], n = [1, 2, 3] }}\nmetrics.x = {{ formula = 'n', max = 2, unit = {text} }}
        table = {{ title = {text}, rows = ['s'], columns = 'n' }}"
    );
    let project = Project::running("cat said", &rest);
    project.write("said", AWKWARD);
    project.run().exits(1);
    project.run().exits(1);
    project
}

#[test]
fn markup_formulas_and_control_characters_stay_text_in_every_format() {
    let project = awkward_run();
    for format in FORMATS.into_iter().filter(|format| *format != "json") {
        let report = project.report_as(format);
        assert!(!report.contains(|c: char| c.is_control() && c != '\n'), "{report:?}");
    }
    assert_eq!(project.xrun("report --format json").cases()[0]["params"]["s"], AWKWARD);
    assert!(project.report_as("markdown").contains(r"| =\<script\>alert(1)\</script\>\|50%"));
    assert!(csv_rows(&project.report_as("csv"))[0]["s"].starts_with("'=<script>"));
    assert!(project.report_as("latex").contains(r"\textbar{}50\%\_\textbackslash{}end\{x\}"));
    for format in ["html", "junit"] {
        let report = project.report_as(format);
        let own_scripts = usize::from(format == "html");
        assert_eq!(report.matches("<script").count(), own_scripts, "{report}");
        assert!(report.contains("=&lt;script&gt;"), "{report}");
    }
}

#[test]
#[ignore = "needs pdflatex with booktabs"]
fn latex_compiles_whatever_the_text() {
    let project = awkward_run();
    project.xrun("report --format latex --output tables.tex").exits(0);
    let paper =
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{tables}\end{document}";
    project.write("paper.tex", paper);
    let mut latex = Command::new("pdflatex");
    latex.args(["-halt-on-error", "paper.tex"]).current_dir(project.path(""));
    crate::project::Run::of(&mut latex).exits(0);
}

#[test]
fn any_text_reads_back_from_csv_and_junit() {
    const PIECES: [&str; 24] = [
        "=", "+", "-", "@", "1", "2.5", "a", " ", ",", "\"", "'", "<", "]]>", "&", "&amp;", "|",
        "%", "\\", "é", "表", "\n", "\r", "\u{1b}", "\u{ffff}",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    let mut text =
        || String::from_iter((0..random.usize(1..6)).map(|_| PIECES[random.usize(..24)]));
    let texts = std::collections::BTreeSet::from_iter((0..150).map(|_| text()));
    let project = Project::running("false", &format!("params.s = {}", json!(texts)));
    project.run().exits(1);

    let rows = csv_rows(&project.report_as("csv"));
    let mut tests = elements(&project.report_as("junit"));
    tests.retain(|element| element.name == "testcase");
    assert_eq!((rows.len(), tests.len()), (texts.len(), texts.len()));
    for ((text, row), test) in texts.iter().zip(rows).zip(tests) {
        let shown = text.replace('\n', r"\n").replace('\r', r"\r");
        let shown = shown.replace('\u{1b}', r"\u{1b}").replace('\u{ffff}', r"\u{ffff}");
        let is_formula =
            text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
        assert_eq!(row["s"], if is_formula { format!("'{shown}") } else { shown });
        assert_eq!(test.attributes["name"], row["name"]);
    }
}
