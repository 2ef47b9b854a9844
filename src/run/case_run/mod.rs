//! A case on its way through its attempts.

mod attempt;
mod folders;
mod planned;
mod replay;
mod search;
mod stored;
mod tally;
mod title;
mod turn;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

pub use self::attempt::Outcome;
pub use self::planned::planned_record;
use self::search::SearchState;
use super::{Context, setup};
use crate::judge::{self, AllSeries, Finished, Rounds, Series};
use crate::manifest::{Ports, Result};
use crate::plan::{Case, Recipe, SOME_DIR};
use crate::record::{CaseRecord, Evidence, Inputs, MetricRecord, Platform, Status, Verdict};
use crate::resume::{Shelf, Snapshot, WholeResult, needs_evidence};
use crate::store;
use crate::store::jobs::CaseReply;

pub struct CaseRun<'a, 'm> {
    pub index: usize,
    pub case: &'a Case<'m>,
    /// Its status is `passed` until something stops the case.
    pub record: CaseRecord,
    pub rounds: Rounds,
    /// The last folders of the cases that it runs after, by their places in the plan.
    pub after: HashMap<usize, PathBuf>,
    pub time: Duration,
    pub may_fail: usize,
    /// If it takes turns with other cases, the place of the first of them.
    pub group: Option<usize>,
    /// In a job, what its login node saw for each turn.
    pub given_platforms: Vec<Platform>,
    shelf: Shelf,
    /// How many stored attempts it has taken in, and the run that made the latest.
    kept: usize,
    kept_from: Option<String>,
    /// Not all that it shows is from stored attempts.
    has_made: bool,
    warmups_done: usize,
    /// Of the attempt that is due.
    suspensions: usize,
    /// One for each measured attempt, and one for whatever stopped the case.
    evidence: Vec<Evidence>,
    series: AllSeries<'m>,
    snapshot: Option<Snapshot>,
    search: Option<SearchState<'m>>,
}

impl<'a, 'm> CaseRun<'a, 'm> {
    pub fn new(
        index: usize,
        case: &'a Case<'m>,
        planned: CaseRecord,
        repeat: Option<NonZeroUsize>,
    ) -> Self {
        let size = case.round_size(repeat);
        Self {
            index,
            case,
            record: CaseRecord { verdict: Verdict::default(), ..planned },
            rounds: Rounds { size, further: case.remeasure },
            after: HashMap::new(),
            time: Duration::ZERO,
            may_fail: case.may_fail,
            group: None,
            given_platforms: Vec::new(),
            shelf: Shelf::default(),
            kept: 0,
            kept_from: None,
            has_made: false,
            warmups_done: 0,
            suspensions: 0,
            evidence: Vec::new(),
            series: IndexMap::new(),
            snapshot: None,
            search: case.search.map(SearchState::new),
        }
    }

    pub fn has_started(&self) -> bool {
        self.record.measured.command.is_some()
    }

    pub fn attempts_done(&self) -> usize {
        self.evidence.len()
    }

    pub(super) fn is_warming_up(&self) -> bool {
        self.warmups_done < self.case.warmup
    }

    /// Of the attempt that is due.
    fn turn(&self) -> usize {
        self.attempts_done() % self.case.turns()
    }

    fn tried(&self) -> Option<usize> {
        self.search.as_ref().map(|search| search.value)
    }

    /// Without `ports`, each has a placeholder.
    fn recipe(&self, turn: usize, dir: &Path, ports: Option<Arc<dyn Ports>>) -> Result<Recipe<'m>> {
        self.recipe_at(turn, self.tried(), dir, ports)
    }

    fn recipe_at(
        &self,
        turn: usize,
        tried: Option<usize>,
        dir: &Path,
        ports: Option<Arc<dyn Ports>>,
    ) -> Result<Recipe<'m>> {
        let folder = |target| self.folder_of(target).to_string_lossy().into_owned();
        self.case.recipe(turn, tried, dir, ports, &folder)
    }

    /// Its inputs as they are now. `None` if a template cannot be filled in.
    pub fn snapshot(&self, context: &Context) -> Option<Snapshot> {
        let Self { case, record, rounds, after, .. } = self;
        let recipes = (0..case.turns())
            .map(|turn| self.recipe_at(turn, None, Path::new(SOME_DIR), None).ok());
        let (recipes, after) = (recipes.collect::<Option<Vec<_>>>()?, after.values());
        Some(Snapshot::take(
            &context.environment,
            case,
            &record.planned,
            &recipes,
            rounds.size,
            after,
        ))
    }

    pub fn wants_attempt(&self, context: &Context) -> bool {
        let is_suspect = || {
            context.baselines_of(self.case, &self.record).ok().flatten().is_some_and(|baselines| {
                let metrics = judge::metrics(&self.series, self.case, Some(&baselines));
                // More rounds at the value that a search found would not change that value.
                let is_searched = |name: &String| self.series[name].metric.is_largest();
                metrics.iter().any(|(name, metric)| metric.is_suspect() && !is_searched(name))
            })
        };
        self.record.verdict.status == Status::Passed
            && self.rounds.go_on(self.attempts_done(), || self.may_remeasure() && is_suspect())
    }

    pub fn stop(&mut self, status: Status, reason: String) {
        (self.record.verdict.status, self.record.verdict.reasons) = (status, vec![reason]);
        self.evidence.push(Evidence::default());
        self.has_made = true;
    }

    pub fn stop_for(&mut self, failure: setup::Failure) {
        self.stop(Status::Failed, failure.reason);
        self.record.measured.dir = failure.dir.to_string_lossy().into_owned();
        (self.record.measured.command, self.record.measured.tail) =
            (Some(failure.command), failure.tail);
    }

    /// Whether nothing has changed since. Followers need its folder, which may have been pruned.
    pub fn can_keep(&self, result: &WholeResult, is_awaited: bool, context: &Context) -> bool {
        self.group.is_none()
            && (!is_awaited || Path::new(&result.record.measured.dir).is_dir())
            && self.snapshot(context).is_some_and(|now| now.matches(&result.inputs, result.time))
    }

    /// Ends the case with an earlier run's samples and output, to be judged afresh.
    pub fn keep(mut self, earlier: WholeResult, context: &Context) -> Finished<'a, 'm> {
        self.adopt(earlier.record, earlier.evidence);
        self.conclude(Some(earlier.inputs), context)
    }

    /// What the xrun that submitted this job needs to judge the case.
    pub fn into_reply(mut self, context: &Context) -> CaseReply {
        self.wrap_up(context);
        self.record.verdict.metrics = judge::metrics(&self.series, self.case, None);
        let outputs = self.snapshot.map_or_else(Vec::new, |it| it.into_inputs().outputs);
        CaseReply { record: self.record, evidence: self.evidence, outputs, time: self.time }
    }

    /// Takes a job's attempts for its own. `inputs` are those from before the job.
    pub fn take_over(&mut self, reply: CaseReply, inputs: Option<Inputs>) {
        self.snapshot = inputs.map(|inputs| inputs.without(reply.outputs).into());
        self.time = reply.time;
        self.record.verdict = self.adopt(reply.record, reply.evidence);
    }

    /// Takes what was measured and the samples, and gives back the rest of the verdict.
    fn adopt(&mut self, other: CaseRecord, evidence: Vec<Evidence>) -> Verdict {
        let CaseRecord { planned: _, measured, mut verdict } = other;
        (self.record.measured, self.evidence) = (measured, evidence);
        (self.series, self.search, self.kept) = Default::default();
        for (name, MetricRecord { point, samples, .. }) in verdict.metrics.drain(..) {
            let wanted = point.as_ref().map_or(&name, |point| &point.metric);
            let metric = self.case.spec().metrics.iter().find(|metric| metric.name == *wanted);
            let metric = metric.filter(|_| !samples.is_empty());
            self.series.extend(metric.map(|metric| (name, Series { metric, point, samples })));
        }
        verdict
    }

    /// To be called after the last attempt.
    fn wrap_up(&mut self, context: &Context) {
        self.settle_folder(context, folders::link_all);
        if self.kept > 0 && !self.has_made {
            self.record.measured.kept_from = self.kept_from.take();
        }
        self.gather_evidence();
    }

    pub fn finish(mut self, context: &Context) -> Finished<'a, 'm> {
        self.wrap_up(context);
        let inputs = self.inputs_so_far();
        self.conclude(inputs, context)
    }

    fn conclude(self, inputs: Option<Inputs>, context: &Context) -> Finished<'a, 'm> {
        let case = self.case;
        if needs_evidence(case) && self.record.verdict.status == Status::Passed {
            // Without it, --resume runs the case again.
            let _ = context.folder.store_evidence(self.index, &case.name, &self.evidence);
        }
        let turns = if case.spec().golden.is_some() { case.turns() } else { 0 };
        let dir = Path::new(&self.record.measured.dir);
        let golden = (0..turns).filter_map(|turn| {
            let rule = self.recipe(turn, dir, None).ok()?.checks.golden?;
            Some((rule.path.clone().unwrap_or_else(|| case.default_golden_path(turn)), rule))
        });
        let mut finished = Finished {
            index: self.index,
            case,
            golden: golden.collect(),
            record: self.record,
            evidence: self.evidence,
            inputs,
            is_strict: context.options.strict,
            is_stored: false,
        };
        reach_verdict(&mut finished, &self.series, context);
        finished
    }
}

/// The checks that need no other case.
fn reach_verdict(finished: &mut Finished, series: &AllSeries, context: &Context) {
    let (case, is_complete) = (finished.case, finished.record.verdict.status == Status::Passed);
    let baselines = context.baselines_of(case, &finished.record).unwrap_or_else(|error| {
        finished.fail(error.to_string());
        None
    });
    judge::samples(finished, series, baselines.as_deref(), is_complete);
    if !context.options.bless && finished.record.verdict.status != Status::Interrupted {
        judge::golden::judge(finished, store::read);
        finished.evidence.iter_mut().for_each(|evidence| evidence.golden = None);
    }
    if finished.is_strict && case.skip.is_some() {
        finished.fail("a skip is a failure (--strict)".to_owned());
    } else if let Some(need) = case.fallback.as_ref().filter(|_| finished.is_strict && is_complete)
    {
        finished.fail(format!("{need}, so a fallback profile ran (--strict)"));
    }
}
