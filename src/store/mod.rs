//! What is kept under `reports/`: runs, baselines and golden files.

mod baselines;
mod file;
mod past;
mod runs;

pub use baselines::{Baselines, Entry};
pub use file::{Error, Result, read, write};
pub use past::{is_running, load_run, run_folders};
pub use runs::{RunFolder, RunHeader, RunRecord};
