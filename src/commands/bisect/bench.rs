//! One step of a bisection: two commits measured in turns, and what that says.

use std::path::PathBuf;

use indexmap::IndexMap;
use regex::Regex;

use super::search::{Compare, Finding};
use crate::commands::against::between;
use crate::error::Error;
use crate::execute::signals;
use crate::options::RunOptions;
use crate::output::say;
use crate::record::{CaseRecord, Paired, Status};
use crate::revision::Repository;

pub struct Bench {
    options: RunOptions,
    repository: Repository,
    reports: PathBuf,
    /// By case and metric, the ratios of what regressed between the two ends. Empty until then.
    watched: IndexMap<(String, String), Option<f64>>,
}

impl Bench {
    pub fn new(options: RunOptions, repository: Repository, reports: PathBuf) -> Self {
        Self { options, repository, reports, watched: IndexMap::new() }
    }

    fn measure(&mut self, old: &str, new: &str) -> Result<Vec<CaseRecord>, Error> {
        let (old, new) = (self.repository.resolve(old)?, self.repository.resolve(new)?);
        say(format_args!("bisect: measuring {new} against {}", old.short()));
        self.options.against = Some(old.short().to_owned());
        let check_out = |commit| self.repository.checkout(commit, &self.reports);
        between(&self.options, &check_out(&old)?, &check_out(&new)?)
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
            (Finding::Unmeasured, format!("skipped: {}", why_unmeasured(cases)))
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
            Err(error @ (Error::Build(_) | Error::Manifest(_))) if !is_first => {
                (Finding::Unmeasured, format!("skipped: {error}"))
            }
            Err(_) => return measured.map(|_| Finding::Unmeasured),
        };
        say(format_args!("bisect: {}", grounds.lines().next().unwrap_or_default()));
        if is_first && finding == Finding::Slower {
            self.watch_regressions(&measured?);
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

fn why_unmeasured(cases: &[CaseRecord]) -> String {
    let why = |case: &CaseRecord| {
        let why = case.verdict.reasons.first().or(case.measured.notes.first())?;
        Some(format!("{}: {why}", case.planned.name))
    };
    cases.iter().find_map(why).unwrap_or_else(|| "a metric is missing".to_owned())
}
