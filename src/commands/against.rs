//! `--against`: what it cannot do, and the revision that it names.

use crate::error::Error;
use crate::execute::Machine;
use crate::judge;
use crate::manifest::Manifest;
use crate::options::RunOptions;
use crate::paths::shown;
use crate::plan::{self, Case};
use crate::record::CaseRecord;
use crate::resume::Resumable;
use crate::revision::{Checkout, Repository};
use crate::run::{self, OldSide, Side, manifests_in};
use crate::store;

const IN_A_JOB: &str = "start xrun itself in a job, as in `srun xrun …`";

/// Refuses the options with which two revisions cannot take turns.
pub fn check_options(options: &RunOptions) -> Result<(), Error> {
    let (problem, help) = match options.against {
        Some(_) if options.bless => {
            ("uses no baselines, so it cannot --bless", "bless in a run of its own")
        }
        Some(_) if options.resume => {
            ("measures both sides now, so it cannot --resume", "drop --resume")
        }
        Some(_) if options.selection.site.is_some() => {
            ("needs both sides on one machine, so it cannot use --on", IN_A_JOB)
        }
        _ => return Ok(()),
    };
    Err(Error::usage(format!("--against {problem}"), help))
}

/// Jobs cannot take turns. Their cases are skipped, so that the rest of a folder still runs.
pub fn skip_compared(mut cases: Vec<Case>) -> Vec<Case> {
    for case in cases.iter_mut().filter(|case| !case.spec().compare.is_empty()) {
        case.skip = Some(format!("[[compare]] cannot take turns under --on; {IN_A_JOB}"));
    }
    cases
}

/// Refuses the cases that cannot be compared with another revision.
fn check_cases(options: &RunOptions, cases: &[Case]) -> Result<(), Error> {
    let running = || cases.iter().filter(|case| case.skip.is_none());
    if let Some(case) = running().find(|case| case.search.is_some()) {
        let problem = format!("--against cannot pair the attempts of the search in {}", case.name);
        Err(Error::usage(problem, "leave it out, with -k or --tag"))
    } else if let Some(app) = running().find_map(|it| it.apps.first()).filter(|_| options.no_build)
    {
        let problem = format!("with --no-build, both revisions would run the same {app}");
        Err(Error::usage(problem, "drop --no-build"))
    } else if cases.iter().any(|case| case.is_judged) {
        Ok(())
    } else {
        let help = r#"give a metric a direction, as in metrics.wall_time.better = "lower""#;
        Err(Error::usage("no case has a performance metric to compare", help))
    }
}

/// The checkout of the revision, if one is named. `first` gives the repository and the reports.
pub fn check_out(
    options: &RunOptions,
    cases: &[Case],
    first: &Manifest,
) -> Result<Option<Checkout>, Error> {
    let Some(revision) = &options.against else { return Ok(None) };
    check_cases(options, cases)?;
    let repository = Repository::open(&first.root)?;
    let roots = indexmap::IndexSet::<_>::from_iter(cases.iter().map(|case| &case.manifest().root));
    for root in roots.into_iter().filter(|root| **root != first.root) {
        if Repository::open(root)?.top() != repository.top() {
            let (one, other) = (shown(&first.root), shown(root));
            let problem = format!("{one} and {other} are in different git repositories");
            return Err(Error::usage(problem, "compare one at a time"));
        }
    }
    Ok(Some(repository.checkout(&repository.resolve(revision)?, &first.reports)?))
}

/// Runs today's manifests in two checkouts, and stores no run. `options.against` names the old one.
pub fn between(
    options: &RunOptions,
    old: &Checkout,
    new: &Checkout,
) -> Result<Vec<CaseRecord>, Error> {
    check_options(options)?;
    let (selection, mut machine) = (&options.selection, Machine::for_running());
    let (manifests, mut old_manifests) =
        (manifests_in(selection, new)?, manifests_in(selection, old)?);
    let cases = plan::plan(&manifests, selection, &mut machine)?;
    let logs = store::scratch(&cases.first().ok_or(Error::NoCases)?.manifest().reports)?;
    check_cases(options, &cases)?;
    let new = Side::new(options, cases, new, &logs.path().join("new"), &machine)?;
    let old =
        OldSide::new(options, &mut old_manifests, old, (&new.cases, logs.path()), &mut machine);
    let (runs, found) =
        ((0..new.cases.len()).map(|it| new.run(it)).collect(), Resumable::default());
    let mut finished = run::locally(&new.context, &new.cases, runs, found, Some(&old), &machine)?;
    judge::agreement(&mut finished);
    Ok(finished.into_iter().map(|finished| finished.record).collect())
}
