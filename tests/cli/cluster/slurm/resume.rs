//! Ctrl-C, a lost connection and `--resume`.

use std::process::Child;

use super::{
    UNTIL_GO, at_site, await_jobs, command, end, jobs, slurm, start, start_logged, submit,
};
use crate::project::{Project, Run, kill, sh, signal, wait_until};

/// A job that is running and one that is waiting, with their ids.
fn under_way() -> (Project, Child, Vec<String>) {
    let manifest = sh(&format!("echo {{{{ n }}}} >> started; {UNTIL_GO}"), "params.n = [1, 2]");
    let project = at_site("flags = ['--hold']", &manifest);
    let xrun = start(&project, "m.toml");
    let ids = await_jobs(&project, "pending", 2);
    slurm(&project, &format!("scontrol release {}", ids[0]));
    wait_until(|| project.has("started"));
    (project, xrun, ids)
}

/// Resumes, and returns once the jobs have been taken over.
fn resume(project: &Project) -> Child {
    let xrun = start_logged(project, &mut command(project, "m.toml --resume"));
    wait_until(|| project.read("progress").contains("jobs picked up"));
    xrun
}

#[test]
#[ignore = "needs Slurm"]
fn ctrl_c_cancels_our_jobs_and_no_others() {
    let (project, xrun, _) = under_way();
    let other = start(&project, "m.toml -k n=1");
    await_jobs(&project, "pending", 2);
    signal(&xrun, "INT");
    end(xrun).exits(130).reports("2 interrupted");
    assert!(!await_jobs(&project, "pending,running,completing", 1)[0].contains('_'));
    signal(&other, "TERM");
    end(other).exits(130);
    await_jobs(&project, "pending", 0);
}

#[test]
#[ignore = "needs Slurm"]
fn after_a_hang_up_and_then_a_kill_resume_picks_the_same_jobs_up() {
    let (project, xrun, ids) = under_way();
    signal(&xrun, "HUP");
    end(xrun).exits(130).says("--resume picks");
    kill(resume(&project));
    let third = resume(&project);
    assert!(project.read("progress").contains("jobs picked up: 2"));
    slurm(&project, &format!("scontrol release {}", ids[1]));
    wait_until(|| project.read("started").contains('2'));
    project.write("go", "");
    project.edit("xrun.toml", "flags = ['--hold']", "");
    end(third).exits(0).reports("2 passed");
    submit(&project, "m.toml --resume").exits(0).says("nothing left to do");
    assert_eq!((jobs(&project, "all"), project.read("started")), (ids, "1\n2\n".to_owned()));
}

#[test]
#[ignore = "needs Slurm"]
fn resume_keeps_what_ended_meanwhile_and_submits_again_what_was_lost() {
    let (project, xrun, ids) = under_way();
    kill(xrun);
    project.write("go", "");
    slurm(&project, &format!("scancel {}", ids[1]));
    await_jobs(&project, "completed", 1);
    project.edit("xrun.toml", "flags = ['--hold']", "");
    submit(&project, "m.toml --resume").exits(0).says("jobs picked up: 1").reports("2 passed");
    assert_eq!(project.read("started"), "1\n2\n");
}

#[test]
#[ignore = "needs Slurm"]
fn prune_keeps_the_runs_that_queued_jobs_need_and_no_longer() {
    let (project, xrun, ids) = under_way();
    let prune = || Run::of(project.command("prune --keep 0").env("SLURM_CONF", super::SLURM_CONF));
    kill(xrun);
    prune().exits(0).says("in the queue of site lab, and is kept").reports("deleted 0 of 1");
    kill(resume(&project));
    prune().exits(0).reports("deleted 0 of 2");
    project
        .xrun_on_path("prune --keep 0", "")
        .says("may have jobs at site lab")
        .reports("deleted 0 of 2");
    slurm(&project, &format!("scancel {}", ids.join(" ")));
    await_jobs(&project, "pending,running,completing", 0);
    prune().exits(0).reports("deleted 2 of 2");
}

#[test]
#[ignore = "needs Slurm"]
fn resume_cancels_the_jobs_of_a_manifest_that_has_changed() {
    let (project, xrun, _) = under_way();
    kill(xrun);
    project.write("m.toml", "params.n = [1, 2]\nrun.command = 'true'");
    project.edit("xrun.toml", "flags = ['--hold']", "");
    submit(&project, "m.toml --resume").exits(0).reports("2 passed");
    await_jobs(&project, "pending,running", 0);
}

#[test]
#[ignore = "needs Slurm"]
fn a_controller_that_does_not_answer_ends_the_wait_and_leaves_the_job_to_resume() {
    let project = at_site("patience = '1s'", &sh(&format!("echo once >> started; {UNTIL_GO}"), ""));
    project.write_program("bin/squeue", "echo Unable to contact slurm controller >&2; exit 1");
    let path = format!("{}:/usr/bin:/bin", project.path("bin").display());
    Run::of(command(&project, "m.toml").env("PATH", path)).fails_with("Unable to contact");
    let xrun = resume(&project);
    project.write("go", "");
    end(xrun).exits(0);
    assert_eq!(project.read("started"), "once\n");
}

#[test]
#[ignore = "needs Slurm"]
fn a_new_metric_needs_no_job_and_a_new_seed_one_that_makes_only_its_attempt() {
    let manifest = sh("echo {{ seed }} | tee -a log", "params.seed = [1, 2]");
    let project = at_site("", &(manifest + "repeat_over = 'seed'\n"));
    let first = submit(&project, "m.toml --format json").exits(0).cases();
    project.edit("m.toml", "params", "metrics.x.regex = '{{ number }}'\nparams");
    let kept = submit(&project, "m.toml --resume --format json").exits(0).says("1 kept").cases();
    assert_eq!((&kept[0]["job"], &kept[0]["machine"]), (&first[0]["job"], &first[0]["machine"]));
    project.edit("m.toml", "[1, 2]", "[1, 3, 2]");
    let grown = submit(&project, "m.toml --resume --format json").exits(0).cases();
    assert_eq!(grown[0]["metrics"]["x"]["samples"], serde_json::json!([1.0, 3.0, 2.0]));
    submit(&project, "m.toml --resume").exits(0).says("nothing left to do");
    assert_eq!((jobs(&project, "all").len(), &*project.take_log()), (2, "1 2 3"));
}
