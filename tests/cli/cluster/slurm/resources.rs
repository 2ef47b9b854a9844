//! What Slurm is asked for, and how often.

use std::collections::HashSet;
use std::time::Instant;

use super::{SLURM_CONF, at_site, command, jobs, slurm, submit};
use crate::processes::is_alive;
use crate::project::{Run, sh, stdout_of, wait_until};

#[test]
#[ignore = "needs Slurm, Open MPI and PMIx"]
fn needs_ranks_timeout_and_the_site_become_the_jobs_resources() {
    let manifest = sh("echo $PMIX_RANK $SLURM_CPUS_PER_TASK", "launch.ranks = 3\nneeds.cores = 6");
    let project = at_site(
        "partition = 'main'\naccount = 'vision'\nflags = ['--comment=a b']\nsetup = 'PATH=$PWD/bin:$PATH'",
        &(manifest + "timeout = '5m'\nrepeat = 2"),
    );
    project.write_program("bin/mpiexec", r#"exec mpiexec.openmpi "$@""#);
    let case = submit(&project, "m.toml --format json").exits(0).cases().remove(0);
    assert!(case["command"].as_str().unwrap().starts_with("srun --mpi=pmix "), "{case}");
    assert_eq!(HashSet::from(["0 2", "1 2", "2 2"]), stdout_of(&case).lines().collect());
    let job = slurm(&project, &format!("scontrol show job {}", case["job"]["id"]));
    for wanted in
        ["NumTasks=3", "CPUs/Task=2", "TimeLimit=00:12:00", "Account=vision", "Comment=a b"]
    {
        assert!(job.contains(wanted), "no {wanted} in {job}");
    }
}

#[test]
#[ignore = "needs Slurm"]
fn list_shows_what_each_job_would_ask_for_and_submits_nothing() {
    let project = at_site(
        "",
        "params.gpus = [0, 2, 3]\nneeds.gpus = '{{ gpus }}'\nlaunch.ranks = 2
         run = { command = 'true', timeout = '10h' }\nmetrics.wall_time.better = 'lower'",
    );
    submit(&project, "list m.toml")
        .reports("sbatch: --ntasks=2 --cpus-per-task=1 --exclusive --time=1440\n")
        .reports("  srun --kill-on-bad-exit=1 --export=ALL --cpus-per-task=1 -n 2 true\n");
    project.write("xrun.toml", "site.lab.partition = 'gpu'");
    submit(&project, "list m.toml")
        .reports("--nodes=1 '--gres=gpu:2' --time=2402 --partition=gpu\n")
        .reports("(skipped: 3 GPUs needed, 2 found at site lab)");
    assert!(jobs(&project, "all").is_empty());
}

#[test]
#[ignore = "needs Slurm and MPICH"]
fn srun_is_told_of_mpich_and_a_site_can_have_its_own_launcher_or_no_mpi() {
    let project = at_site(
        "setup = 'PATH=$PWD/bin:$PATH'",
        &sh("echo rank $PMI_RANK", "launch.ranks = 2\nexpect.text = 'rank 1'"),
    );
    project.write_program("bin/mpiexec", r#"exec mpiexec.mpich "$@""#);
    submit(&project, "m.toml --format json").exits(0).reports("srun --mpi=pmi2 ");
    project.edit(
        "xrun.toml",
        "setup = 'PATH=$PWD/bin:$PATH'",
        "launcher = ['mpiexec.mpich', '-l']",
    );
    let cases = submit(&project, "m.toml --format json").exits(0).cases();
    assert!(stdout_of(&cases[0]).contains("[1] rank 1"));
    project.write("xrun.toml", "site.lab.setup = 'PATH=/nowhere'");
    submit(&project, "m.toml").exits(3).reports("no MPI found; install it with");
}

#[test]
#[ignore = "needs Slurm"]
fn a_hung_step_is_ended_by_its_timeout_with_no_rank_left() {
    let manifest = sh("trap '' TERM; echo $$ > pid$SLURM_PROCID; sleep 300", "launch.ranks = 2");
    let project = at_site("launcher = 'srun'", &(manifest + "timeout = '4s'"));
    submit(&project, "m.toml").fails_with("TIMED OUT m").reports("still running after 4s");
    // Killed with their parents, they are left for init to collect.
    wait_until(|| !is_alive(&project, "pid0") && !is_alive(&project, "pid1"));
}

#[test]
#[ignore = "needs Slurm"]
fn a_sweep_goes_as_arrays_of_bounded_size_and_is_polled_as_a_whole() {
    let project =
        at_site("max_jobs = 4", &sh("sleep 1", "params.n = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]"));
    for program in ["sbatch", "squeue"] {
        let script = format!(r#"echo "$@" >> {program}.log; exec /usr/bin/{program} "$@""#);
        project.write_program(&format!("bin/{program}"), &script);
    }
    let (path, start) =
        (format!("{}:/usr/bin:/bin", project.path("bin").display()), Instant::now());
    Run::of(command(&project, "m.toml").env("PATH", path)).exits(0).reports("10 passed");
    // Once after a second, and then no more often than `poll` says.
    let polls = project.read("squeue.log").lines().count() as u64;
    assert!(polls <= start.elapsed().as_secs().div_ceil(2));
    let calls = project.read("sbatch.log");
    assert!(calls.lines().next().unwrap().ends_with("--array=0-3"), "{calls}");
    assert!(calls.lines().count() <= 4, "{calls}");
    let sizes = calls.lines().filter_map(|call| call.split_once("--array=0-"));
    assert!(sizes.map(|(_, last)| last).all(|last| ["1", "2", "3"].contains(&last)), "{calls}");
}

#[test]
#[ignore = "needs Slurm"]
fn cases_that_write_one_file_are_not_in_the_queue_together() {
    let script = "mkdir busy && sleep 1 && rmdir busy && echo {{ n }} > out";
    let project =
        at_site("", &sh(script, "params.n = [1, 2]\nexpect = { file = 'out', text = '{{ n }}' }"));
    submit(&project, "m.toml").exits(0).reports("2 passed");
}

#[test]
#[ignore = "needs Slurm and MPICH"]
fn doctor_names_the_mpi_the_slurm_and_the_sites() {
    let project = at_site("", "run.command = 'true'");
    let version = slurm(&project, "sbatch --version");
    let mut doctor = project.command("doctor");
    Run::of(doctor.env("SLURM_CONF", SLURM_CONF).env("XRUN_LAUNCHER", "mpiexec.mpich"))
        .reports("MPI          MPICH ")
        .reports(&format!("Slurm        {}; sites: lab", version.split_once(' ').unwrap().1));
}
