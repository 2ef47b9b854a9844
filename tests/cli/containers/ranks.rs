//! A container for each rank. The image borrows this machine's MPI.

use std::collections::BTreeSet;
use std::process::Command;

use super::stopping::{STUBBORN, assert_nothing_is_left};
use super::{FILE, IMAGES, NAME, command_in, run_in};
use crate::project::{Project, Run, SLURM_CONF, stdout_of};

const OPEN_MPI: &str = "-DOPEN_MPI -l:libmpi.so.40";
const MPICH: &str = "-l:libmpich.so.12";

fn two_ranks(library: &str, settings: &str) -> Project {
    let project = Project::with(
        r"launch.ranks = 2
          launch.container = { image = 'replaced', binds = ['/usr:/usr:ro', '/etc/alternatives'] }
          run = { command = './world', timeout = '1m' }
          expect = [{ text = 'rank 0 of 2 in xrun-test' }, { text = 'rank 1 of 2 in xrun-test' }]",
    );
    project.write("xrun.toml", settings);
    let mut cc = Command::new("cc");
    cc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/world.c"));
    Run::of(cc.args(library.split(' ')).arg("-o").arg(project.path("world"))).exits(0);
    project
}

#[test]
#[ignore = "needs cc, Open MPI, MPICH, Apptainer and Podman: run .ci/containers"]
fn ranks_in_containers_of_their_own_form_one_job() {
    for (library, launcher) in [(OPEN_MPI, "mpiexec.openmpi"), (MPICH, "mpiexec.mpich")] {
        let project = two_ranks(library, &format!("launcher = '{launcher}'"));
        for image in IMAGES {
            run_in(image, &project, "m.toml").exits(0);
        }
    }
}

#[test]
#[ignore = "needs MPICH, Apptainer and Podman: run .ci/containers"]
fn a_rank_gets_the_fabrics_settings_but_not_the_places_of_the_hosts_libraries() {
    let kept = "NCCL_SOCKET_IFNAME FI_PROVIDER UCX_TLS UCX_NET_DEVICES OMPI_MCA_btl I_MPI_FABRICS \
                PMIX_SYSTEM_TMPDIR PMIX_DSTORE_21_BASE_PATH OMPI_MCA_orte_top_session_dir \
                CUDA_DEVICE_ORDER";
    let dropped = "OPAL_PREFIX OPAL_LIBDIR OPAL_PKGDATADIR PMIX_INSTALL_PREFIX I_MPI_ROOT MPI_HOME \
                   MPICH_DIR NCCL_ROOT FI_PROVIDER_PATH UCX_MODULE_DIR OMPI_MCA_mca_base_component_path";
    let project = Project::running("env", "launch.ranks = 1")
        .and_run("env = { NCCL_DEBUG = 'manifest', MPI_ROOT = 'manifest' }")
        .and("xrun.toml", "launcher = 'mpiexec.mpich'");
    for image in IMAGES {
        let mut command = command_in(image, &project, "m.toml --format json");
        let names = [kept, dropped, "NCCL_DEBUG MPI_ROOT"].into_iter().flat_map(|it| it.split(' '));
        let run = Run::of(command.envs(names.map(|name| (name, "the host's")))).exits(0);
        let inside = stdout_of(&run.cases()[0]);
        let with =
            |value| BTreeSet::from_iter(inside.lines().filter_map(|it| it.strip_suffix(value)));
        assert_eq!(with("=the host's"), kept.split(' ').collect(), "{image}");
        assert_eq!(with("=manifest"), ["MPI_ROOT", "NCCL_DEBUG"].into(), "{image}");
    }
}

#[test]
#[ignore = "needs cc, MPICH and Apptainer: run .ci/containers"]
fn a_sites_own_transports_do_not_make_ucx_read_another_containers_memory() {
    let project = two_ranks(MPICH, "launcher = 'mpiexec.mpich'");
    Run::of(command_in(FILE, &project, "m.toml").env("UCX_TLS", "sm,self")).exits(0);
}

#[test]
#[ignore = "needs Open MPI, MPICH and Apptainer: run .ci/containers"]
fn mpichs_ranks_on_one_node_do_not_fall_back_on_tcp() {
    for (launcher, transports) in [("mpiexec.mpich", "^cma,tcp"), ("mpiexec.openmpi", "^cma")] {
        let project = Project::running("echo $UCX_TLS", "launch.ranks = 2");
        project.write("xrun.toml", format!("launcher = '{launcher}'"));
        let run = run_in(FILE, &project, "m.toml --format json").exits(0);
        assert_eq!(stdout_of(&run.cases()[0]), format!("{transports}\n").repeat(2));
    }
}

#[test]
#[ignore = "needs Open MPI and Podman: run .ci/containers"]
fn a_timeout_leaves_no_ranks_container() {
    let project = Project::running(STUBBORN, "launch.ranks = 2").and_run("timeout = '4s'");
    project.write("xrun.toml", "launcher = 'mpiexec.openmpi'");
    run_in(NAME, &project, "m.toml").reports("1 timed out");
    assert_nothing_is_left(&project, 2);
}

#[test]
#[ignore = "needs cc, Open MPI, Apptainer, Podman and Slurm: run .ci/containers and .ci/slurm start"]
fn on_slurm_srun_starts_a_container_for_each_rank() {
    let project =
        two_ranks(OPEN_MPI, "site.lab = { poll = '1s', launcher = ['srun', '--mpi=pmix'] }");
    for image in IMAGES {
        let mut command = command_in(image, &project, "m.toml --on lab --format json");
        command.env("SLURM_CONF", SLURM_CONF);
        let case = &Run::of(&mut command).exits(0).cases()[0];
        assert!(case["container"]["id"].is_string(), "{case}");
        let suffix = if image == NAME { "+xrun-test" } else { "+test.sif" };
        assert!(case["machine"]["name"].as_str().unwrap().ends_with(suffix), "{case}");
    }
}
