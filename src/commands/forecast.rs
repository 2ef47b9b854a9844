//! `xrun list --resume`: what would be kept, what would run, and why.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::cluster::Cluster;
use crate::error::Error;
use crate::execute::{Apps, Machine};
use crate::grouping::grouped;
use crate::options::RunOptions;
use crate::output::say;
use crate::plan::Case;
use crate::record::{Inputs, Status};
use crate::resume::{self, Earlier, Environment};
use crate::run::{CaseRun, Context, planned_record};
use crate::store::RunFolder;

const NAMED_ATTEMPTS: usize = 3;

/// The lines for each case. It goes the way of a run, but passes over the attempts to be made.
pub fn forecast(
    cases: &[Case],
    options: &RunOptions,
    machine: &Machine,
    cluster: Option<&Cluster>,
) -> Result<Vec<Vec<String>>, Error> {
    let first = cases.iter().map(Case::manifest).find(|it| it.is_named).ok_or(Error::NoCases)?;
    let mut found = resume::look(cases, &first.reports, options.selection.site.as_deref())?;
    let hardware = cluster.map_or_else(|| options.hardware(machine), |it| it.hardware(None));
    let apps = Apps::prepare(cases, false).unwrap_or_default();
    let environment = Environment::new(hardware, apps, cluster.map(|it| it.site));
    let scratch = tempfile::tempdir()?;
    let (folder, (baselines, has_attempted)) =
        (RunFolder::visit(scratch.path()), Default::default());
    let context = Context { options, environment, folder, baselines, has_attempted };

    let awaited =
        std::collections::HashSet::<_>::from_iter(cases.iter().flat_map(Case::prerequisites));
    let (mut folders, mut trusted) = (HashMap::<_, PathBuf>::new(), Vec::<Inputs>::new());
    let mut lines = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        let planned = planned_record(case, &context.folder.case_dir(index, &case.name));
        let mut run = CaseRun::new(index, case, planned, options.repeat);
        run.after = case
            .prerequisites()
            .into_iter()
            .filter_map(|it| Some((it, folders.get(&it)?.clone())))
            .collect();
        let Earlier { stock, result } = found.results.remove(&index).unwrap_or_default();
        let is_changed =
            result.as_ref().is_some_and(|it| !run.can_keep(it, awaited.contains(&index), &context));
        lines.push(match result.filter(|_| !is_changed) {
            _ if case.skip.is_some() => Vec::new(),
            _ if run.after.len() < case.prerequisites().len() => {
                vec!["skip: what it runs after fails".to_owned()]
            }
            _ if found.jobs.contains_key(&index) => {
                vec!["pick up: its job, unless the case has changed".to_owned()]
            }
            Some(result) => {
                run.record.measured = result.record.measured;
                trusted.push(result.inputs);
                vec![format!(
                    "keep: its result from run {}",
                    run.record.measured.kept_from.as_deref().unwrap_or_default()
                )]
            }
            None => {
                run.offer(stock);
                let (kept, missing) = run.foresee(&context);
                trusted.extend(run.inputs_so_far().filter(|_| kept > 0));
                let unknown = match is_changed {
                    _ if !case.spec().compare.is_empty() => "[[compare]] always measures afresh",
                    true => {
                        "the case has changed, and its earlier result has no attempts to read again"
                    }
                    false => "not finished in an earlier run",
                };
                describe(kept, missing, unknown, &run)
            }
        });
        if run.record.verdict.status == Status::Passed {
            folders.insert(index, run.record.measured.dir.into());
        }
    }
    if !trusted.is_empty() {
        say(resume::watched(trusted.iter()));
    }
    Ok(lines)
}

fn describe(
    kept: usize,
    missing: Vec<(String, Option<String>)>,
    unknown: &str,
    run: &CaseRun,
) -> Vec<String> {
    let attempts = |count| format!("{count} attempt{}", if count == 1 { "" } else { "s" });
    let failure = run.record.verdict.reasons.iter().flat_map(|it| it.lines()).next();
    let failure = failure.map_or_else(String::new, |why| format!(", with which it fails: {why}"));
    let mut lines =
        Vec::from_iter((kept > 0).then(|| format!("keep: {}{failure}", attempts(kept))));
    for (why, names) in grouped(missing.into_iter().map(|(name, why)| (why, name))) {
        let which = match &names[..] {
            [only] if run.case.search.is_some() => format!("the search from {only}"),
            _ if names.len() > NAMED_ATTEMPTS || names[0].is_empty() => attempts(names.len()),
            _ => format!("{} ({})", attempts(names.len()), names.join("; ")),
        };
        lines.push(format!("run: {which}: {}", why.as_deref().unwrap_or(unknown)));
    }
    lines
}
