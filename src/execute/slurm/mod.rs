//! Slurm's commands: asking for a job, following it and cancelling it.

mod call;
mod environment;
mod partition;
mod placement;
mod queue;
mod retry;
mod state;
mod submit;

use call::call;

pub use call::{Obstacle, SlurmError};
pub use partition::Partition;
pub use queue::{Listing, UNKNOWN_ID, cancel, cancel_if_pending, cancel_named};
pub use retry::{Backoff, insistently, patiently};
pub use state::{Outlook, State};
pub use submit::{Resources, Submission};
