//! Jobs on several nodes. The partition `mixed` has nodes of four A100s, three A100s and one T4.

use std::collections::HashSet;
use std::process::Command;

use super::{UNTIL_GO, at_site, end, start, submit};
use crate::project::{Project, Run, compile, sh, stdout_of, wait_until};

/// Prints a rank's node and the GPU that it takes, as the apps do, by its place on the node.
const TAKE_A_GPU: &str = r#"set -- $(echo ${CUDA_VISIBLE_DEVICES-$(seq 0 $((SLURM_GPUS_ON_NODE - 1)))} | tr , ' ')
    shift $((SLURM_LOCALID % $#)); echo $SLURMD_NODENAME $1"#;

/// The nodes have a stand-in for NVIDIA's library.
fn with_gpus(site: &str, script: &str) -> Project {
    let site = format!("launcher = 'srun'\nsetup = 'export LD_LIBRARY_PATH=$PWD/lib'\n{site}");
    let rest = "params = { n = 8, g = 8 }\nlaunch.ranks = '{{ n }}'\nneeds.gpus = '{{ g }}'";
    let project = at_site(&site, &sh(script, rest));
    project.write("lib/nvml.rs", include_str!("../../../fixtures/nvml.rs"));
    compile(project.path("lib/nvml.rs"), "cdylib", &project.path("lib/libnvidia-ml.so.1"));
    project
}

/// The distinct lines that the ranks print, in order.
#[track_caller]
fn taken(project: &Project, ranks: usize, gpus: usize) -> Vec<String> {
    let run = submit(project, &format!("m.toml -p n={ranks} -p g={gpus} --format json")).exits(0);
    let output = run.outputs().remove(0);
    assert_eq!(output.lines().count(), ranks, "{output}");
    let mut lines = Vec::from_iter(output.lines().map(str::to_owned));
    lines.sort();
    lines.dedup();
    lines
}

fn gpus(nodes: &[(&str, usize)]) -> Vec<String> {
    let of_node = |&(node, count): &(&str, usize)| {
        Vec::from_iter((0..count).map(|gpu| format!("{node} {gpu}")))
    };
    nodes.iter().flat_map(of_node).collect()
}

#[test]
#[ignore = "needs Slurm"]
fn each_rank_has_a_gpu_of_its_own_on_unequal_nodes() {
    let project = with_gpus("partition = 'mixed'", TAKE_A_GPU);
    assert_eq!(taken(&project, 8, 8), gpus(&[("mixed1", 4), ("mixed2", 3), ("mixed3", 1)]));
    assert_eq!(taken(&project, 6, 6), gpus(&[("mixed1", 3), ("mixed2", 3)]));
    assert_eq!(taken(&project, 5, 5).len(), 5);
    assert_eq!(taken(&project, 12, 6), gpus(&[("mixed1", 3), ("mixed2", 3)]));
    submit(&project, "list m.toml -p n=6 -p g=6")
        .reports(" --nodes=2 --ntasks-per-node=3 '--gres=gpu:3' ");
    project.edit("xrun.toml", "partition", "flags = ['--nodes=3']\npartition");
    submit(&project, "list m.toml -p n=6 -p g=6").reports("--cpus-per-task=1 --gpus=6 --time");
}

#[test]
#[ignore = "needs Slurm"]
fn a_site_names_its_type_of_gpu() {
    let project = with_gpus("partition = 'mixed'\ngpu_type = 't4'", TAKE_A_GPU);
    assert_eq!(taken(&project, 1, 1), ["mixed3 0"]);
    submit(&project, "m.toml").exits(3).reports("8 GPUs needed, 1 found at site lab");
    project.edit("xrun.toml", "t4", "a100");
    assert_eq!(taken(&project, 7, 7), gpus(&[("mixed1", 4), ("mixed2", 3)]));
    project.edit("xrun.toml", "a100", "h100");
    submit(&project, "m.toml").refuses("no GPU of type `h100`").says("a100, t4");
}

#[test]
#[ignore = "needs Slurm"]
fn a_site_without_gres_gives_whole_nodes_and_a_case_sees_only_the_gpus_that_it_needs() {
    let script = "echo $SLURMD_NODENAME $SLURM_LOCALID";
    let project = with_gpus("partition = 'mixed'\ngpus_per_node = 2", script);
    let places = taken(&project, 5, 5);
    assert_eq!(places, gpus(&[("mixed1", 2), ("mixed2", 2), ("mixed3", 1)]));
    submit(&project, "m.toml").exits(3).reports("8 GPUs needed, 6 found at site lab");
    submit(&project, "list m.toml -p n=4 -p g=4")
        .reports("--cpus-per-task=1 --nodes=2 --ntasks-per-node=2 --exclusive --time");
    project.edit("xrun.toml", "'mixed'", "'main'");
    project.write("m.toml", sh("echo $CUDA_VISIBLE_DEVICES", "needs.gpus = 1"));
    assert_eq!(submit(&project, "m.toml --format json").exits(0).outputs(), ["0\n"]);
}

#[test]
#[ignore = "needs Slurm"]
fn ranks_that_need_their_first_node_stay_on_it_if_they_fit() {
    let project = at_site("partition = 'mixed'", "");
    let rest = "params.n = [8, 9]\nlaunch.ranks = '{{ n }}'\nneeds.exclusive = false";
    for need in [
        "services.cache.command = 'true'",
        "power = {}",
        "launch.container = { image = 'ubuntu', engine = 'podman' }",
    ] {
        project.write("m.toml", sh("true", &format!("{rest}\n{need}")));
        submit(&project, "list m.toml")
            .reports("--ntasks=8 --cpus-per-task=1 --nodes=1 --time")
            .reports("--ntasks=9 --cpus-per-task=1 --time");
    }
    project.write("m.toml", sh("true", rest));
    submit(&project, "list m.toml").reports("--ntasks=8 --cpus-per-task=1 --time");
}

#[test]
#[ignore = "needs Slurm"]
fn ranks_get_their_variables_though_the_job_was_given_none() {
    let project = at_site(
        "launcher = 'srun'\nflags = ['--export=NONE']\nsetup = 'module() { echo loaded; }; export -f module'",
        "launch.ranks = 2
         run = { command = 'bash', args = ['-c', 'echo $(module) $WORD'], env.WORD = 'given' }",
    );
    let run = submit(&project, "m.toml --format json").exits(0);
    assert_eq!(run.outputs(), ["loaded given\nloaded given\n"]);
}

#[test]
#[ignore = "needs Slurm"]
fn crays_mpi_needs_no_mpiexec() {
    let project = at_site(
        "setup = ['export PATH=$PWD/bin', 'export CRAY_MPICH_DIR=/opt/cray/pe/mpich']",
        "launch.ranks = 2\nrun.command = '/bin/true'",
    );
    project.write_program("bin/srun", r#"exec /usr/bin/srun "$@""#);
    submit(&project, "m.toml --format json").exits(0).reports("\"srun --kill-on-bad-exit=1 ");
}

fn cluster(action: &str, node: &str) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/slurm");
    Run::of(Command::new(script).args([action, node])).exits(0);
}

/// No other test uses the partition `cpu`, whose four nodes have two cores each.
#[test]
#[ignore = "needs Slurm"]
fn a_node_that_is_killed_costs_only_its_cases() {
    let script = "echo $SLURMD_NODENAME | tee {{ job }}$SLURM_PROCID; ".to_owned() + UNTIL_GO;
    let rest = "params.job = ['a', 'b']\nlaunch.ranks = 4";
    let project = at_site("partition = 'cpu'\nlauncher = 'srun'", &sh(&script, rest));
    // The first rank's node also runs the job's xrun.
    for rank in ["a3", "a0"] {
        project.shell("rm -f go a? b?");
        let xrun = start(&project, "m.toml --format json");
        let has_started = |rank: &&str| project.has(rank) && project.read(rank).ends_with('\n');
        wait_until(|| ["a0", "a3", "b0", "b3"].iter().all(has_started));
        let node = project.read(rank).trim().to_owned();
        cluster("kill", &node);
        project.write("go", "");
        let run = end(xrun);
        cluster("boot", &node);

        let cases = run.exits(1).cases();
        assert_eq!(
            (&cases[0]["status"], &cases[1]["status"]),
            (&"failed".into(), &"passed".into())
        );
        // srun may notice the loss of another node before the controller does.
        let reasons = cases[0]["reasons"].to_string();
        assert!(reasons.contains("NODE_FAIL") || rank != "a0", "{reasons}");
        assert!(cases[1]["job"]["nodes"].as_str().unwrap().starts_with("cpu["));
        let output = stdout_of(&cases[1]);
        let nodes = HashSet::<_>::from_iter(output.lines());
        assert!(nodes.len() == 2 && !nodes.contains(&*node), "{output}");
    }
    submit(&project, "m.toml --resume").exits(0).says("1 kept");
}
