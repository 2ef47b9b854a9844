use std::fs::File;

use super::benchmark;
use crate::project::{Project, Run};

#[test]
fn a_run_is_named_by_its_id_a_unique_prefix_or_its_folder() {
    let project = benchmark("");
    let first = project.run_at("111", "");
    project.run_at("222", "");
    project.xrun("report").exits(0).reports("222");
    project.xrun("report 2").refuses("`2` fits 2 runs, from ");
    for name in [&first, "previous", &format!("reports/runs/{first}/")] {
        project.xrun(&format!("report {name}")).exits(0).reports("111");
    }
    let runs = project.path("reports/runs");
    std::fs::rename(runs.join(first), runs.join("1999-01-01T00-00-00")).unwrap();
    project.xrun("report 1999").exits(0).reports("111");
    project.xrun("report 1998").refuses("there is no run `1998` in reports");
    project.xrun("report reports/").refuses("holds no run.json");
}

#[test]
fn runs_are_found_from_a_folder_below_or_through_reports() {
    let project = benchmark("");
    project.xrun("report").refuses("no run is stored in reports\n  help: ");
    project.run_at("111", "");
    project.run_at("222", "--reports elsewhere");
    project.write("a/b/file", "");
    Run::of(project.command("report").current_dir(project.path("a/b"))).reports("111");
    project.xrun("report --reports elsewhere --format csv --output out/r.csv").exits(0);
    assert!(project.read("out/r.csv").contains(",222,"));
}

#[test]
fn history_lists_the_runs_and_passes_over_a_damaged_one() {
    let project = benchmark("");
    let ids = ["1", "none", "3"].map(|speed| project.run_at(speed, ""));
    project.write(&format!("reports/runs/{}/run.json", ids[2]), "{");
    let run = project.xrun("history").exits(0).says(&format!("run {} is left out", ids[2]));
    let lines = Vec::from_iter(run.stdout.lines().skip(2));
    assert_eq!(lines.len(), 2);
    assert!(lines[0].starts_with(&ids[0]) && lines[0].contains("1 passed"), "{lines:?}");
    assert!(lines[1].contains("1 failed") && lines[1].contains("xrun m.toml"), "{lines:?}");
}

#[test]
fn history_follows_a_case_by_its_params_on_one_machine() {
    let project = benchmark("params.n = [1, 2]");
    let first = project.run_at("100", "");
    let second = project.run_at("150", "-p n=2,3");
    project.xrun("m.toml --machine other").exits(0);
    project.xrun("history speed -k n=2 --format markdown").exits(0).reports(&format!(
        "## m\\[n=2\\] on lab\n\n| run | speed (MB/s) | vs previous |\n| :-- | --: | --: |\n\
         | {first} | 100 | - |\n| {second} | 150 | +50.0% |\n\n## m\\[n=2\\] on other"
    ));
    assert!(!project.xrun("history speed --last 1").exits(0).stdout.contains("lab"));
    project.xrun("history sped").refuses("the stored metrics are cpu_time, peak_memory, speed");
}

#[test]
fn prune_deletes_the_oldest_runs_and_nothing_else() {
    let project = benchmark("");
    let ids = ["1", "2", "3", "4"].map(|speed| project.run_at(speed, "--bless"));
    let runs = project.path("reports/runs");
    std::fs::rename(runs.join(&ids[0]), runs.join("1999-01-01T00-00-00")).unwrap();
    std::fs::rename(runs.join(&ids[1]), runs.join("0-for-the-paper")).unwrap();
    project.xrun("prune").refuses("--keep");
    project.xrun("prune --keep 0 --dry-run").exits(0).reports("would delete 3 of 4 runs");
    project.xrun("prune --older-than 30d").reports("deleted 1999-01-01T00-00-00\ndeleted 1 of 4");
    project.xrun("prune --keep 1").exits(0).reports("deleted 1 of 3 runs");
    let are_left = [&ids[2], &ids[3], "0-for-the-paper"].map(|id| runs.join(id).exists());
    assert_eq!(are_left, [false, true, true]);
    assert!(project.has("reports/baselines/lab/m.toml"));
}

#[test]
fn a_live_run_is_listed_as_running_and_never_pruned() {
    let xrun = env!("CARGO_BIN_EXE_xrun");
    let project = Project::running(&format!("'{xrun}' prune --keep 0 2>&1; '{xrun}' history"), "");
    let said = &project.outputs("m.toml")[0];
    assert!(said.contains("is still running, and is kept\ndeleted 0 of 1"), "{said}");
    assert!(said.contains("running; 0 ended"), "{said}");
    project.xrun("prune --keep 0").reports("deleted 1 of 1");
}

#[test]
fn a_closed_stdout_ends_each_command_quietly_and_a_full_one_does_not() {
    let project = benchmark("");
    project.run_at("1", "");
    for command in ["report --format html", "compare latest latest", "history", "prune --keep 1"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Run::of(project.command(command).stdout(writer)).exits(0).stderr, "");
    }
    let full = File::create("/dev/full").unwrap();
    Run::of(project.command("report").stdout(full)).refuses("cannot write stdout");
}

#[test]
fn a_result_that_resume_kept_counts_once_in_history() {
    let project = benchmark("");
    for arguments in ["", "--resume", "--resume"] {
        project.run_at("123", arguments);
    }
    assert_eq!(project.xrun("history speed").exits(0).stdout.matches(" 123").count(), 1);
}
