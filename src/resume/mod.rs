//! `--resume`: finding the earlier results that can be kept.

mod environment;
mod hashes;
mod inputs;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub use environment::Environment;
pub use hashes::{Stamp, hash_of_text};
pub use inputs::Snapshot;

use crate::error::Error;
use crate::execute::end_leftovers;
use crate::output::{say, warn};
use crate::plan::Case;
use crate::record::{CaseRecord, CaseResult, Evidence, Inputs, Status};
use crate::store;
use crate::store::jobs::{self, JOB_HANDLE, JobHandle};

/// A result that holds as long as its inputs are the same.
pub struct Earlier {
    pub record: CaseRecord,
    pub inputs: Inputs,
    pub evidence: Vec<Evidence>,
}

/// A job whose end its run did not see.
pub struct UnfinishedJob {
    pub path: PathBuf,
    pub handle: JobHandle,
}

/// What earlier runs have left, by the places of the cases in this one.
#[derive(Default)]
pub struct Resumable {
    pub results: HashMap<usize, Earlier>,
    pub jobs: HashMap<usize, UnfinishedJob>,
}

/// For each case, what the last run that had it left of it. Ends what those runs left running.
pub fn find(cases: &[Case], reports: &Path, site: Option<&str>) -> Result<Resumable, Error> {
    let wanted = cases.iter().enumerate().filter(|(_, case)| case.skip.is_none());
    let mut wanted: HashMap<String, usize> =
        wanted.map(|(index, case)| (case.key(), index)).collect();
    let (mut found, mut other_sites) = (Resumable::default(), indexmap::IndexSet::new());
    for folder in store::run_folders(reports)?.iter().rev() {
        if wanted.is_empty() {
            break;
        }
        let id = store::run_id(folder);
        let Ok(plan) = store::load_plan(folder).map_err(warn) else { continue };
        if !plan.cases.iter().any(|planned| wanted.contains_key(&planned.key)) {
            continue;
        }
        if store::is_running(folder) {
            let problem = format!("run {id} is still going, so it cannot be resumed");
            return Err(Error::usage(problem, "wait for it, or stop it"));
        }
        // A login node may also run jobs, whose processes are for Slurm to end.
        if !folder.join("jobs").exists() {
            end_leftovers(folder);
        }
        for (place, planned) in plan.cases.iter().enumerate() {
            let Some(&index) = wanted.get(&planned.key) else { continue };
            let name = &planned.record.planned.name;
            let path = store::case_dir(folder, place, name).join(JOB_HANDLE);
            if let Some(handle) = jobs::receive::<JobHandle>(&path).map_err(warn).ok().flatten() {
                if Some(handle.site.as_str()) == site {
                    wanted.remove(&planned.key);
                    found.jobs.insert(index, UnfinishedJob { path, handle });
                    continue;
                }
                other_sites.insert(handle.site);
            }
            let result = store::load_result(folder, place, name).map_err(warn).ok().flatten();
            let result =
                result.filter(|result| result.record.verdict.status != Status::Interrupted);
            // A resumed run may have been stopped, or a setup failed, before it took a result over.
            if result.as_ref().is_some_and(|result| result.inputs.is_some()) || !plan.is_resumed {
                wanted.remove(&planned.key);
            }
            let Some(CaseResult { mut record, inputs: Some(inputs) }) =
                result.filter(|result| result.record.verdict.status.is_sound())
            else {
                continue;
            };
            record.measured.kept_from.get_or_insert_with(|| id.to_string());
            let evidence =
                needs_evidence(&cases[index]).then(|| store::load_evidence(folder, place, name));
            if let Ok(evidence) = evidence.unwrap_or(Ok(Vec::new())) {
                found.results.insert(index, Earlier { record, inputs, evidence });
            }
        }
    }
    for site in other_sites {
        warn(format_args!("jobs may be left at site {site}; --on {site} would pick them up"));
    }
    Ok(found)
}

pub fn needs_evidence(case: &Case) -> bool {
    case.spec().golden.is_some() || !case.spec().agree.is_empty()
}

/// Says what `--resume` has saved.
pub fn announce(cases: &[CaseRecord]) {
    let (kept, others): (Vec<_>, Vec<_>) =
        cases.iter().partition(|case| case.measured.kept_from.is_some());
    match (kept.len(), others.iter().filter(|case| case.verdict.status != Status::Skipped).count())
    {
        (0, _) => say("resumed: there was no result to keep"),
        (kept, 0) => say(format_args!("resumed: nothing left to do; {kept} kept")),
        (kept, others) => say(format_args!("resumed: {kept} kept, {others} run again")),
    }
}
