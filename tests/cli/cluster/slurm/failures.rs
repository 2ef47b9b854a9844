//! Every job gets a verdict, however it ends.

use std::process::Command;

use super::{UNTIL_GO, at_site, await_jobs, end, jobs, slurm, start, submit};
use crate::project::{sh, wait_until};

#[test]
#[ignore = "needs Slurm"]
fn a_refused_submission_shows_sbatchs_own_message() {
    let project = at_site("partition = 'nowhere'", "run.command = 'true'");
    submit(&project, "m.toml").fails_with("invalid partition specified: nowhere");
    project.write("m.toml", "run.command = 'true'\nneeds.programs = 'sh'");
    submit(&project, "m.toml").refuses("invalid partition specified: nowhere");
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_that_could_never_start_is_not_waited_for() {
    let project = at_site("patience = '1s'", "run.command = 'true'\nneeds.cores = 1000");
    submit(&project, "m.toml").fails_with("could never start (PartitionConfig)");
    assert!(jobs(&project, "pending").is_empty());
}

#[test]
#[ignore = "needs Slurm"]
fn a_set_up_line_that_fails_is_shown() {
    let project = at_site("setup = ['no-such-module load cuda', 'true']", "run.command = 'true'");
    submit(&project, "m.toml").fails_with("no-such-module: command not found");
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_that_hits_its_time_limit_has_timed_out() {
    let project = at_site("", &sh(&format!("touch started; {UNTIL_GO}"), ""));
    let xrun = start(&project, "m.toml");
    wait_until(|| project.has("started"));
    // The shortest limit that sbatch takes is a minute.
    slurm(&project, &format!("scontrol update job {} EndTime=now+2", jobs(&project, "running")[0]));
    end(xrun).fails_with("TIMED OUT m").reports("reached its time limit");
}

#[test]
#[ignore = "needs Slurm"]
fn jobs_that_are_cancelled_or_vanish_get_that_verdict() {
    let manifest = sh(&format!("touch started; {UNTIL_GO}"), "params.n = [1, 2, 3]");
    let project = at_site("flags = ['--hold']\npatience = '2s'", &manifest);
    let xrun = start(&project, "m.toml --format json");
    let ids = await_jobs(&project, "pending", 3);
    // Slurm keeps no record of one waiting task that is taken out of an array.
    slurm(&project, &format!("scancel {}", ids[0]));
    slurm(&project, &format!("scontrol release {}", ids[1]));
    wait_until(|| project.has("started"));
    slurm(&project, &format!("scancel {} {}", ids[1], ids[2]));
    let cases = end(xrun).exits(1).cases();
    let reason = |case: usize| cases[case]["reasons"][0].as_str().unwrap();
    assert_eq!(reason(0), format!("Slurm job {} vanished from the queue without a result", ids[0]));
    assert!(reason(1).starts_with(&format!("Slurm job {} was cancelled", ids[1])));
    assert!(cases.iter().all(|case| case["status"] == "failed"));
}

#[test]
#[ignore = "needs Slurm"]
fn a_run_folder_that_the_node_cannot_see_is_named() {
    let project = at_site("flags = ['--hold']", "run.command = 'true'");
    let xrun = start(&project, "m.toml");
    let id = await_jobs(&project, "pending", 1).remove(0);
    std::fs::rename(project.path("reports"), project.path("elsewhere")).unwrap();
    slurm(&project, &format!("scontrol release {id}"));
    end(xrun).fails_with("the nodes must be able to write to reports/runs/");
}

/// The set-up line ends the job, and the test then does its work.
#[test]
#[ignore = "needs Slurm"]
fn a_result_that_shows_only_after_its_job_has_ended_is_waited_for() {
    let project = at_site("setup = 'tail -n 1 $0 > later; exit'", "run.command = 'true'");
    let mut xrun = start(&project, "m.toml");
    await_jobs(&project, "completed", 1);
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_eq!(xrun.try_wait().unwrap(), None);
    slurm(&project, "sh later");
    end(xrun).exits(0);
    project.edit("xrun.toml", "setup", "patience = '1s'\nsetup");
    submit(&project, "m.toml").fails_with("no result came within 1s");
}

#[test]
#[ignore = "needs Slurm"]
fn a_manifest_that_changes_while_its_job_waits_is_not_run() {
    let project = at_site("flags = ['--hold']", "run.command = 'false'");
    let xrun = start(&project, "m.toml");
    let id = await_jobs(&project, "pending", 1).remove(0);
    project.edit("m.toml", "false", "true");
    slurm(&project, &format!("scontrol release {id}"));
    end(xrun).fails_with("m.toml was changed while its job was queued");
}

#[test]
#[ignore = "needs Slurm"]
fn fail_fast_withdraws_the_jobs_that_have_not_started() {
    let project = at_site(
        "flags = ['--hold']\nmax_jobs = 3",
        "params.n = [1, 2, 3, 4, 5]\nrun.command = 'false'",
    );
    let xrun = start(&project, "m.toml --fail-fast");
    slurm(&project, &format!("scontrol release {}", await_jobs(&project, "pending", 3)[0]));
    end(xrun).fails_with("1 failed, 4 skipped");
    assert!(jobs(&project, "pending").is_empty());
}

#[test]
#[ignore = "needs Slurm"]
fn a_sweep_goes_on_when_xrun_itself_is_installed_anew() {
    let project = at_site("max_jobs = 1", &sh(UNTIL_GO, "params.n = [1, 2]"));
    let install = || {
        project.copy(env!("CARGO_BIN_EXE_xrun").into(), "new");
        std::fs::rename(project.path("new"), project.path("xrun")).unwrap();
    };
    install();
    let mut command = Command::new(project.path("xrun"));
    command.args(["m.toml", "--on", "lab"]).env("SLURM_CONF", super::SLURM_CONF);
    let xrun = crate::project::start(command.current_dir(project.path("")));
    await_jobs(&project, "running", 1);
    install();
    project.write("go", "");
    end(xrun).exits(0).reports("2 passed");
}

#[test]
#[ignore = "needs Slurm"]
fn a_mistyped_partition_is_not_taken_for_one_without_gpus() {
    let project = at_site("partition = 'gpus'", "run.command = 'true'\nneeds.gpus = 1");
    submit(&project, "m.toml").fails_with("invalid partition specified: gpus");
}
