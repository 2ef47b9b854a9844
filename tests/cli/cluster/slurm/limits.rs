//! What a site allows, jobs that wait, and submitting from inside a job.

use std::process::Command;

use super::{SLURM_CONF, at_site, await_jobs, command, end, jobs, slurm, start_logged, submit};
use crate::project::{Run, sh, wait_until};

#[test]
#[ignore = "needs Slurm"]
fn a_sweep_larger_than_max_array_size_finishes() {
    let all = Vec::from_iter(1..=12);
    let project = at_site("", &sh("echo {{ n }}", &format!("params.n = {all:?}")));
    let run = submit(&project, "m.toml --format json").exits(0).says("and 5 more");
    assert_eq!(run.outputs(), Vec::from_iter(all.iter().map(|n| format!("{n}\n"))));
    assert_eq!(jobs(&project, "all").len(), 12);
}

#[test]
#[ignore = "needs Slurm"]
fn a_held_job_says_so_and_runs_once_it_is_released() {
    let project = at_site("flags = ['--hold']\npatience = '1s'", "run.command = 'true'");
    let xrun = start_logged(&project, &mut command(&project, "m.toml"));
    let id = await_jobs(&project, "pending", 1).remove(0);
    wait_until(|| project.read("progress").contains(&format!("job {id} is held (JobHeldUser)")));
    slurm(&project, &format!("scontrol release {id}"));
    end(xrun).exits(0);
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_that_is_mended_in_time_is_not_cancelled() {
    let project = at_site("partition = 'short'\nflags = ['--time=10']", "run.command = 'true'");
    let xrun = start_logged(&project, &mut command(&project, "m.toml"));
    wait_until(|| project.read("progress").contains("cannot start (PartitionTimeLimit)"));
    slurm(&project, &format!("scontrol update job {} TimeLimit=5", jobs(&project, "pending")[0]));
    end(xrun).exits(0);
}

#[test]
#[ignore = "needs Slurm"]
fn a_list_of_partitions_gives_a_job_the_longest_time_of_any() {
    let manifest =
        "params.limit = ['1m', '1h', '9d']\nrun = { command = 'true', timeout = '{{ limit }}' }";
    submit(&at_site("partition = 'short,main'", manifest), "list m.toml")
        .reports("--time=3 --partition=short,main")
        .reports("--time=62 --partition=main")
        .reports("--time=1440 --partition=main");
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_that_fits_only_one_partition_of_a_list_waits_for_that_one() {
    let project = at_site("flags = ['--time=10']\npatience = '1s'", "run.command = 'true'");
    // A partition of the test's own, as other tests need theirs to be up.
    let other = format!("PartitionName=later{}", std::process::id());
    slurm(&project, &format!("scontrol create {other} Nodes=main State=DOWN PriorityTier=9"));
    let mut command = command(&project, "m.toml");
    command.env("SBATCH_PARTITION", format!("later{},short", std::process::id()));
    let mut xrun = start_logged(&project, &mut command);
    wait_until(|| project.read("progress").contains("(PartitionTimeLimit)"));
    // Long enough for two more listings.
    std::thread::sleep(std::time::Duration::from_secs(5));
    assert_eq!(xrun.try_wait().unwrap(), None);
    slurm(&project, &format!("scontrol update {other} State=UP PriorityTier=1"));
    end(xrun).exits(0);
    assert!(project.read("progress").contains("in one of its partitions"));
    await_jobs(&project, "completed", 1);
    slurm(&project, &format!("scontrol delete {other}"));
}

#[test]
#[ignore = "needs Slurm"]
fn ranks_start_when_xrun_itself_runs_in_a_step_with_other_resources() {
    let manifest = sh("echo $SLURM_JOB_PARTITION $SLURM_GPUS $SLURM_CPU_BIND", "launch.ranks = 1");
    let project = at_site("launcher = 'srun'", &manifest);
    let mut outer = Command::new("salloc");
    outer.args(["--partition=gpu", "--gpus=1", "srun", "--cpu-bind=mask_cpu:0x8"]);
    outer.args([env!("CARGO_BIN_EXE_xrun"), "m.toml", "--on=lab", "--format=json"]);
    outer.env("SLURM_CONF", SLURM_CONF).current_dir(project.path(""));
    assert_eq!(Run::of(&mut outer).exits(0).outputs(), ["main\n"]);
}

#[test]
#[ignore = "needs Slurm"]
fn sbatchs_variables_make_no_array_and_move_no_log() {
    let project = at_site("setup = 'echo from the log >&2; false'", "run.command = 'true'");
    let variables = [("SBATCH_ARRAY_INX", "0-2"), ("SBATCH_ERROR", "other"), ("SBATCH_WAIT", "1")];
    Run::of(command(&project, "m.toml").envs(variables)).fails_with("from the log");
    assert_eq!((jobs(&project, "all").len(), project.has("other")), (1, false));
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_numbers_its_gpus_as_slurm_does() {
    let project = at_site("", &sh("echo $CUDA_DEVICE_ORDER", ""));
    let mut command = command(&project, "m.toml --format json");
    let run = Run::of(command.env("CUDA_DEVICE_ORDER", "FASTEST_FIRST")).exits(0);
    assert_eq!(run.outputs(), ["PCI_BUS_ID\n"]);
}
