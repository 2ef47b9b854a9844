//! Several runs in one report, and the summaries that make history quick.

use std::fs;

use super::{FORMATS, benchmark};

#[test]
fn runs_and_machines_share_a_table() {
    let lab_and_home =
        "| <br>n | speed (MB/s)<br>lab | <br>home |\n| --: | --: | --: |\n| 1 | 10 | 20 |";
    for (table, machine, expected) in [
        ("table.rows = 'n'", "home", lab_and_home),
        ("table = { rows = 'n', columns = 'machine' }", "home", lab_and_home),
        (
            "table.rows = 'n'",
            "lab",
            "<br>FIRST | <br>SECOND |\n| --: | --: | --: |\n| 1 | 10 | 20 |",
        ),
        ("table.columns = 'n'", "home", "| lab | 10 | 10 |\n| home | 20 | 20 |"),
        ("table.columns = 'n'", "lab", "| FIRST | 10 | 10 |\n| SECOND | 20 | 20 |"),
        ("table.rows = ['run', 'n']", "home", "| FIRST | 1 | 10 |\n| SECOND | 1 | 20 |"),
        (
            "table = { rows = 'n', relative_to.machine = 'lab' }",
            "home",
            "| 2 | home | 20 | 2.00× |",
        ),
        ("params.run = 7\ntable.rows = 'n'", "lab", "| 1 | FIRST | 10 |\n| 1 | SECOND | 20 |"),
        ("", "lab", "| m\\[n=1\\] | FIRST | passed, no baseline | 10 |\n| m\\[n=1\\] | SECOND |"),
    ] {
        let project = benchmark(&format!("params.n = [1, 2]\n{table}"));
        let first = project.run_at("10", "");
        project.write("speed", "20");
        let second = project.xrun(&format!("m.toml --machine {machine} --format json")).json();
        let expected =
            expected.replace("FIRST", &first).replace("SECOND", second["run"].as_str().unwrap());
        project.xrun("report previous latest --format markdown").reports(&expected);
    }
}

#[test]
fn runs_of_different_cases_fill_one_table_in_every_format() {
    let project = benchmark("params.n = 1\ntable.rows = ['machine', 'n']");
    project.run_at("111", "");
    project.run_at("222", "-p n=2");
    project.xrun("report --format markdown").reports("| lab | 2 | 222 |");
    for format in FORMATS.into_iter().chain(["tidy"]) {
        project
            .xrun(&format!("report previous latest --format {format}"))
            .reports("111")
            .reports("222");
    }
    let table = project.xrun("report previous latest latest --format markdown");
    table.reports("| lab | 1 | 111 |\n| lab | 2 | 222 |\n\n");
}

#[test]
fn a_name_finds_the_latest_run_that_has_it_and_labels_its_results() {
    let project = benchmark("table.title = 'T'");
    for (speed, name) in [("111", "main"), ("222", "main"), ("333", "feature/x")] {
        project.run_at(speed, &format!("--name {name}"));
    }
    let both = project.xrun("report main feature/x --format markdown").says("2 runs are named");
    both.reports("<br>main | <br>feature/x |").reports("| 222 | 333 |");
    project.xrun("report feature/x --format tidy").reports("\nfeature/x,lab,");
    project.xrun("compare main feature/x").exits(0).reports("+50.0%");
    project.xrun("history").reports("  feature/x  ");
    project.xrun("history speed").reports("  feature/x  ");
}

#[test]
fn the_summary_of_a_large_run_is_never_stale() {
    let project =
        benchmark(&format!("params = {{ n = [1, 2], ballast = '{}' }}", "x".repeat(70_000)));
    let run = format!("reports/runs/{}", project.run_at("111", ""));
    let (summary, result) = (format!("{run}/summary"), format!("{run}/1-m-n=1/result.json"));
    let history = || project.xrun("history speed -k n=1").exits(0);
    project.edit(&summary, "111.0", "999.0");
    history().reports(" 999");

    project.edit(&result, "111.0", "222.0");
    history().reports(" 222");
    let whole = project.read(&summary);
    for damaged in ["", &whole[..whole.len() / 2], &whole.replace('\t', " ")] {
        project.write(&summary, damaged);
        history().reports(" 222");
    }
    // Nothing can be written there, even by root.
    fs::remove_file(project.path(&summary)).unwrap();
    project.write(&format!("{summary}/file"), "");
    assert_eq!(history().reports(" 222").stderr, "");
    fs::remove_file(project.path(&result)).unwrap();
    project.xrun("history").reports("1 passed, 1 interrupted");
}
