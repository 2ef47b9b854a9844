//! `--against`: what it cannot do, and the revision that it names.

use crate::error::Error;
use crate::manifest::Manifest;
use crate::options::RunOptions;
use crate::paths::shown;
use crate::plan::Case;
use crate::revision::{Checkout, Repository};
use crate::store::Blessing;

pub const IN_A_JOB: &str = "start xrun itself in a job, as in `srun xrun …`";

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

/// Refuses the cases that cannot be compared with another revision.
pub fn check_cases(options: &RunOptions, cases: &[Case]) -> Result<(), Error> {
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
    // No baseline is read, but golden files are.
    cases.iter().try_for_each(|case| Blessing::recover(&case.manifest().reports))?;
    let repository = repository_of(first, cases.iter().map(Case::manifest))?;
    Ok(Some(repository.checkout(&repository.resolve(revision)?, &first.reports)?))
}

/// That of `first`, which must hold the others too.
pub fn repository_of<'m>(
    first: &Manifest,
    others: impl Iterator<Item = &'m Manifest>,
) -> Result<Repository, Error> {
    let repository = Repository::open(&first.root)?;
    let roots = indexmap::IndexSet::<_>::from_iter(others.map(|manifest| &manifest.root));
    for root in roots.into_iter().filter(|root| **root != first.root) {
        if Repository::open(root)?.top() != repository.top() {
            let (one, other) = (shown(&first.root), shown(root));
            let problem = format!("{one} and {other} are in different git repositories");
            return Err(Error::usage(problem, "compare one at a time"));
        }
    }
    Ok(repository)
}
