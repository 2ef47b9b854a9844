//! What is kept under `reports/`: runs, baselines and golden files.

mod baselines;
mod blessing;
mod file;
pub mod jobs;
mod journal;
mod past;
mod power;
mod runs;
mod summary;
mod trace;

pub use baselines::{
    BaselineCache, PORTABLE, baselines_on_all_machines, baselines_path, has_baselines,
    load_baselines, orphaned_baselines, stage_baselines,
};
pub use blessing::Blessing;
pub use file::{Error, Result, read, write};
pub use journal::load_attempts;
pub use past::{
    is_running, load_evidence, load_header, load_plan, load_result, load_run, run_folders,
};
pub use power::store_power;
pub use runs::{FORMAT, RunFolder, case_dir, run_id, runs_folder, scratch};
pub use summary::{Sections, store_summary, summarised};
pub use trace::load_trace;
