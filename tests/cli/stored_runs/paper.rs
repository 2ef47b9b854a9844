//! Tables for a paper.

use std::process::Command;

use crate::project::{Project, Run};

/// Three optimisers and five seeds. The means are 80, 90 and 60, and the times 4, 8 and 2.
fn study(table: &str) -> Project {
    let rest = format!(
        "params = {{ optimiser = ['sgd', 'adam', 'lion'], seed = [1, 2, 3, 4, 5], width = 1 }}
        [metrics.accuracy]
        formula = \"dict(sgd=77, adam=87, lion=57)[optimiser] * width + seed\"
        unit = '%'
        better = 'higher'
        summary = 'mean'
        [metrics.time]
        formula = \"dict(sgd=4, adam=8, lion=2)[optimiser]\"
        better = 'lower'
        [table]\n{table}"
    );
    Project::running("true", &rest).and_run("repeat_over = 'seed'")
}

fn markdown(table: &str, arguments: &str) -> Run {
    study(table).xrun(&format!("m.toml --format markdown {arguments}")).exits(0)
}

#[test]
fn each_key_shapes_the_table() {
    for (keys, arguments, expected) in [
        ("spread = 'sd'", "", "| sgd | 80.0 ± 1.6 |\n| adam | 90.0 ± 1.6 |\n"),
        ("spread = 'sd'", "", "mean ± sd of 5 samples"),
        ("spread = 'ci'\ndigits.accuracy = 2", "", r"| sgd | 80.00 \[78.04, 81.96\] |"),
        ("columns = 'width'", "-p width=1,2", "| 117 |\n\ncolumns: width\n"),
        ("digits.width = 1", "-p width=1,1.26", "| sgd | 1.0 | 80"),
        ("sort = 'accuracy'", "", "| adam | 90 |\n| sgd | 80 |\n| lion | 60 |\n"),
        ("sort = 'time'\nlimit = 2", "", "| lion | 60 |\n| sgd | 80 |\n\n2 of 3 rows; 1 left out"),
        ("best = 'bold'", "", "| sgd | 80 |\n| adam | **90** |\n| lion | 60 |\n"),
        ("best = 'bold'\ncolumns = 'width'", "-p width=1,2", "| adam | **90** | **177** |"),
        ("best = 'bold'\ncolumns = 'optimiser'", "", "| 80 | **90** | 60 |"),
        (
            "best = 'bold'\ncolumns = 'optimiser'\nrelative_to.optimiser = 'lion'",
            "-p width=1,2",
            "| 2 | 117 | 157 | **177** | 1.34× | 1.51× |",
        ),
        (
            "labels = { accuracy = 'Top-1', optimiser = 'Method', sgd = 'X', adam = 'X' }",
            "",
            "| Method | Top-1 (%) |\n| :-- | --: |\n| X | 80 |\n| X | 90 |\n",
        ),
        (
            "relative_to.optimiser = 'sgd'\nsort = 'time'\nlimit = 1",
            "",
            "| vs sgd |\n| :-- | --: | --: |\n| lion | 60 | 0.75× |\n",
        ),
        ("relative_to.optimiser = 'sgd'", "-p width=1,2", "| adam | 2 | 177 | 1.13× |"),
        ("relative_to = { optimiser = 'sgd', width = 1 }", "-p width=1,2", "| 177 | 2.21× |"),
        (
            "relative_to.optimiser = 'sgd'",
            "-p width=1,2,3 -k 'adam|width=[12]'",
            "has the same width",
        ),
        ("relative_to.optimiser = 'sgd'", "-k 'adam|lion'", "there is no row of sgd"),
    ] {
        let spread = if keys.contains("spread") { "" } else { "spread = 'none'" };
        markdown(&format!("metric = 'accuracy'\n{spread}\n{keys}"), arguments).reports(expected);
    }
}

#[test]
fn a_key_that_cannot_be_served_is_refused() {
    for (keys, error) in [
        ("sort = 'acuracy'", "there is no metric `acuracy`"),
        ("sort = 'cpu_time'", "set metrics.cpu_time.better"),
        ("metric = 'cpu_time'\nbest = 'bold'", "nothing says which values are better"),
        ("digits.acuracy = 1", "there is no metric `acuracy`"),
        ("digits.accuracy = 99999", "at most 17 decimals"),
        ("limit = 0", "1 or more"),
        ("spread = 'se'", r#""sd", "ci" or "none""#),
        ("relative_to.optimiser = 'sdg'", "there is no row with `sdg`"),
        ("relative_to.optimizer = 'sgd'", "there is no param `optimizer`"),
        ("relative_to = 'sgd'", "or name a row"),
    ] {
        study(keys).xrun("list m.toml").refuses(error).says("m.toml:");
    }
}

#[test]
fn the_best_stands_out_in_the_terminal_and_on_the_page() {
    let project = study("best = 'bold'\nspread = 'none'");
    project.run().reports(" *90 ").reports(" *2\n").reports("* best\n");
    Run::of(project.command("report").env("CLICOLOR_FORCE", "1")).reports("\x1b[1m");
    project.xrun("report --format html").reports(">90</b>");
}

#[test]
fn a_legend_says_which_metric_is_a_mean_and_a_tiny_spread_has_two_digits() {
    let project = study("spread = 'sd'");
    project.edit("m.toml", "lion=2)[optimiser]", "lion=2)[optimiser] * seed / 1e6");
    let table = project.run().reports("accuracy: mean ± sd of 5 samples\ntime: median ± sd");
    table.reports("1.200e-5 ± 6.3e-6");
    project.xrun("report --format latex").reports(r"1.200$\times10^{-5}$ $\pm$ 6.3$\times10^{-6}$");
}

#[test]
fn a_value_that_rounds_to_zero_has_no_sign() {
    let rest = "params.n = [-0.001, -0.01]\nmetrics.x.formula = 'n'\ntable.digits.x = 2";
    let table = Project::running("true", rest).xrun("m.toml --format markdown");
    table.reports("| -0.001 | 0.00 |\n| -0.01 | -0.01 |");
}

#[test]
fn a_ratio_from_one_sample_each_says_so() {
    let rest = "params.n = [1, 2]\nmetrics.x = { formula = 'n', better = 'higher' }
        table = { columns = 'n', relative_to = 1 }";
    let project = Project::running("true", rest);
    project.run().reports("ratios are from one sample each");
    assert!(!project.xrun("m.toml --repeat 2").reports("2.00×").stdout.contains("one sample"));
}

#[test]
fn every_table_says_how_many_attempts_counted() {
    for table in ["", "table.title = 'T'", "table.spread = 'none'"] {
        let rest = format!("params.seed = [1, 2, 3, 4, 5]\nmetrics.x.formula = 'seed'\n{table}");
        let project = Project::running("test {{ seed }} != 3", &rest)
            .and_run("repeat_over = 'seed'\nmay_fail = 1");
        project.run().exits(0).reports("(4 of 5)");
        let formats = ["markdown", "latex", "html"].map(|it| format!("report --format {it}"));
        for command in
            formats.iter().map(String::as_str).chain(["history x", "compare latest latest"])
        {
            project.xrun(command).reports("(4 of 5)");
        }
    }
}

#[test]
fn so_does_the_table_of_a_search() {
    let rest = "params.seed = [1, 2, 3]\nmetrics.x.formula = 'seed'
        search = { param = 'n', from = 1, to = 2, until = 'full' }";
    let project = Project::running("test {{ n }}{{ seed }} != 12", rest);
    project.and_run("repeat_over = 'seed'\nmay_fail = 1").run().exits(0).reports("(2 of 3)");
}

const PAPER: &str = "title = 'R&D: 100% of #1'
    relative_to = { optimiser = 'sgd' }
    sort = 'accuracy'
    best = 'bold'
    digits = { accuracy = 1 }
    labels = { accuracy = 'Top-1 ↑', time = 'µs_step', sgd = '[SGD] η ≤ 10⁻³', lion = '*β₂ ± 2×' }";

#[test]
fn latex_holds_only_what_was_asked_for() {
    let project = study(PAPER);
    project.xrun("m.toml --bless").exits(0);
    project.run().reports("95% CI").reports("vs baseline");
    let latex = project.xrun("report --format latex").reports(r"\begin{tabular}{lrrrr}");
    latex
        .reports(r"adam & \textbf{90.0} $\pm$ 1.6 (5) & 1.12$\times$ & 8 ")
        .reports("\n    {[}SGD{]}");
}

#[test]
#[ignore = "needs pdflatex with booktabs, and pdftotext"]
fn tex_sets_a_table_for_a_paper() {
    let project = study(&format!("{PAPER}\nspread = 'ci'"));
    let greek = String::from_iter(('Α'..='Ρ').chain('Σ'..='Ω').chain('α'..='ω'));
    project.edit("m.toml", "of #1", &format!("of #1 {greek} ↔⇒≪≫∝∈∂∇∑∆⊕⊗⋅∗★✗ϑ⁺′ é°€…"));
    project.xrun("m.toml --format latex --output table.tex").exits(0);
    let preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}";
    project
        .write("paper.tex", format!("{preamble}\n{}\\end{{document}}", project.read("table.tex")));
    let set = "pdflatex -halt-on-error paper.tex && pdftotext -layout paper.pdf -";
    let text = Run::of(Command::new("sh").args(["-c", set]).current_dir(project.path(""))).exits(0);
    text.reports("R&D: 100% of #1").reports("90.0 [88.0, 92.0]").reports("[SGD] η ≤ 10");
}
