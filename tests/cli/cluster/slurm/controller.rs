//! A controller that is slow to answer, or full. Tests that would disturb others start their own.

use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{UNTIL_GO, at_site, await_jobs, command, end, slurm, start_logged};
use crate::project::{Project, Run, sh, signal, wait_until};

/// A Slurm of one node, in a project's folder.
struct OwnCluster {
    project: Project,
    /// Two that start together would choose the same ports.
    _turn: MutexGuard<'static, ()>,
}

impl OwnCluster {
    fn start(settings: &str, project: Project) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let cluster = Self { project, _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner) };
        Run::of(cluster.script().args(["start", "main"]).env("CLUSTER_SETTINGS", settings))
            .exits(0);
        cluster
    }

    fn script(&self) -> Command {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/slurm"));
        script.env("CLUSTER_HOME", self.project.path("slurm"));
        script
    }

    fn xrun(&self, arguments: &str) -> Command {
        let mut command = wrapped(&self.project, arguments);
        command.env("SLURM_CONF", self.project.path("slurm/slurm.conf"));
        command
    }

    fn states(&self) -> Vec<String> {
        let mut squeue = Command::new("squeue");
        squeue.args(["-h", "-r", "-t", "all", "-o", "%T"]);
        let run = Run::of(squeue.env("SLURM_CONF", self.project.path("slurm/slurm.conf")));
        run.exits(0).stdout.lines().map(str::to_owned).collect()
    }

    /// The controller is stopped during the program's first call, and finds the request afterwards.
    fn stall(&self, program: &str) {
        let script = format!(
            r#"[ -e {program}.stalled ] && exec /usr/bin/{program} "$@"
            touch {program}.stalled
            send() {{ $([ $(id -u) = 0 ] || echo sudo) kill -$1 $(cat slurm/slurmctld.pid); }}
            send STOP; /usr/bin/{program} "$@"; status=$?; send CONT; exit $status"#
        );
        self.project.write_program(&format!("bin/{program}"), &script);
    }
}

impl Drop for OwnCluster {
    fn drop(&mut self) {
        Run::of(self.script().arg("stop"));
    }
}

/// With the project's `bin` before Slurm's commands.
fn wrapped(project: &Project, arguments: &str) -> Command {
    let mut command = command(project, arguments);
    command.env("PATH", format!("{}:/usr/bin:/bin", project.path("bin").display()));
    command
}

#[test]
#[ignore = "needs Slurm"]
fn every_command_asks_a_stopped_controller_again_and_no_job_is_submitted_twice() {
    let manifest = sh(&format!("echo {{{{ n }}}} >> started; {UNTIL_GO}"), "params.n = [1, 2]");
    let cluster = OwnCluster::start("MessageTimeout=2", at_site("", &manifest));
    let (project, programs) = (&cluster.project, ["sinfo", "sbatch", "squeue", "scancel"]);
    programs.iter().for_each(|program| cluster.stall(program));
    let xrun = start_logged(project, &mut cluster.xrun("m.toml"));
    wait_until(|| project.read("progress").contains("submitted"));
    wait_until(|| project.has("started") && project.read("started").lines().count() == 2);
    signal(&xrun, "INT");
    end(xrun).exits(130).reports("2 interrupted");
    let progress = project.read("progress");
    assert!(programs.iter().all(|it| progress.contains(&format!("{it} failed"))), "{progress}");
    assert!(!progress.contains("the jobs go on"), "{progress}");
    wait_until(|| cluster.states() == ["CANCELLED"; 2]);
}

#[test]
#[ignore = "needs Slurm"]
fn ctrl_c_ends_an_sbatch_that_sleeps_at_a_full_queue() {
    let project = at_site("", "params.n = [1, 2, 3, 4]\nrun.command = 'true'");
    let cluster = OwnCluster::start("MaxJobCount=4\nMaxArraySize=4", project);
    let project = &cluster.project;
    project.write_program("bin/sbatch", r#"/usr/bin/sbatch "$@" 2> said; touch returned"#);
    let xrun = start_logged(project, &mut cluster.xrun("m.toml"));
    wait_until(|| project.has("said") && project.read("said").contains("sleeping and retrying"));
    signal(&xrun, "INT");
    end(xrun).exits(130).reports("4 interrupted");
    assert!(!project.has("returned") && cluster.states().is_empty());
}

#[test]
#[ignore = "needs Slurm"]
fn a_site_without_arrays_that_enforces_every_partitions_limit_runs_a_sweep() {
    let project = at_site("partition = 'short,main'", "params.n = [1, 2]\nrun.command = 'true'");
    let cluster = OwnCluster::start("EnforcePartLimits=ALL\nMaxArraySize=0", project);
    Run::of(&mut cluster.xrun("m.toml")).exits(0).reports("2 passed");
}

#[test]
#[ignore = "needs Slurm"]
fn a_request_that_arrives_after_xrun_has_submitted_again_runs_nothing() {
    let project = at_site("setup = 'echo setup >> log'", &sh("echo case >> log", ""));
    let sbatch = r#"[ -e late ] && exec /usr/bin/sbatch "$@"
        cat > script; echo /usr/bin/sbatch "$@" script > late
        echo sbatch: error: Batch job submission failed: Socket timed out on send/recv operation >&2; exit 1"#;
    project.write_program("bin/sbatch", sbatch);
    Run::of(&mut wrapped(&project, "m.toml")).exits(0);
    slurm(&project, "sh late");
    await_jobs(&project, "failed", 1);
    assert_eq!(project.take_log(), "setup case");
}
