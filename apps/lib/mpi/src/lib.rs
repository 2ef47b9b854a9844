//! The system's MPI, loaded at run time, so that a program builds and runs as one rank without it.
//!
//! ```
//! fn main() -> std::process::ExitCode {
//!     xrun_mpi::run(|world| {
//!         let mut ranks = [1.0_f32];
//!         world.all_reduce_sum(&mut ranks)?;
//!         assert_eq!(ranks[0], world.size() as f32);
//!         Ok::<_, xrun_mpi::Error>(())
//!     })
//! }
//! ```
//!
//! The launcher decides which library is loaded: Open MPI's for its own `mpiexec` and for
//! `srun --mpi=pmix`, MPICH's or Intel's for their own and for `srun --mpi=pmi2`, and Cray's for
//! `srun --mpi=cray_shasta` and Cray's `mpiexec`. `XRUN_MPI_LIBRARY` names another.

mod abi;
mod cores;
mod failure;
mod launch;
mod library;
mod session;
mod world;

use std::fmt::Display;
use std::process::ExitCode;
use std::sync::Arc;

use launch::Launch;
pub use world::{Summable, World};

/// Why MPI could not be started, or refused a call.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The whole of a `main`: joins the job, runs `program` on this rank, and leaves when all ranks have.
///
/// An error ends every rank with status 1, and a panic on any thread with 101, even while other
/// ranks wait in a collective. If several ranks fail, one of them prints its message.
/// MPI starts only once in a process, so call this only once.
pub fn run<E: Display>(program: impl FnOnce(&World) -> Result<(), E>) -> ExitCode {
    let launch = Launch::from_environment();
    let world = match launch.as_ref().map_or(Ok(World::alone()), World::join) {
        Ok(world) => Arc::new(world),
        Err(error) => {
            failure::report_failed_start(launch.map_or(0, |launch| launch.local_rank), &error);
            return ExitCode::FAILURE;
        }
    };
    failure::end_job_on_panic(Arc::clone(&world));
    if let Err(error) = program(&world) {
        // The alternate form makes error types that chain their causes print all of them.
        world.abort(format_args!("{error:#}"));
    }
    if let Err(error) = world.finalize() {
        world.abort(error);
    }
    ExitCode::SUCCESS
}
