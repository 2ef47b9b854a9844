//! The files under `fixtures/format-1`, as the release d5dda4d wrote them in `/tmp/project`.
//! Every later release must read them, so they are never written again.

use serde_json::{Value, json};

use crate::project::Project;

const BLESSED: &str = "reports/runs/2026-12-29T06-25-37";
const REGRESSED: &str = "reports/runs/2026-12-29T06-25-38";
/// Its xrun was killed while its one job was in Slurm's queue. The job then ran.
const UNFINISHED: &str = "reports/runs/2026-12-29T06-25-42";

fn stored() -> Project {
    let (project, folder) = (Project::new(), "tests/fixtures/format-1");
    let root = project.path("").display().to_string();
    let files = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    for file in files.filter(|file| file.is_file()) {
        let text = std::fs::read_to_string(&file).unwrap();
        let text = text.replace("/tmp/project", root.trim_end_matches('/'));
        project.write(file.strip_prefix(folder).unwrap().to_str().unwrap(), text);
    }
    project
}

/// This fails if a stored type gains, loses, renames or reorders a key.
#[test]
fn a_stored_run_is_reported_key_for_key_as_it_was_written() {
    let project = stored();
    let mut expected = project.read_json(&format!("{REGRESSED}/run.json"));
    expected["cases"] = Value::from_iter(["1-sweep-n=1", "2-sweep-n=2", "3-extras"].map(|case| {
        let mut result = project.read_json(&format!("{REGRESSED}/{case}/result.json"));
        result.as_object_mut().unwrap().shift_remove("inputs");
        result
    }));
    let report = project.xrun(&format!("report {REGRESSED} --format json")).exits(0);
    assert_eq!(report.stdout, format!("{expected:#}\n"));
}

#[test]
fn stored_runs_are_compared_and_followed_over_time() {
    let project = stored();
    let compared = project.xrun(&format!("compare {BLESSED} {REGRESSED} --format markdown"));
    compared.fails_with("| 100 | 80 ±0.0% | regressed -20.0% |");
    let history = project.xrun("history speed -k n=1 --format markdown").exits(0);
    history.reports("25-37 | 100 | - |").reports("25-38 | 80 ±0.0% | -20.0% |");
    assert_eq!(project.each(&format!("report {UNFINISHED}"), "status"), ["interrupted"]);
}

#[test]
fn stored_baselines_and_golden_files_still_gate_a_run() {
    let project = stored();
    project.xrun("sweep.toml --machine lab --strict").exits(0);
    project.write("measured", "speed 80\nstep 1: 0.5\nstep 2: 0.3\nanswer 0\n");
    let run = project.xrun("sweep.toml --machine lab").exits(1);
    run.reports("speed: expected 100 MB/s within 10%, found 80 MB/s")
        .reports("loss[step=2]: expected 0.25 within 5%, found 0.3")
        .reports("output differs from reports/golden/sweep/n=2.txt");
}

#[test]
fn a_job_that_was_submitted_earlier_still_runs_and_is_found_by_resume() {
    let project = stored();
    let job = format!("{UNFINISHED}/jobs/xrun-sweep-ac188a4fb90c");
    let reply = || project.read_json(&format!("{job}/0.json"))["content"].clone();
    let earlier = reply();
    project.edit("measured", "100", "101");
    project.xrun(&format!("job {job} 1s 0")).exits(0);
    assert_eq!(reply()["record"]["metrics"]["speed"]["samples"], json!([101.0]));
    assert_eq!(reply()["evidence"], earlier["evidence"]);
    let resumed = project.xrun("sweep.toml --machine lab --resume").exits(0);
    assert!(!resumed.says("jobs may be left at site lab").stderr.contains("cannot"));
}
