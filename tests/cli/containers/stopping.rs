//! However a case ends, its containers end with it.

use std::process::{Child, Command, Stdio};

use super::{IMAGES, command_in, run_in, with_engines};
use crate::project::{Project, Run, kill, sh, signal, wait_until};

/// Takes no notice of SIGTERM, and writes a process id that holds on the machine too.
pub const STUBBORN: &str = "trap '' TERM; echo $$ >>pids; while :; do sleep 0.1; done";

#[track_caller]
pub fn assert_nothing_is_left(project: &Project, processes: usize) {
    let pids = project.read("pids");
    assert_eq!(pids.lines().count(), processes);
    for pid in pids.lines() {
        let state = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        assert!(state.is_empty() || state.contains(") Z "), "{state}");
    }
    assert!(!has_containers(project));
}

fn has_containers(project: &Project) -> bool {
    let mut podman = with_engines(Command::new("podman"));
    let listed = Run::of(podman.args(["ps", "--all", "--no-trunc", "--format={{.Mounts}}"]));
    listed.exits(0).stdout.contains(project.path("reports").to_str().unwrap())
}

fn start(image: &str, project: &Project, processes: usize) -> Child {
    let mut command = command_in(image, project, "m.toml");
    let xrun = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| project.has("pids") && project.read("pids").lines().count() == processes);
    xrun
}

#[test]
#[ignore = "needs Apptainer and Podman: run .ci/containers"]
fn a_timeout_or_too_much_output_leaves_no_container_even_with_fail_fast() {
    for image in IMAGES {
        let project = Project::running(STUBBORN, "params.n = [1, 2]").and_run("timeout = '3s'");
        run_in(image, &project, "m.toml -j1 --fail-fast").reports("1 timed out, 1 skipped");
        assert_nothing_is_left(&project, 1);
        let flood = "echo $$ >>pids; while :; do seq 500; sleep 0.1; done";
        project.write("m.toml", sh(flood, "") + "max_output = '1kB'");
        run_in(image, &project, "m.toml").fails_with("(run.max_output)");
        assert_nothing_is_left(&project, 2);
    }
}

#[test]
#[ignore = "needs Apptainer and Podman: run .ci/containers"]
fn ctrl_c_leaves_the_container_of_neither_the_program_nor_a_service() {
    for image in IMAGES {
        let service = "services.s = { command = 'sh', args = ['-c', 'echo $$ >>pids; sleep 600'] }";
        let project = Project::running(STUBBORN, service);
        let mut xrun = start(image, &project, 2);
        signal(&xrun, "INT");
        assert_eq!(xrun.wait().unwrap().code(), Some(130));
        assert_nothing_is_left(&project, 2);
    }
}

#[test]
#[ignore = "needs Apptainer and Podman: run .ci/containers"]
fn ctrl_c_leaves_no_container_of_a_probe() {
    for image in IMAGES {
        let project = Project::running("true", "needs.succeeds = ['sh', 'probe']");
        project.write("probe", STUBBORN.replace("TERM", "TERM INT"));
        let mut xrun = start(image, &project, 1);
        signal(&xrun, "INT");
        assert_eq!(xrun.wait().unwrap().code(), Some(130));
        assert_nothing_is_left(&project, 1);
    }
}

#[test]
#[ignore = "needs Apptainer and Podman: run .ci/containers"]
fn resuming_ends_the_container_of_a_run_that_was_killed() {
    for image in IMAGES {
        let project = Project::running(&format!("test -e pids && exit; {STUBBORN}"), "");
        kill(start(image, &project, 1));
        run_in(image, &project, "m.toml --resume").exits(0);
        wait_until(|| !has_containers(&project));
        assert_nothing_is_left(&project, 1);
    }
}
