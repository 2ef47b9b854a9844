//! The stored runs that jobs still need after their xrun has ended.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::execute::slurm::{Listing, State};
use crate::store::jobs::{self, JOB_HANDLE, JobAddress, JobHandle};

/// Those of `runs` that must stay, each with the reason. Slurm is asked only if there is a handle.
pub fn runs_in_use(runs: &[PathBuf]) -> HashMap<&Path, String> {
    let (mut listing, mut in_use) = (None, HashMap::new());
    for run in runs {
        for JobHandle { site, address: JobAddress { name, task, .. }, .. } in handles(run) {
            let reason = match listing.get_or_insert_with(Listing::take) {
                Ok(listing) => match listing.find(&name, task) {
                    Some((id, state)) if state.is_live() || *state == State::Completing => {
                        format!("has job {id} in the queue of site {site}")
                    }
                    _ => continue,
                },
                Err(_) => format!("may have jobs at site {site}, which squeue cannot tell now"),
            };
            // `--resume` moves a handle to the new run, while the job still writes to the old one.
            let needs = |other: &&PathBuf| *other == run || other.join("jobs").join(&name).exists();
            for run in runs.iter().filter(needs) {
                in_use.entry(run.as_path()).or_insert_with(|| reason.clone());
            }
        }
    }
    in_use
}

fn handles(run: &Path) -> impl Iterator<Item = JobHandle> {
    let cases = std::fs::read_dir(run).into_iter().flatten().flatten();
    cases.filter_map(|case| jobs::receive(&case.path().join(JOB_HANDLE)).ok()?)
}
