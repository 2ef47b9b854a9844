//! Ranks under Debian's Open MPI and MPICH.

use std::process::Stdio;

use crate::processes::is_alive;
use crate::project::{Project, Run, sh, signal, wait_until};

const RANK: &str = "rank=$OMPI_COMM_WORLD_RANK$PMI_RANK";

fn under_each_mpi(manifest: &str) -> [Project; 2] {
    ["mpiexec.openmpi", "mpiexec.mpich"].map(|launcher| {
        Project::with(manifest).and("xrun.toml", format!("launcher = '{launcher}'"))
    })
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn every_rank_gets_the_arguments_the_variables_and_an_empty_stdin_even_with_too_few_cores() {
    let ranks = std::thread::available_parallelism().unwrap().get().min(30) + 1;
    for project in under_each_mpi(&format!(
        r#"launch.ranks = {ranks}
           run = {{ command = './rank', args = ['a b', '', '-n', '$HOME'], env.WORD = 'x y' }}"#
    )) {
        project.write_program(
            "rank",
            &format!(r#"{RANK}; echo "$rank $WORD $(cat)$(printf '<%s>' "$@")""#),
        );
        let output = project.outputs("m.toml").remove(0);
        let mut lines = Vec::from_iter(output.lines());
        lines.sort_by_key(|line| line.split(' ').next().unwrap().parse::<usize>().unwrap());
        assert_eq!(
            lines,
            Vec::from_iter((0..ranks).map(|rank| format!("{rank} x y <a b><><-n><$HOME>")))
        );
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn each_mpi_is_given_what_it_needs_and_the_users_flags_win() {
    let [open_mpi, mpich] =
        under_each_mpi("launch.ranks = 2\nrun = { command = 'true', env.A = '1' }");
    open_mpi.xrun("list m.toml").reports(" --oversubscribe --bind-to none -x A -n 2 true\n");
    mpich.xrun("list m.toml").reports("  A=1 mpiexec.mpich -n 2 /bin/sh -c ");
    open_mpi
        .write("xrun.toml", "launcher = ['mpiexec.openmpi', '--bind-to', 'core:overload-allowed']");
    open_mpi.xrun("list m.toml").reports(" --oversubscribe -x A -n 2 true\n");
    open_mpi.run().exits(0);
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_rank_may_use_every_core_and_keeps_the_path_of_its_case() {
    let manifest = sh("echo $(nproc) $PATH", "launch.ranks = 1") + "env.PATH = '/nowhere:/bin'";
    let cores = Run::of(&mut std::process::Command::new("nproc")).stdout;
    for project in under_each_mpi(&manifest) {
        assert_eq!(project.outputs("m.toml"), [format!("{} /nowhere:/bin\n", cores.trim())]);
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn many_short_jobs_run_side_by_side() {
    let manifest =
        format!("params.n = {:?}\nlaunch.ranks = 2\nrun.command = 'true'", Vec::from_iter(0..40));
    for project in under_each_mpi(&manifest) {
        project.xrun("m.toml -j16").exits(0).reports("40 passed");
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn one_failing_rank_fails_the_case_with_its_message() {
    // Open MPI says most when another rank is still running.
    let script = format!("{RANK}; test $rank = 0 || {{ echo no data >&2; exit 7; }}; sleep 0.5");
    for project in under_each_mpi(&sh(&script, "launch.ranks = 2")) {
        project.run().fails_with("got 7").reports("no data");
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn an_argument_that_would_start_another_program_is_refused() {
    for project in
        under_each_mpi("launch.ranks = 1\nrun = { command = 'echo', args = [':', 'true'] }")
    {
        project.run().fails_with("would take the argument `:`");
    }
}

fn hanging(timeout: &str) -> [Project; 2] {
    let script = format!(
        "{RANK}; trap '' TERM; echo $$ > new$rank; mv new$rank pid$rank; while :; do sleep 1; done"
    );
    under_each_mpi(&format!("{}timeout = '{timeout}'", sh(&script, "launch.ranks = 2")))
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_timeout_leaves_no_rank() {
    for project in hanging("3s") {
        project.run().fails_with("still running after 3s");
        assert!(!is_alive(&project, "pid0") && !is_alive(&project, "pid1"));
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn ctrl_c_leaves_no_rank() {
    for project in hanging("1m") {
        let mut xrun = project.command("m.toml").stdout(Stdio::null()).spawn().unwrap();
        wait_until(|| project.has("pid0") && project.has("pid1"));
        signal(&xrun, "INT");
        assert_eq!(xrun.wait().unwrap().code(), Some(130));
        assert!(!is_alive(&project, "pid0") && !is_alive(&project, "pid1"));
    }
}
