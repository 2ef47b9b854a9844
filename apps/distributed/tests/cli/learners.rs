//! What the three learners compute and send.

use crate::workspace::*;

#[test]
fn each_learner_learns_the_digits_as_one_rank() {
    let workspace = Workspace::new();
    for learner in ["", "-q 1", "-b 320"] {
        let arguments =
            format!("images -datadir data -device -1 --channels 8,8 -m 32 -n 3 -r {learner}");
        let output = workspace.run("", &arguments);
        assert!(number_after(&output, "test: accuracy ") > 75.0, "{output}");
    }
}

#[test]
fn quantising_starts_only_after_a_samples() {
    let workspace = Workspace::new();
    let train = |flags| weights(&workspace.train("", &format!("{IMAGES} -m 8 -e 24 {flags}")));
    assert!(train("-q 1 -a 24") == train("-q 32"));
    assert!(train("-q 1 -a 16") != train("-q 32"));
    assert!(train("-q 1 -a 16") != train("-q 1"));
}

#[test]
fn the_padding_of_a_short_minibatch_teaches_nothing() {
    let workspace = Workspace::new();
    let train = |flags| weights(&workspace.train("", &format!("{IMAGES} -n 3 -e 5 {flags}")));
    assert!(largest_difference(&train("-m 5"), &train("-m 8")) < 1e-6);
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn n_ranks_reach_the_weights_of_one_rank_with_n_times_the_batch() {
    let workspace = Workspace::new();
    // Three steps each. From the fourth line on, the ranks' shares are uneven, or even empty.
    for (model, ranks, many, one) in [
        (IMAGES, 2, "-m 8 -e 48", "-m 16 -e 48"),
        ("cifar_block_momentum -datadir data -device -1", 2, "-m 2 -e 12", "-m 4 -e 12"),
        (IMAGES, 4, "-m 4 -e 48", "-m 16 -e 48"),
        (IMAGES, 3, "-m 4 -e 26", "-m 12 -e 26"),
        (SPEECH, 2, "-m 30 -e 77", "-m 30 -e 77"),
        (GAN, 3, "-m 16 -e 48", "-m 16 -e 48"),
    ] {
        let alone = weights(&workspace.train("", &format!("{model} {one}")));
        let untrained = weights(&workspace.train("", &format!("{model} -e 1 --rate 0")));
        assert!(largest_difference(&alone, &untrained) > 2e-4);
        for mpi in MPIS {
            let together =
                workspace.train(&format!("{mpi} -n {ranks}"), &format!("{model} {many}"));
            let difference = largest_difference(&weights(&together), &alone);
            assert!(difference < 1e-5, "{difference} on {ranks} ranks of {model} under {mpi}");
        }
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_first_block_moves_two_ranks_one_and_a_half_times_as_far_and_resets_their_momentum() {
    let workspace = Workspace::new();
    for launcher in MPIS.map(|mpi| format!("{mpi} -n 2")) {
        let train = |flags| workspace.train(&launcher, &format!("{IMAGES} -m 8 -e 16 {flags}"));
        let (start, step, block) =
            (weights(&train("--rate 0")), weights(&train("")), train("-b 16"));
        // G is two mean steps, S = G / 2, and the weights move by S + S / 2.
        let expected: Vec<f32> =
            start.iter().zip(step).map(|(w, next)| w + 1.5 * (next - w)).collect();
        assert!(largest_difference(&expected, &start) > 1e-3);
        assert!(largest_difference(&expected, &weights(&block)) < 1e-6);
        for name in ["learner/velocity/classifier.bias", "rank1/learner/velocity/classifier.bias"] {
            assert_eq!(block[name], [0.0; 10]);
        }
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn ranks_synchronise_once_for_each_block_and_at_the_end_of_an_epoch() {
    let workspace = Workspace::new();
    for mpi in MPIS {
        // After 48, 80 and 100 samples.
        let output =
            workspace.run(&format!("{mpi} -n 2"), &format!("{IMAGES} -m 8 -e 100 -b 40 -r"));
        let parameters = weights(&tensors(&workspace.checkpoint(".", IMAGES))).len() as f64;
        assert_eq!(number_after(&output, "sent: "), 3.0 * 4.0 * parameters);
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn a_one_bit_step_and_the_ranks_residuals_add_up_to_the_32_bit_step() {
    let workspace = Workspace::new();
    for launcher in MPIS.map(|mpi| format!("{mpi} -n 2")) {
        let train =
            |bits| workspace.train(&launcher, &format!("{IMAGES} -m 8 -e 16 --rate 1 -q {bits}"));
        let (whole, signs, first) = (train(32), train(1), "stage1.conv1.weight");
        let owed = signs["learner/residual"].iter().zip(&signs["rank1/learner/residual"]);
        let paid: Vec<f32> =
            signs[first].iter().zip(owed).map(|(w, (a, b))| w - (a + b) / 16.0).collect();
        assert!(largest_difference(&signs[first], &whole[first]) > 1e-3);
        assert!(largest_difference(&paid, &whole[first]) < 1e-6);
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn one_bit_sends_under_a_twentieth_of_the_bytes_for_any_number_of_ranks() {
    let workspace = Workspace::new();
    for (model, ranks) in [
        ("images -datadir data -device -1 -m 4 -e 16", 2),
        ("images -datadir data -device -1 -m 4 -e 16", 5),
        ("gan -datadir data -device -1 -m 8 -e 16", 4),
        ("htk_lstm_truncated -datadir data -device -1 --truncation 5 -m 15 -e 15", 3),
    ] {
        for launcher in MPIS.map(|mpi| format!("{mpi} -n {ranks}")) {
            let sent = |bits| {
                number_after(&workspace.run(&launcher, &format!("{model} -r -q {bits}")), "sent: ")
            };
            let ratio = sent(32) / sent(1);
            assert!(20.0 < ratio && ratio < 32.0, "{ratio} for {launcher} {model}");
        }
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn two_learners_each_count_the_samples_of_all_ranks() {
    let workspace = Workspace::new();
    for mpi in MPIS {
        let output = workspace.run(&format!("{mpi} -n 2"), "sample_count -device -1");
        for line in [
            "after step 1 the learners have counted 2 and 2 samples\n",
            "after step 2 the learners have counted 4 and 4 samples\n",
            "Completed successfully.\n",
        ] {
            assert_eq!(output.matches(line).count(), 2, "{output}");
        }
    }
}
