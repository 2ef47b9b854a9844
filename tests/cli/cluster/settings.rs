//! Sites in `xrun.toml`, as far as that needs no Slurm.

use crate::project::Project;

#[test]
fn a_bad_site_is_refused_with_its_line() {
    let project = Project::with("run.command = 'true'");
    for (line, complaint) in [
        ("partiton = 'gpu'", "did you mean `partition`?"),
        ("flags = '--qos=high'", "expected a list"),
        ("flags = ['--qos', 'high']", "as one item"),
        ("flags = ['--qos high']", "as one item"),
        ("flags = ['--array=1-9']", "a site cannot set --array"),
        ("flags = ['-Jmine']", "a site cannot set --job-name"),
        ("max_jobs = 0", "1 or more"),
        ("gpus_per_node = 0", "1 or more"),
        ("poll = 5", "a duration"),
    ] {
        project.write("xrun.toml", format!("[site.lab]\n{line}"));
        project.xrun("m.toml --on lab").refuses(complaint).says("xrun.toml:2");
    }
    project.write("xrun.toml", "[site.lab]\ngpu_type = 'a100'\ngpus_per_node = 4");
    project.xrun("m.toml --on lab").refuses("`gpus_per_node` cannot be used with `gpu_type`");
}

#[test]
fn an_unknown_site_and_a_machine_without_slurm_are_named_before_anything_is_stored() {
    let project = Project::with("run.command = 'true'");
    project.xrun("m.toml --on lab").refuses("add [site.lab]");
    project.write("xrun.toml", "[site.lab]");
    project.xrun("m.toml --on labs").refuses("did you mean `lab`?");
    project.xrun_on_path("m.toml --on lab", "").refuses("run xrun on the cluster's login node");
    assert!(!project.has("reports"));
}

#[test]
fn doctor_says_that_there_is_no_mpi_and_no_slurm() {
    let project = Project::new();
    project
        .xrun_on_path("doctor", "")
        .reports("MPI          no MPI found; install it with `sudo apt install")
        .reports("Slurm        not found");
}

#[test]
fn a_run_stored_before_cases_had_a_machine_and_a_job_is_still_resumed() {
    let project = Project::running("echo ran >> log", "");
    let first = project.xrun("m.toml --format json").json();
    let run = format!("reports/runs/{}", first["run"].as_str().unwrap());
    project.edit(&format!("{run}/plan.json"), r#","machine":null,"job":null"#, "");
    project.edit(&format!("{run}/1-m/result.json"), "  \"machine\": null,\n  \"job\": null,\n", "");
    project.xrun("report").exits(0).reports("1 passed");
    project.xrun("m.toml --resume").exits(0).says("nothing left to do");
    assert_eq!(project.read("log"), "ran\n");
}
