//! Times an all-reduce of several sizes: `mpiexec -n 4 target/debug/examples/all_reduce`.

use std::process::ExitCode;
use std::time::Instant;

const ROUNDS: u32 = 100;

fn main() -> ExitCode {
    xrun_mpi::run(|world| {
        let library = world.library().unwrap_or("no MPI");
        for length in [1, 100_000, 2_000_000] {
            let mut values = vec![0.0_f32; length];
            world.barrier()?;
            let start = Instant::now();
            (0..ROUNDS).try_for_each(|_| world.all_reduce_sum_blocking(&mut values))?;
            if world.rank() == 0 {
                let (ranks, each) = (world.size(), start.elapsed() / ROUNDS);
                println!("{library}, {ranks} ranks, {length} floats: {each:.2?}");
            }
        }
        Ok::<_, xrun_mpi::Error>(())
    })
}
