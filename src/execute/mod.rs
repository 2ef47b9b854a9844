//! Starting programs, sharing out cores and GPUs, and ending whatever is left running.

mod apps;
mod attempt;
mod echo;
mod gpus;
mod linux;
mod locks;
mod machine;
mod mpi;
mod pool;
pub mod power;
mod process;
mod scheduler;
pub mod signals;
pub mod slurm;
mod tree;

pub use apps::{Apps, BuildError, BuiltApp};
pub use attempt::Attempt;
pub use machine::{Hardware, Machine};
pub use mpi::find_launcher;
pub use pool::{Lease, Pool};
pub use process::{Ending, Usage, supervise};
pub use scheduler::{Source, schedule};
pub use tree::{Orphans, end_leftovers};
