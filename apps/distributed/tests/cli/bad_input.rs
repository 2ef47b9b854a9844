//! Mistakes and failures, each of which must end the job with its cause.

use crate::workspace::*;

#[test]
fn options_that_cannot_work_are_refused_with_the_fix() {
    let workspace = Workspace::new();
    for (model, flags, words) in [
        (IMAGES, "-b 1600 -q 1", "-b cannot go with -q 1"),
        (IMAGES, "-a 100", "add -q 1, or drop -a"),
        (IMAGES, "-q 8", "possible values: 32, 1"),
        (IMAGES, "-m 0", "0 is not in 1..="),
        (IMAGES, "--rate nan", "expected a number, 0 or more"),
        (IMAGES, "--rate 1e30", "lower --rate"),
        (IMAGES, "--channels 4,4", "needs images of 61×61, not 28×28"),
        (IMAGES, "-outputdir data/state.list", "cannot write to -outputdir data/state.list"),
        (SPEECH, "-m 9", "raise it to 10, or lower --truncation"),
        (GAN, "-cvfreq 10", "drop -cvfreq"),
        ("sample_count", "-device -2", "expected -1, cpu, gpu, auto or a GPU's number"),
        ("sample_count", "--precision tf32", "[possible values: f32]"),
        ("sample_count", "-device 999", "pass -device -1"),
    ] {
        workspace.fail("", &format!("{model} {flags}"), &[words]);
    }
}

#[test]
fn a_relative_datadir_that_is_missing_says_where_it_was_looked_for() {
    let workspace = Workspace::new();
    let here = workspace.folder.root().canonicalize().unwrap();
    let words = format!("sets/mnist: no such folder in {}; give its full path", here.display());
    workspace.fail("", "gan -datadir sets/mnist", &[&words]);
}

#[test]
fn a_cut_file_of_each_format_is_named() {
    let workspace = Workspace::new();
    for (model, name) in [
        (GAN, "train-images-idx3-ubyte"),
        ("cifar_block_momentum -datadir data", "data_batch_1.bin"),
        (SPEECH, "glob_0000.mlf"),
    ] {
        let path = &format!("data/{name}");
        workspace.folder.write(path, &workspace.folder.read(path)[..1000]);
        assert!(workspace.fail("", model, &[]).contains(name));
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_failure_on_one_rank_ends_the_ranks_that_wait_for_it() {
    let workspace = Workspace::new();
    for mpi in MPIS {
        let words = ["Completed with exception.", "error: rank 0: this test fails on purpose"];
        let output =
            workspace.fail(&format!("{mpi} -n 2"), "finalize_with_exception -device -1", &words);
        assert!(!output.contains("Completed successfully."));

        let only_rank_1_lacks_data = format!("{mpi} -n 1 {PROGRAM} {GAN} : -n 1");
        let output =
            workspace.fail(&only_rank_1_lacks_data, "gan -datadir nowhere", &["error: rank 1: "]);
        assert!(output.contains("nowhere"));
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_minibatch_too_small_for_the_ranks_is_refused() {
    let workspace = Workspace::new();
    for launcher in MPIS.map(|mpi| format!("{mpi} -n 3")) {
        workspace.fail(&launcher, "htk_lstm_truncated -datadir data -m 640", &["raise it to 750"]);
        workspace.fail(&launcher, "gan -datadir data -m 2", &["raise it to 3"]);
    }
}
