//! A launcher that names other hosts. Open MPI and MPICH reach them through a stand-in for ssh, which
//! starts its command here with a fresh environment.

use crate::gpus::on_two_gpus;
use crate::project::Project;

fn across(launcher: &str, script: &str) -> Project {
    let project = Project::running(script, "launch.ranks = 2\nneeds.gpus = 4");
    project.write_program(
        "login",
        r#"while test "${1#-}" != "$1"; do shift; done; shift
           exec env -i PATH="$PATH" HOME="$HOME" /bin/sh -c "$*""#,
    );
    project.write("hosts", "# the lab\n127.0.0.2\n127.0.0.3\n");
    let launcher = launcher.replace("LOGIN", project.path("login").to_str().unwrap());
    project.and("xrun.toml", format!("launcher = {launcher}"))
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn ranks_on_other_hosts_get_the_library_path_and_not_this_machines_gpus() {
    for launcher in [
        "['mpiexec.openmpi', '--host', '127.0.0.2,127.0.0.3', '--mca', 'plm_rsh_agent', 'LOGIN']",
        "['mpiexec.mpich', '-f', 'hosts', '-launcher-exec', 'LOGIN', '-localhost', '127.0.0.1']",
    ] {
        let project = across(launcher, "echo ${CUDA_VISIBLE_DEVICES-all} ${LD_LIBRARY_PATH##*/}");
        let run = on_two_gpus(&project, "m.toml --format json").exits(0);
        assert_eq!(run.outputs(), ["all nvml\nall nvml\n"]);
        project.edit("m.toml", "gpus = 4", "gpus = 5");
        on_two_gpus(&project, "m.toml").exits(3).reports("5 GPUs needed, 4 found");
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn naming_only_this_machine_changes_nothing() {
    let project = across("['mpiexec.openmpi', '-H', 'localhost:2']", "echo $CUDA_VISIBLE_DEVICES");
    on_two_gpus(&project, "m.toml").exits(3).reports("4 GPUs needed, 2 found");
    project.edit("m.toml", "gpus = 4", "gpus = 1");
    assert_eq!(on_two_gpus(&project, "m.toml --format json").outputs(), ["GPU-0\nGPU-0\n"]);
}

#[test]
fn a_host_without_xrun_runs_its_ranks_all_the_same() {
    let project = Project::running("echo hello", "launch.ranks = 1");
    project.copy(env!("CARGO_BIN_EXE_xrun").into(), "xrun");
    project.write_program(
        "start",
        r#"test "$1" = --version && echo HYDRA && exit; rm xrun; shift 2; PMI_RANK=0 "$@""#,
    );
    project.write("xrun.toml", "launcher = './start'");
    assert_eq!(project.shell("./xrun m.toml --format json").exits(0).outputs(), ["hello\n"]);
}
