//! One step of a bisection: two commits measured in turns, and what that says.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use regex::Regex;

use super::search::{Compare, Finding};
use crate::commands::against::check_cases;
use crate::error::Error;
use crate::execute::{Machine, signals};
use crate::manifest::{Manifest, Spec};
use crate::options::RunOptions;
use crate::output::{say, warn};
use crate::record::{CaseRecord, Gap, Paired, Status};
use crate::resume::Resumable;
use crate::revision::{Checkout, Repository};
use crate::run::{self, OldSide, Side, manifests_in};
use crate::{judge, plan};

pub struct Bench {
    options: RunOptions,
    repository: Repository,
    reports: PathBuf,
    /// Holds the logs of the step that is being made.
    logs: PathBuf,
    /// By case and metric, the ratios of what regressed between the two ends. Empty until then.
    watched: IndexMap<(String, String), Option<f64>>,
}

impl Bench {
    pub fn new(options: RunOptions, repository: Repository, reports: &Path, logs: &Path) -> Self {
        let (reports, logs) = (reports.to_owned(), logs.to_owned());
        Self { options, repository, reports, logs, watched: IndexMap::new() }
    }

    fn measure(&mut self, old: &str, new: &str) -> Result<Vec<CaseRecord>, Error> {
        let (old, new) = (self.repository.resolve(old)?, self.repository.resolve(new)?);
        say(format_args!("bisect: measuring {new} against {}", old.short()));
        self.options.against = Some(old.short().to_owned());
        let check_out = |commit| self.repository.checkout(commit, &self.reports);
        self.run_in_turns(&check_out(&old)?, &check_out(&new)?)
    }

    /// Today's manifests in both checkouts. No run is stored.
    fn run_in_turns(&self, old: &Checkout, new: &Checkout) -> Result<Vec<CaseRecord>, Error> {
        let (options, selection) = (&self.options, &self.options.selection);
        let (mut machine, logs) = (Machine::for_running(), tempfile::tempdir_in(&self.logs)?);
        let (mut manifests, mut old_manifests) =
            (manifests_in(selection, new)?, manifests_in(selection, old)?);
        manifests.iter_mut().flat_map(Manifest::specs_mut).for_each(Spec::drop_performance_bounds);
        let cases = plan::plan(&manifests, selection, &mut machine)?;
        cases.first().ok_or(Error::NoCases)?;
        check_cases(options, &cases)?;
        let new = Side::new(options, cases, new, &logs.path().join("new"), &machine)?;
        let (context, cases) = (&new.context, &new.cases);
        let old =
            OldSide::new(options, &mut old_manifests, old, (cases, logs.path()), &mut machine);
        let runs = (0..cases.len()).map(|index| new.run(index)).collect();
        let mut finished =
            run::locally(context, cases, runs, Resumable::default(), Some(&old), &machine)?;
        judge::agreement(&mut finished);
        Ok(finished.into_iter().map(|finished| finished.record).collect())
    }

    /// From now on, only these cases run and only these metrics count.
    fn watch_regressions(&mut self, cases: &[CaseRecord]) {
        let regressed = comparisons(cases).filter(|(_, it)| it.status == Status::Regressed);
        self.watched = regressed.map(|(key, paired)| (key, paired.ratio)).collect();
        let names = Vec::from_iter(self.watched.keys().map(|(case, _)| regex::escape(case)));
        // If there are too many for one pattern, all cases go on running.
        if let Ok(filter) = Regex::new(&format!("^(?:{})$", names.join("|"))) {
            self.options.selection.filter = Some(filter);
        }
    }

    /// The finding, and the grounds for it in words.
    fn read(&self, cases: &[CaseRecord]) -> (Finding, String) {
        let counts = |key: &_| self.watched.is_empty() || self.watched.contains_key(key);
        let found = Vec::from_iter(comparisons(cases).filter(|(key, _)| counts(key)));
        let with = |status| found.iter().filter(move |(_, paired)| paired.status == status);
        let listed = |status| {
            let one = |((case, metric), paired): &((String, String), &Paired)| {
                let ratio = paired.ratio.map_or_else(String::new, |it| format!("ratio {it:.3}, "));
                format!("{case} {metric} ({ratio}{} pairs)", paired.pairs)
            };
            Vec::from_iter(with(status).take(3).map(one)).join(", ")
        };
        if with(Status::Regressed).next().is_some() {
            (Finding::Slower, format!("slower: {}", listed(Status::Regressed)))
        } else if found.len() < self.watched.len().max(1) {
            let why = unmeasured(cases).next().unwrap_or_else(|| "a metric is missing".to_owned());
            (Finding::Unmeasured, format!("skipped: {why}"))
        } else if with(Status::Inconclusive).next().is_some() {
            // Is it nearer to the bad end than to the good one?
            let seems_slower = with(Status::Inconclusive).any(|(key, paired)| {
                let at_end = self.watched.get(key).copied().flatten();
                paired.ratio.zip(at_end).is_some_and(|(ratio, at_end)| ratio < at_end.sqrt())
            });
            let grounds = format!("inconclusive: {}", listed(Status::Inconclusive));
            (Finding::Inconclusive { seems_slower }, grounds)
        } else {
            (Finding::NotSlower, format!("not slower: {}", listed(Status::Passed)))
        }
    }
}

impl Compare for Bench {
    fn compare(&mut self, old: &str, new: &str) -> Result<Finding, Error> {
        let measured = self.measure(old, new);
        if signals::interrupted() {
            return Err(Error::Interrupted);
        }
        let is_first = self.watched.is_empty();
        let (finding, grounds) = match &measured {
            Ok(cases) => self.read(cases),
            Err(error @ (Error::Build(_) | Error::Manifest(_) | Error::Revision(_)))
                if !is_first =>
            {
                (Finding::Unmeasured, format!("skipped: {error}"))
            }
            Err(_) => return measured.map(|_| Finding::Unmeasured),
        };
        say(format_args!("bisect: {}", grounds.lines().next().unwrap_or_default()));
        match measured {
            Ok(cases) if is_first && finding == Finding::Slower => self.watch_regressions(&cases),
            // The slow-down may be in one of these.
            Ok(cases) if is_first && finding != Finding::Unmeasured => {
                unmeasured(&cases).for_each(|why| warn(format_args!("left out: {why}")));
            }
            _ => {}
        }
        Ok(finding)
    }
}

/// By case and metric. A case that failed its checks may not have done the work, so it has none.
fn comparisons(cases: &[CaseRecord]) -> impl Iterator<Item = ((String, String), &Paired)> {
    cases.iter().filter(|case| case.verdict.status.is_sound()).flat_map(|case| {
        case.verdict.metrics.iter().filter_map(|(name, metric)| {
            Some(((case.planned.name.clone(), name.clone()), &metric.against.as_ref()?.paired))
        })
    })
}

/// A line for each case that did not run well on both sides.
fn unmeasured(cases: &[CaseRecord]) -> impl Iterator<Item = String> {
    cases.iter().filter_map(|case| {
        let why = match case.verdict.gaps.contains(&Gap::NotCompared) {
            _ if !case.verdict.status.is_sound() => case.verdict.reasons.first()?,
            true => case.measured.notes.last()?,
            false => return None,
        };
        // A step's logs are gone when it ends.
        let why = why.lines().next()?.split("; logs: ").next()?;
        Some(format!("{}: {why}", case.planned.name))
    })
}
