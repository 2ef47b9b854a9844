//! Real jobs. Each test starts copies of itself as the ranks, and those run only its program.
//!
//! `XRUN_TEST_MPIEXEC` replaces Debian's two launchers with another command line, such as `srun --mpi=pmix`.

use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, thread};

use xrun_mpi::World;
use xrun_testing::{Folder, MPIS, finish, launch, watched_mpis};

const IS_RANK: &str = "XRUN_TEST_IS_RANK";
const ONLY_THIS_TEST: &str = "--exact --include-ignored --nocapture";

type Program = fn(&World) -> Result<(), Box<dyn std::error::Error>>;

#[derive(Debug)]
struct Job {
    status: Option<i32>,
    output: String,
}

impl Job {
    /// Runs `program` behind the words of `launcher`.
    fn run(launcher: &str, program: Program) -> Self {
        if env::var_os(IS_RANK).is_some() {
            std::process::exit(i32::from(xrun_mpi::run(program) != ExitCode::SUCCESS));
        }
        let (test, mut job) = (thread::current(), launch(launcher));
        job.arg(env::current_exe().unwrap()).arg(test.name().unwrap()).env(IS_RANK, "1");
        let (status, stdout, stderr) = finish(job.args(ONLY_THIS_TEST.split(' ')));
        Self { status, output: stdout + &stderr }
    }

    fn under_each_mpi(ranks: usize, program: Program) -> Vec<Self> {
        let own = env::var("XRUN_TEST_MPIEXEC");
        let launchers = own.as_deref().map_or(MPIS.into(), |launcher| vec![launcher]);
        launchers.iter().map(|words| Self::run(&format!("{words} -n {ranks}"), program)).collect()
    }

    #[track_caller]
    fn assert_succeeds_saying(&self, text: &str) {
        assert!(self.status == Some(0) && self.output.contains(text), "{self:?}");
    }

    #[track_caller]
    fn assert_fails_saying_once(&self, text: &str) {
        assert!(!matches!(self.status, Some(0 | 124)), "{self:?}");
        assert_eq!(self.output.matches(text).count(), 1, "{self:?}");
    }
}

#[test]
fn with_no_launcher_a_program_is_one_rank_and_loads_nothing() {
    let job = Job::run("env XRUN_MPI_LIBRARY=/missing.so SLURM_NTASKS=4 SLURM_PROCID=0", |world| {
        let (mut sum, mut all) = ([1.5], [0; 2]);
        world.all_reduce_sum::<f32>(&mut sum)?;
        world.all_gather(&[1, 2], &mut all)?;
        println!("{} {:?} {sum:?} {all:?}", world.size(), world.library());
        Ok(())
    });
    job.assert_succeeds_saying("1 None [1.5] [1, 2]");
}

#[test]
fn buffers_of_the_wrong_length_are_refused() {
    let world = World::alone();
    assert!(world.all_gather(&[1, 2], &mut [0]).is_err());
    assert!(world.broadcast(1, &mut [0]).is_err());
}

#[test]
fn a_lone_ranks_error_names_no_rank() {
    Job::run("", |_| Err("no data".into())).assert_fails_saying_once("error: no data\n");
}

#[test]
fn srun_without_its_mpi_option_is_explained() {
    Job::run("env SLURM_STEP_NUM_TASKS=2", |_| Ok(())).assert_fails_saying_once("add --mpi=pmix");
}

#[test]
fn a_library_that_is_missing_or_no_mpi_is_named() {
    Job::run("env PMI_SIZE=2 XRUN_MPI_LIBRARY=/missing.so", |_| Ok(()))
        .assert_fails_saying_once("cannot load XRUN_MPI_LIBRARY: /missing.so");
    Job::run("env PMI_SIZE=2 XRUN_MPI_LIBRARY=libm.so.6", |_| Ok(()))
        .assert_fails_saying_once("libm.so.6 has no MPI_Get_library_version");
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn three_ranks_exchange_the_right_values_and_count_their_bytes() {
    for job in Job::under_each_mpi(3, |world| {
        let rank = world.rank() as u8;
        assert_eq!((world.size(), world.local_size(), world.local_rank()), (3, 3, world.rank()));
        let (mut singles, mut doubles) = (vec![f32::from(rank); 100_000], [1e-300, rank.into()]);
        world.all_reduce_sum(&mut singles)?;
        world.all_reduce_sum::<f64>(&mut doubles)?;
        assert!(singles == [3.0; 100_000] && doubles == [1e-300 * 3.0, 3.0]);
        let (mut word, mut all) = ([rank; 5], [0; 6]);
        world.broadcast(2, &mut word)?;
        world.all_gather(&[rank, 10 + rank], &mut all)?;
        assert_eq!((word, all), ([2; 5], [0, 10, 1, 11, 2, 12]));
        world.all_reduce_sum::<f32>(&mut [])?;
        world.broadcast(0, &mut [])?;
        world.all_gather(&[], &mut [])?;
        println!("rank {rank} sent {}", world.bytes_sent());
        Ok(())
    }) {
        job.assert_succeeds_saying("rank 0 sent 400018");
        job.assert_succeeds_saying("rank 2 sent 400023");
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn an_error_ends_ranks_that_wait_in_a_collective() {
    for job in Job::under_each_mpi(3, |world| {
        if world.rank() == 1 {
            println!("last words");
            return Err("no data".into());
        }
        world.all_reduce_sum(&mut [1.0_f32])?;
        println!("went on");
        Ok(())
    }) {
        job.assert_fails_saying_once("error: rank 1: no data\n");
        assert!(job.output.contains("last words") && !job.output.contains("went on"), "{job:?}");
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn an_error_on_every_rank_is_printed_once() {
    for job in Job::under_each_mpi(4, |_| Err("no data".into())) {
        job.assert_fails_saying_once("no data");
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn of_ranks_that_fail_one_after_another_only_one_speaks() {
    for job in Job::under_each_mpi(4, |world| {
        thread::sleep(Duration::from_millis(110 * (3 - world.rank() as u64)));
        Err("no data".into())
    }) {
        job.assert_fails_saying_once("no data");
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn an_error_after_the_others_have_finished_still_fails_the_job() {
    for job in Job::under_each_mpi(2, |world| match world.rank() {
        0 => Ok(()),
        _ => Err("disk full".into()),
    }) {
        job.assert_fails_saying_once("error: rank 1: disk full\n");
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_panic_on_another_thread_ends_the_job() {
    for job in Job::under_each_mpi(2, |world| {
        if world.rank() == 1 {
            loop {
                thread::park();
            }
        }
        thread::spawn(|| panic!("a worker broke"));
        Ok(world.barrier()?)
    }) {
        job.assert_fails_saying_once("a worker broke");
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn an_error_ends_ranks_that_block_in_a_sum() {
    for job in Job::under_each_mpi(2, |world| match world.rank() {
        0 => Ok(world.all_reduce_sum_blocking(&mut [1.0_f32])?),
        _ => Err("no data".into()),
    }) {
        job.assert_fails_saying_once("error: rank 1: no data\n");
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_killed_rank_ends_ranks_that_block_in_a_sum() {
    for job in Job::under_each_mpi(2, |world| {
        if world.rank() == 1 {
            println!("last words");
            thread::sleep(Duration::from_millis(200));
            Command::new("sh").args(["-c", "kill -9 $PPID"]).status()?;
        }
        Ok(world.all_reduce_sum_blocking(&mut [1.0_f32])?)
    }) {
        job.assert_fails_saying_once("last words");
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_panic_ends_the_job_while_another_thread_blocks_in_a_sum() {
    for job in Job::under_each_mpi(2, |world| {
        if world.rank() == 1 {
            loop {
                thread::park();
            }
        }
        thread::spawn(|| {
            thread::sleep(Duration::from_millis(200));
            panic!("a worker broke")
        });
        Ok(world.all_reduce_sum_blocking(&mut [1.0_f32])?)
    }) {
        job.assert_fails_saying_once("a worker broke");
    }
}

/// Runs two ranks, of which `first` stands before rank 0's program and `second` before rank 1's.
fn two_ranks(mpi: &str, [first, second]: [&str; 2], program: Program) -> Job {
    let (me, test) = (env::current_exe().unwrap(), thread::current());
    let rank_0 = format!("{first} {} {} {ONLY_THIS_TEST}", me.display(), test.name().unwrap());
    Job::run(&format!("{mpi} -n 1 {rank_0} : -n 1 {second}"), program)
}

/// A program that prints how many cores each rank has.
fn count_cores(world: &World) -> Result<(), Box<dyn std::error::Error>> {
    let mut all = vec![0; world.size()];
    world.all_gather(&[world.cores() as u8], &mut all)?;
    println!("cores: {all:?}");
    Ok(())
}

#[test]
#[ignore = "needs Open MPI, MPICH, and CPUs 0 and 1"]
fn ranks_divide_the_cores_that_they_have_in_common_and_get_at_least_one() {
    for mpi in MPIS {
        let (both, other) = ("taskset -c 0,1", "taskset -c 1");
        two_ranks(mpi, [both, both], count_cores).assert_succeeds_saying("cores: [1, 1]");
        two_ranks(mpi, [other, other], count_cores).assert_succeeds_saying("cores: [1, 1]");
        Job::run(&format!("{mpi} -n 1 {both}"), count_cores).assert_succeeds_saying("cores: [2]");
    }
}

#[test]
#[ignore = "needs cc, Open MPI, MPICH, and CPUs 0 and 1"]
fn a_large_sum_blocks_unless_any_rank_lacks_a_core() {
    let folder = Folder::empty();
    for (mpi, watch) in watched_mpis(&folder) {
        let blocking_sums = |cpus: [&str; 2]| {
            let [first, second] = cpus.map(|cpus| format!("{watch} taskset -c {cpus}"));
            let job = two_ranks(mpi, [&first, &second], |world| {
                for length in [1000, 300_000] {
                    let mut values = vec![1.0_f32; length];
                    world.all_reduce_sum(&mut values)?;
                    assert!(values.iter().all(|&sum| sum == 2.0));
                }
                Ok(())
            });
            assert_eq!(job.status, Some(0), "{job:?}");
            ["MPI_Allreduce of 1000", "MPI_Allreduce of 300000"]
                .map(|call| job.output.matches(call).count())
        };
        // Bound to a core each, they have as many as when they share two.
        assert_eq!([blocking_sums(["0", "1"]), blocking_sums(["0,1", "0,1"])], [[0, 2]; 2]);
        assert_eq!([blocking_sums(["0", "0"]), blocking_sums(["0", "0,1"])], [[0, 0]; 2]);
    }
}

#[test]
#[ignore = "needs cc and MPICH"]
fn a_cray_launcher_gets_crays_library_though_another_is_installed() {
    // Cray's is an MPICH with another name and banner.
    let banner = r#"
        #include <string.h>
        int MPI_Get_library_version(char *text, int *length) {
            *length = strlen(strcpy(text, "MPI VERSION    : CRAY MPICH version 8.1.28.15 (ANL base 3.4a2)\nMPI BUILD"));
            return 0;
        }"#;
    for name in ["libmpi_cray.so.12", "libmpi_gnu.so.12"] {
        let folder = Folder::empty();
        let path = folder.build_library(name, banner, "libmpich.so.12").root().display();
        let pals = format!("env -u MPI_LOCALNRANKS PALS_RANKID=0 LD_LIBRARY_PATH={path}");
        Job::run(&format!("{} -n 2 {pals}", MPIS[1]), |world| {
            println!("{} ranks of {:?}", world.size(), world.library());
            Ok(())
        })
        .assert_succeeds_saying(
            r#"2 ranks of Some("CRAY MPICH version 8.1.28.15 (ANL base 3.4a2)")"#,
        );
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn one_mpis_launcher_with_the_others_library_is_explained() {
    let [open_mpi, mpich] = MPIS;
    Job::run(&format!("env XRUN_MPI_LIBRARY=libmpich.so.12 {open_mpi} -n 2"), |_| Ok(()))
        .assert_fails_saying_once("Open MPI's mpiexec started 2 ranks, but MPICH");
    Job::run(&format!("env XRUN_MPI_LIBRARY=libmpi.so.40 {mpich} -n 2"), |_| Ok(()))
        .assert_fails_saying_once("MPICH's mpiexec started 2 ranks, but Open MPI");
}
