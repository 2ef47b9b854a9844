//! `--resume`: finding the earlier attempts and results that can be kept.

mod announce;
mod attempt;
mod ended;
mod environment;
mod hashes;
mod inputs;
mod kin;
mod watch;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;

pub use announce::{announce, watched};
pub use attempt::{Shelf, attempt_inputs};
use ended::Ended;
pub use environment::Environment;
pub use hashes::{Stamp, hash_of_text};
pub use inputs::Snapshot;
use kin::{Kinship, Pair};
pub use watch::Watch;

use crate::error::Error;
use crate::execute::end_leftovers;
use crate::grouping::grouped;
use crate::output::warn;
use crate::plan::Case;
use crate::record::{CaseRecord, Evidence, Inputs, Stock};
use crate::store::jobs::{self, JOB_HANDLE, JobHandle};
use crate::{parallel, store};

/// What earlier runs have left of a case.
#[derive(Default)]
pub struct Earlier {
    pub stock: Stock,
    /// Its last result, if that passed and its attempts cannot all be read again.
    pub result: Option<Box<WholeResult>>,
}

/// A result that holds as long as its manifest and its inputs are the same.
pub struct WholeResult {
    pub record: CaseRecord,
    pub inputs: Inputs,
    pub evidence: Vec<Evidence>,
    /// When it was stored, if the first release measured it.
    pub time: Option<SystemTime>,
}

/// A job whose end its run did not see.
pub struct UnfinishedJob {
    pub path: PathBuf,
    pub handle: JobHandle,
    /// For if the job is of no use.
    pub stock: Stock,
}

/// What earlier runs have left, by the places of the cases in this one.
#[derive(Default)]
pub struct Resumable {
    pub results: HashMap<usize, Earlier>,
    pub jobs: HashMap<usize, UnfinishedJob>,
}

/// For each case, what its last run left of it, and the runs which that one resumed. Ends what
/// they left running.
pub fn find(cases: &[Case], reports: &Path, site: Option<&str>) -> Result<Resumable, Error> {
    // A login node may also run jobs, whose processes are for Slurm to end.
    search(cases, reports, site, |run| {
        if !run.join("jobs").exists() {
            end_leftovers(run)
        }
    })
}

/// The same, but it ends nothing.
pub fn look(cases: &[Case], reports: &Path, site: Option<&str>) -> Result<Resumable, Error> {
    search(cases, reports, site, |_| {})
}

fn search(
    cases: &[Case],
    reports: &Path,
    site: Option<&str>,
    visit: impl Fn(&Path),
) -> Result<Resumable, Error> {
    let keys = HashMap::from_iter(cases.iter().map(Case::key).zip(0..));
    let mut is_wanted = Vec::from_iter(cases.iter().map(|case| case.skip.is_none()));
    // Whether its last result or job has been seen.
    let mut is_settled = vec![false; cases.len()];
    let mut renewed = Vec::from_iter(cases.iter().map(|_| Renewed::default()));
    let mut outdated = HashSet::new();
    let (mut found, mut other_sites) = (Resumable::default(), indexmap::IndexSet::new());
    for folder in store::run_folders(reports)?.iter().rev() {
        if !is_wanted.contains(&true) {
            break;
        }
        let id = store::run_id(folder);
        let Ok(plan) = store::load_plan(folder).map_err(warn) else { continue };
        let mut pairs = kin::pairs(cases, &keys, &outdated, &is_wanted, &plan);
        if !pairs.is_empty() && store::is_running(folder) {
            if pairs.iter().any(|pair| pair.kinship != Kinship::Similar) {
                let problem = format!("run {id} is still going, so it cannot be resumed");
                return Err(Error::usage(problem, "wait for it, or stop it"));
            }
            pairs.clear();
        }
        if pairs.is_empty() {
            continue;
        }
        visit(folder);
        let mut attempts =
            grouped(store::load_attempts(folder).into_iter().map(|it| (it.case, it)));
        let name_of = |place: usize| &plan.cases[place].record.planned.name;
        let endings = parallel::map(&pairs, |pair| {
            let may_matter = !is_settled[pair.index] || attempts.contains_key(&pair.place);
            may_matter.then(|| Ended::load(folder, pair.place, name_of(pair.place)))
        });
        for (pair, ended) in pairs.into_iter().zip(endings) {
            let mut made = pair.claim(attempts.entry(pair.place).or_default());
            let Pair { index, place, kinship, repeated, only } = pair;
            let name = name_of(place);
            let earlier = found.results.entry(index).or_default();
            let dir = store::case_dir(folder, place, name);
            let is_last = !is_settled[index] && kinship == Kinship::Same;
            let ended = ended.filter(|_| is_last || !made.is_empty());
            let ended = ended.and_then(|ended| ended.map_err(warn).ok()?);
            if !made.is_empty() && ended.is_none() {
                earlier.stock.cut_short.push(id.to_string());
            }
            made.retain(|it| !renewed[index].has(it.slot.value.as_ref()));
            earlier.stock.attempts.extend(made);
            if !plan.is_resumed && kinship != Kinship::Same {
                outdated.insert(plan.cases[place].key.clone());
            }
            if !plan.is_resumed && kinship != Kinship::Similar {
                is_wanted[index] =
                    repeated.is_some_and(|it| renewed[index].add(&it, &cases[index]));
            }
            earlier.stock.folders.push(dir.clone());
            if is_settled[index] || kinship == Kinship::Similar || only.is_some() {
                continue;
            }
            let path = dir.join(JOB_HANDLE);
            if let Some(handle) = jobs::receive::<JobHandle>(&path).map_err(warn).ok().flatten() {
                if Some(handle.site.as_str()) == site {
                    found
                        .jobs
                        .insert(index, UnfinishedJob { path, handle, stock: Stock::default() });
                    is_settled[index] = true;
                    continue;
                }
                other_sites.insert(handle.site);
            }
            is_settled[index] = ended.as_ref().is_some_and(|it| !matches!(it, Ended::Unmeasured));
            let Some(Ended::Whole(mut result)) = ended else { continue };
            let evidence =
                needs_evidence(&cases[index]).then(|| store::load_evidence(folder, place, name));
            if let Ok(evidence) = evidence.unwrap_or(Ok(Vec::new())) {
                result.evidence = evidence;
                earlier.result = Some(result);
            }
        }
    }
    for (index, job) in &mut found.jobs {
        job.stock = found.results.remove(index).unwrap_or_default().stock;
    }
    for site in other_sites {
        warn(format_args!("jobs may be left at site {site}; --on {site} would pick them up"));
    }
    Ok(found)
}

/// The values of a case's `repeat_over` that runs without `--resume` set out to measure afresh.
/// Older attempts with them no longer count.
#[derive(Default)]
struct Renewed(HashSet<String>);

impl Renewed {
    fn has(&self, value: Option<&String>) -> bool {
        value.is_some_and(|value| self.0.contains(value))
    }

    /// Takes a list of values or a single one, and says whether the case has others.
    fn add(&mut self, values: &Value, case: &Case) -> bool {
        let listed = values.as_array().into_iter().flatten();
        self.0.extend(listed.chain([values]).map(Value::to_string));
        let mut today = (0..case.turns()).filter_map(|turn| case.repeat_value(turn));
        today.any(|(_, value)| !self.0.contains(&value.to_string()))
    }
}

pub fn needs_evidence(case: &Case) -> bool {
    case.spec().golden.is_some() || !case.spec().agree.is_empty()
}
