//! The variables that Slurm's commands get, and that sbatch hands on to the jobs.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};

/// A user's defaults for these would hide our jobs, or make scancel ask questions.
const OTHER_COMMANDS: [&str; 3] = ["SQUEUE_", "SCANCEL_", "SINFO_"];

/// The options that a site's `flags` may not give either, unless xrun's own override them.
const RESERVED: [&str; 3] = ["SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_ERROR"];

/// srun would take another job's request for its own, and dies of its CPU mask or its memory.
const RESOURCES: [&str; 8] = [
    "SLURM_CPU_BIND",
    "SLURM_MEM_",
    "SLURM_NTASKS",
    "SLURM_NPROCS",
    "SLURM_NNODES",
    "SLURM_CPUS_",
    "SLURM_GPUS",
    "SLURM_TRES_",
];

/// Any of these shows an allocation. People unset the first alone to submit from one.
const SIGNS: [&str; 5] =
    ["SLURM_JOB_ID", "SLURM_JOBID", "SLURM_JOB_NODELIST", "SLURM_NODELIST", "SLURM_STEP_ID"];

/// What Slurm tells a job or a step about itself. A new job overwrites only some of it.
const ALLOCATION: [&str; 11] = [
    "SLURM_",
    "SLURMD_",
    "SRUN_",
    "SBATCH_MEM_BIND",
    "_SLURM_SPANK_",
    "PMI_",
    "PMIX_",
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
];

/// How to reach the controller, and a user's settings for PMIx.
const KEPT: [&str; 4] = ["SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT", "PMIX_MCA_"];

pub(super) fn for_commands() -> HashMap<OsString, OsString> {
    let mut variables = HashMap::<_, _>::from_iter(std::env::vars_os());
    // Only sbatch reads the first, and squeue must look where the jobs went.
    if let Some(clusters) = variables.remove(OsStr::new("SBATCH_CLUSTERS")) {
        variables.entry("SLURM_CLUSTERS".into()).or_insert(clusters);
    }
    let is_in_job = SIGNS.iter().any(|name| variables.contains_key(OsStr::new(name)));
    variables.retain(|name, _| {
        let name = name.to_string_lossy();
        let is_among = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let is_inherited = is_in_job && is_among(&ALLOCATION) && !is_among(&KEPT);
        !(is_inherited
            || is_among(&RESOURCES)
            || is_among(&OTHER_COMMANDS)
            || RESERVED.contains(&&*name))
    });
    variables
}
