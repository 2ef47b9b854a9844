//! Which GPUs ranks get. Each rank sees one, as under Slurm's binding, so all call theirs GPU 0.

use crate::workspace::*;

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn ranks_that_share_a_gpu_say_so() {
    let nvidia = Nvidia::with(CUDA_13);
    for mpi in MPIS {
        for (cards, warnings) in [([1, 2, 1], 1), ([1, 2, 3], 0)] {
            let ranks = cards.map(|card| format!("-n 1 env CARD={card} {PROGRAM} sample_count"));
            let mut job = launch(&format!("{mpi} {}", ranks.join(" : ")));
            // These libraries go no further than opening a GPU.
            let (_, stdout, stderr) = finish(nvidia.serve(90, &mut job));
            assert!(stdout.contains("of 3: Test Card"), "{stdout}{stderr}");
            let counts =
                ["share one GPU", "warning: ranks 0, 2 share"].map(|it| stderr.matches(it).count());
            assert_eq!(counts, [warnings; 2], "{stderr}");
        }
    }
}
