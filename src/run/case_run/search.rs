//! A case with `[search]`. It makes a round of attempts at each value, and ends as the largest that passed.

use std::mem::take;
use std::path::Path;

use super::CaseRun;
use crate::judge::{self, AllSeries, Series};
use crate::measure::check_bounds;
use crate::plan::{Grid, SOME_DIR};
use crate::record::{CaseRecord, Evidence, SearchPoint, SearchRecord, Status, Trial};

pub(super) struct SearchState<'m> {
    grid: Grid,
    /// Of the attempts that are being made.
    pub value: usize,
    largest_passed: Option<Passed<'m>>,
    smallest_too_large: Option<usize>,
    /// Of the smaller values that passed, which must fit the golden file too.
    evidence: Vec<Evidence>,
}

struct Passed<'m> {
    value: usize,
    record: CaseRecord,
    series: AllSeries<'m>,
    evidence: Vec<Evidence>,
}

impl SearchState<'_> {
    pub fn new(grid: Grid) -> Self {
        let (largest_passed, smallest_too_large, evidence) = Default::default();
        Self { grid, value: grid.from, largest_passed, smallest_too_large, evidence }
    }
}

impl CaseRun<'_, '_> {
    /// After each attempt: moves on to the next value, if this one is decided.
    pub(super) fn advance_search(&mut self, is_too_large: bool) {
        let (Some(search), Some(spec)) = (&mut self.search, &self.case.spec().search) else {
            return;
        };
        // Once it is over, further attempts are those of a suspected regression.
        let is_over = self.record.measured.search.as_ref().is_some_and(|it| it.largest.is_some());
        let trial = match self.record.verdict.status {
            _ if is_over => return,
            Status::Passed if self.evidence.len() < self.rounds.size => return,
            Status::Passed => Trial::Passed,
            Status::Interrupted => Trial::Interrupted,
            _ if is_too_large => Trial::TooLarge,
            _ => Trial::Failed,
        };
        let (param, value) = (&spec.param, search.value);
        let empty = || SearchRecord { param: param.clone(), largest: None, points: Vec::new() };
        let mut account = self.record.measured.search.take().unwrap_or_else(empty);
        let metrics = judge::metrics(&self.series, self.case, None);
        let dir = self.record.measured.dir.clone();
        let made = self.record.counted().map(|(_, made)| made);
        account.points.push(SearchPoint { value, status: trial, dir, metrics, made });
        let reasons = &mut self.record.verdict.reasons;
        reasons.iter_mut().for_each(|reason| *reason = format!("{param}={value}: {reason}"));
        match trial {
            Trial::Passed => {
                let (series, evidence) = (take(&mut self.series), take(&mut self.evidence));
                let passed = Passed { value, record: self.record.clone(), series, evidence };
                let smaller = search.largest_passed.replace(passed);
                search.evidence.extend(smaller.into_iter().flat_map(|it| it.evidence));
            }
            Trial::TooLarge => search.smallest_too_large = Some(value),
            Trial::Failed | Trial::Interrupted => {
                return self.record.measured.search = Some(account);
            }
        }
        let passed = search.largest_passed.as_ref().map(|passed| passed.value);
        match search.grid.next(passed, search.smallest_too_large) {
            Some(next) => {
                search.value = next;
                self.start_afresh();
            }
            None => account.largest = self.end_search(param),
        }
        self.record.measured.search = Some(account);
    }

    /// To be called after the last attempt.
    pub(super) fn gather_evidence(&mut self) {
        if let Some(search) = self.search.take() {
            self.evidence.splice(..0, search.evidence);
        }
    }

    fn start_afresh(&mut self) {
        (self.series, self.evidence, self.warmups_done) = Default::default();
        let CaseRecord { measured, verdict, .. } = &mut self.record;
        (measured.tail, measured.notes, measured.power, measured.attempts, *verdict) =
            Default::default();
    }

    /// Gives the case the results of the largest value that passed, and returns that.
    fn end_search(&mut self, param: &str) -> Option<usize> {
        let search = self.search.as_mut()?;
        let Some(Passed { value, record, series, evidence }) = search.largest_passed.take() else {
            let reason = format!("no {param} passes: even {} is too large", search.value);
            self.record.verdict.status = Status::Failed;
            self.record.verdict.reasons.insert(0, reason);
            return None;
        };
        search.value = value;
        (self.record, self.series, self.evidence) = (record, series, evidence);
        self.warmups_done = if self.has_made { self.case.warmup } else { 0 };
        if search.smallest_too_large.is_none() {
            let note = format!("the limit was not found: {param}={value} passes; raise search.to");
            self.record.add_note(note);
        }
        // The attempts at this value have rendered it already.
        let rules = self.recipe(0, Path::new(SOME_DIR), None).map(|recipe| recipe.checks.metrics);
        for rule in rules.iter().flatten().filter(|rule| rule.spec.is_largest()) {
            let series = Series { metric: rule.spec, point: None, samples: vec![value as f64] };
            self.series.shift_insert(0, rule.spec.name.clone(), series);
            if let Err(problem) = check_bounds(rule, value as f64) {
                self.record.fail(format!("{}: {problem}", rule.spec.name));
            }
        }
        Some(value)
    }
}
