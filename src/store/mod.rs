//! What is kept under `reports/`: runs, baselines and golden files.

mod baselines;
mod file;
mod runs;

pub use baselines::{Baselines, Entry};
pub use file::{Error, Result, read, write};
pub use runs::{RunFolder, RunRecord};
