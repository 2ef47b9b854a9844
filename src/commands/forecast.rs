//! `xrun list --resume`: what would be kept, what would run, and why.

use std::collections::{HashMap, HashSet};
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
use crate::run::{CaseRun, Context, Gathering, planned_record};
use crate::store::RunFolder;

const NAMED_ATTEMPTS: usize = 3;
const UNFINISHED: &str = "not finished in an earlier run";
const NO_ATTEMPTS: &str =
    "the case has changed, and its earlier result has no attempts to read again";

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

    let awaited = HashSet::<_>::from_iter(cases.iter().flat_map(Case::prerequisites));
    let may_take_turns = if cluster.is_none() { cases } else { &[] };
    let mut gathering = Gathering::plan(may_take_turns, None, options.repeat)?;
    let mut forecast = Forecast { lines: vec![Vec::new(); cases.len()], ..Forecast::default() };
    for (index, case) in cases.iter().enumerate() {
        let planned = planned_record(case, &context.folder.case_dir(index, &case.name));
        let mut run = CaseRun::new(index, case, planned, options.repeat);
        let folder = |earlier| Some((earlier, forecast.folders.get(&earlier)?.clone()));
        run.after = case.prerequisites().into_iter().filter_map(folder).collect();
        run.group = gathering.group_of(index);
        let Earlier { stock, result } = found.results.remove(&index).unwrap_or_default();
        run.offer(stock);
        let mut in_turns = None;
        match result {
            _ if case.skip.is_some() => {}
            _ if run.after.len() < case.prerequisites().len() => {
                forecast.lines[index].push("skip: what it runs after fails".to_owned());
            }
            _ if found.jobs.contains_key(&index) => {
                forecast.add(run, vec!["pick up: its job, unless the case has changed".to_owned()]);
            }
            _ if run.group.is_some() => in_turns = Some(run),
            Some(result) if run.can_keep(&result, awaited.contains(&index), &context) => {
                run.record.measured = result.record.measured;
                forecast.trusted.push(result.inputs);
                let from = run.record.measured.kept_from.clone().unwrap_or_default();
                forecast.add(run, vec![format!("keep: its result from run {from}")]);
            }
            result => {
                let unknown = if result.is_some() { NO_ATTEMPTS } else { UNFINISHED };
                let lines = forecast.attempts(&mut run, unknown, &context);
                forecast.add(run, lines);
            }
        }
        if let Some((_, mut group)) = gathering.arrive(&context, index, in_turns, None) {
            let why = group.catch_up().unwrap_or_else(|| UNFINISHED.to_owned());
            for (mut run, is_due) in group.into_runs() {
                let mut lines = forecast.attempts(&mut run, UNFINISHED, &context);
                if is_due {
                    lines.push(format!("run: in turns, until [[compare]] has a verdict: {why}"));
                    // A new folder, which outdates its followers.
                    run.record.measured.dir = context.folder.path().display().to_string();
                }
                forecast.add(run, lines);
            }
        }
    }
    if !forecast.trusted.is_empty() {
        say(resume::watched(forecast.trusted.iter()));
    }
    Ok(forecast.lines)
}

#[derive(Default)]
struct Forecast {
    lines: Vec<Vec<String>>,
    /// The last folders of the cases that are not known to fail.
    folders: HashMap<usize, PathBuf>,
    /// Of the cases of which something is kept.
    trusted: Vec<Inputs>,
}

impl Forecast {
    fn add(&mut self, run: CaseRun, lines: Vec<String>) {
        self.lines[run.index] = lines;
        if run.record.verdict.status == Status::Passed {
            self.folders.insert(run.index, run.record.measured.dir.into());
        }
    }

    /// `unknown` is the reason for an attempt of which nothing is stored.
    fn attempts(&mut self, run: &mut CaseRun, unknown: &str, context: &Context) -> Vec<String> {
        let (kept, missing) = run.foresee(context);
        self.trusted.extend(run.inputs_so_far().filter(|_| kept > 0));
        describe(kept, missing, unknown, run)
    }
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
