//! What is kept under `reports/`: runs, baselines and golden files.

mod baselines;
mod file;
pub mod jobs;
mod past;
mod power;
mod runs;

pub use baselines::{Baselines, Entry, PORTABLE};
pub use file::{Error, Result, read, write};
pub use past::{is_running, load_evidence, load_plan, load_result, load_run, run_folders};
pub use power::store_power;
pub use runs::{
    CaseResult, Evidence, Inputs, Plan, Planned, Revision, RunFolder, RunHeader, RunRecord,
    case_dir, lock_for_blessing, scratch,
};
