//! Starting programs, leasing cores and GPUs, and ending whatever is left running.

mod apps;
mod attempt;
mod command;
mod containers;
mod echo;
mod gpus;
mod limits;
mod linux;
mod locks;
mod machine;
mod mpi;
mod pool;
mod ports;
pub mod power;
mod process;
mod program;
mod scheduler;
mod services;
pub mod signals;
pub mod slurm;
mod tree;

pub use apps::{Apps, BuildError, installed};
pub use attempt::Attempt;
pub use containers::assumed_runtime;
pub use machine::Machine;
pub use mpi::find_launcher;
pub use pool::{Lease, Pool};
pub use ports::FreePorts;
pub use process::{Ending, Usage, supervise};
pub use program::{StartFailure, find_on_path};
pub use scheduler::{Source, schedule};
pub use services::Fault;
pub use tree::{GRACE, Orphans, end_leftovers};
