//! BraggNN has neither batch norms nor dropout, so only a step's samples matter, not who takes them.

use crate::folder::{BRAGGNN, Folder, UNO, number};

const MPIS: [&str; 2] = ["mpiexec.openmpi --allow-run-as-root --oversubscribe", "mpiexec.mpich"];

fn assert_reaches_the_weights_of_one_batch_of_12(launcher: &str, flags: &str) {
    let (folder, train) = (Folder::new(), format!("train {BRAGGNN} --steps 10"));
    folder.run(&format!("{train} --batch 12 --save whole"));
    folder.run(&format!("{train} --batch 6 --save half"));
    let output = folder.launch(launcher, &format!("{train} {flags} --save shared"));
    assert_eq!(number(&output, "timed: "), 120.0);
    let [shared, half] = ["shared", "half"].map(|name| {
        let pairs = folder.weights(name).into_iter().zip(folder.weights("whole"));
        pairs.map(|(a, b)| (a - b).abs()).sum::<f32>()
    });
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
        let arguments = format!("{mode} {UNO} --seconds 0.3");
        let output = Folder::new().launch(&format!("{} -n 2", MPIS[1]), &arguments);
        let report = output.split_once("Timing ends").unwrap().1;
        assert_eq!(number(report, "timed: "), 16.0 * number(report, "samples, "));
    }
}
