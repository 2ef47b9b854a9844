//! BraggNN has neither batch norms nor dropout, so only a step's samples matter, not who takes them.

use xrun_testing::{Folder, MPIS, number_after, succeed, tensors};

use crate::program::{BRAGGNN, UNO, program, run};

fn assert_reaches_the_weights_of_one_batch_of_12(launcher: &str, flags: &str) {
    let (folder, train) = (&Folder::empty(), format!("train {BRAGGNN} --steps 10"));
    run(folder, &format!("{train} --batch 12 --save whole"));
    run(folder, &format!("{train} --batch 6 --save half"));
    let output = succeed(&mut program(folder, launcher, &format!("{train} {flags} --save shared")));
    let weights = |name| tensors(&folder.read(name)).into_values().flatten();
    assert_eq!(number_after(&output, "timed: "), 120.0);
    let [shared, half] = ["shared", "half"]
        .map(|name| weights(name).zip(weights("whole")).map(|(a, b)| (a - b).abs()).sum::<f32>());
    assert!(shared < half / 100.0, "{shared} from one batch, where half of it is {half} away");
}

#[test]
fn accumulated_batches_reach_the_weights_of_one_large_batch() {
    assert_reaches_the_weights_of_one_batch_of_12("", "--batch 4 --accumulate 3");
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn several_ranks_reach_the_weights_of_one() {
    for mpi in MPIS {
        assert_reaches_the_weights_of_one_batch_of_12(&format!("{mpi} -n 3"), "--batch 4");
        let flags = "--batch 3 --accumulate 2";
        assert_reaches_the_weights_of_one_batch_of_12(&format!("{mpi} -n 2"), flags);
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn ranks_that_are_bound_by_time_stop_together() {
    for mode in ["train", "infer"] {
        let (mpich, arguments) =
            (format!("{} -n 2", MPIS[1]), format!("{mode} {UNO} --seconds 0.3"));
        let output = succeed(&mut program(&Folder::empty(), &mpich, &arguments));
        let report = output.split_once("Timing ends").unwrap().1;
        assert_eq!(number_after(report, "timed: "), 16.0 * number_after(report, "samples, "));
    }
}
