//! `--on`, against the Slurm that `.ci/slurm start` runs, and never against another.

mod controller;
mod failures;
mod limits;
mod nodes;
mod presets;
mod resources;
mod results;
mod resume;

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use super::start_logged;
use crate::project::{Project, Run, SLURM_CONF, end, wait_until};

/// Keeps a job running until the test writes `go`, or ends.
const UNTIL_GO: &str = "while test -e m.toml -a ! -e go; do sleep 0.1; done";

/// A project with `m.toml` and the site `lab`, which says `site`.
fn at_site(site: &str, manifest: &str) -> Project {
    assert!(Path::new(SLURM_CONF).exists(), "run `.ci/slurm start` first");
    Project::with(manifest).and("xrun.toml", format!("[site.lab]\npoll = '2s'\n{site}"))
}

fn command(project: &Project, arguments: &str) -> Command {
    let mut command = project.command(&format!("{arguments} --on lab"));
    command.env("SLURM_CONF", SLURM_CONF);
    // SAFETY: `signal` may be called between fork and exec. Under nohup, SIGHUP would be ignored.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        })
    };
    command
}

fn submit(project: &Project, arguments: &str) -> Run {
    Run::of(&mut command(project, arguments))
}

fn start(project: &Project, arguments: &str) -> Child {
    crate::project::start(&mut command(project, arguments))
}

/// Runs one of Slurm's own commands in the project's folder.
#[track_caller]
fn slurm(project: &Project, line: &str) -> String {
    let words = shlex::split(line).unwrap();
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env("SLURM_CONF", SLURM_CONF).current_dir(project.path(""));
    Run::of(&mut command).exits(0).stdout.trim().to_owned()
}

/// The ids of the project's jobs that are in one of these states, in order.
fn jobs(project: &Project, states: &str) -> Vec<String> {
    let listed = slurm(project, &format!("squeue -h -r -t {states} -o '%i %Z'"));
    let lines = listed.lines().filter_map(|line| line.split_once(' '));
    let ours = lines.filter(|(_, folder)| Path::new(folder) == project.path(""));
    let mut ids = Vec::from_iter(ours.map(|(id, _)| id.to_owned()));
    ids.sort();
    ids
}

#[track_caller]
fn await_jobs(project: &Project, states: &str, count: usize) -> Vec<String> {
    wait_until(|| jobs(project, states).len() == count);
    jobs(project, states)
}
