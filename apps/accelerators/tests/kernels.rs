//! The microkernels through the command line. Each checks its own result, so success means a right one.

use std::process::Command;

use xrun_testing::{CUDA_13, Folder, MPIS, Nvidia, fail, finish, launch, succeed, watched_mpis};

fn app(words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xrun-accelerators"));
    command.args(words.split(' '));
    command
}

/// Runs each kernel on awkward shapes, and holds its rate to the work that its shape stands for.
fn check_rates(options: &str, precisions: usize) {
    let kernels = [
        ("gemm 3x17x40x9", 1, 2 * 3 * 17 * 40 * 9),
        ("conv 4x16x9x7x18x3x1x2", 2, 2 * 4 * 5 * 4 * 18 * 3 * 3 * 16),
        ("lstm 3x5x12x16", 2, 8 * 3 * 5 * 16 * (12 + 16)),
    ];
    for (kernel, passes, operations) in kernels {
        let output = succeed(&mut app(&format!("{kernel} --seconds 0 {options}")));
        let lines: Vec<_> =
            output.lines().filter(|line| line.contains("% of the ceiling")).collect();
        assert_eq!(lines.len(), passes * precisions, "{output}");
        for line in lines {
            let words: Vec<_> = line.split(' ').collect();
            let [milliseconds, rate] = [3, 5].map(|at| words[at].parse::<f64>().unwrap());
            let wanted = f64::from(operations) / milliseconds / 1e9;
            assert!((rate - wanted).abs() < 1e-4 + 0.01 * wanted, "{line}");
        }
    }
    succeed(&mut app(&format!("relu 3x5x7x9 --halve --seconds 0 {options}")));
}

#[test]
fn each_kernel_is_right_and_counts_its_operations() {
    check_rates("--device cpu --precision bf16", 1);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_gets_each_kernel_right_in_each_precision() {
    check_rates("--device gpu --precision f32,tf32,f16,bf16", 4);
}

#[test]
#[ignore = "needs a CUDA GPU and NCCL"]
fn cuda_sums_through_nccl_even_alone() {
    let output = succeed(&mut app("all-reduce 1001 --device gpu"));
    assert!(output.contains("NCCL") && output.contains("sum of 1001 floats"), "{output}");
}

#[test]
fn a_closed_pipe_ends_the_program_with_no_message() {
    let (_, stdout) = std::io::pipe().unwrap();
    assert_eq!(fail(app("relu 1x1x1x1 --device cpu").stdout(stdout), &[1], &[]), "");
}

#[test]
fn a_bad_shape_or_precision_is_named() {
    for (words, code, message) in [
        ("gemm 64x64x64", 2, "expected 4 whole numbers"),
        ("gemm 1x8x8x8 --precision tf32", 1, "a CPU has no TF32"),
        ("gemm 1x0x8x8", 2, "from 1 to"),
        ("all-reduce 8", 1, "mpiexec -n 2"),
        ("conv 1x1x2x2x1x3x0x1", 1, "does not fit"),
        ("gemm 1x16777216x16777216x1", 1, "out of memory"),
    ] {
        fail(app(words).args(["--device", "cpu"]), &[code], &[message]);
    }
}

fn two_ranks(mpi: &str, before: &str, words: &str) -> Command {
    let mut job = launch(&format!("{mpi} -n 2 {before}"));
    job.arg(env!("CARGO_BIN_EXE_xrun-accelerators")).args(words.split(' '));
    job
}

#[test]
#[ignore = "needs cc, Open MPI and MPICH"]
fn the_all_reduce_that_is_timed_is_the_blocking_one_at_any_size() {
    let folder = Folder::empty();
    for (mpi, watch) in watched_mpis(&folder) {
        let words = "all-reduce 7 --device cpu --seconds 0";
        let (status, _, stderr) = finish(&mut two_ranks(mpi, &watch, words));
        // Each rank's first sum is only checked.
        assert!(status == Some(0) && stderr.matches("MPI_Allreduce of 7").count() > 2, "{stderr}");
    }
}

#[test]
#[ignore = "needs MPICH"]
fn ranks_that_share_a_gpu_are_refused_nccl_and_warned_otherwise() {
    let nvidia = Nvidia::with(CUDA_13);
    for (words, said) in [
        ("all-reduce 8", "ranks 0, 1 share one GPU, but NCCL needs one for each"),
        ("relu 1x1x1x1", "warning: ranks 0, 1 share one GPU"),
        ("infer braggnn", "warning: ranks 0, 1 share one GPU"),
    ] {
        // These libraries fail at the first kernel.
        let mut job = two_ranks(MPIS[1], "env SLURM_JOB_ID=1", words);
        fail(nvidia.serve(90, &mut job), &[1], &[said]);
    }
}
