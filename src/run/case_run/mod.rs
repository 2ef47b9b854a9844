//! A case on its way through its attempts.

mod attempt;
mod planned;
mod search;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

pub use self::attempt::Outcome;
use self::attempt::Void;
pub use self::planned::planned_record;
use self::search::SearchState;
use super::{Context, setup};
use crate::judge::{self, AllSeries, Finished, Rounds, Series};
use crate::manifest::{self, Ports, Result};
use crate::measure::Measurement;
use crate::plan::{Case, Job, SOME_DIR, Target};
use crate::record::{CaseRecord, Evidence, Inputs, MetricRecord, Status, Verdict};
use crate::resume::{Earlier, Snapshot, needs_evidence};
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

    fn is_warming_up(&self) -> bool {
        self.warmups_done < self.case.warmup
    }

    /// Without `ports`, each has a placeholder.
    fn job(&self, turn: usize, dir: &Path, ports: Option<Arc<dyn Ports>>) -> Result<Job<'m>> {
        let tried = self.search.as_ref().map(|search| search.value);
        self.case.job(turn, tried, dir, ports, &|Target { case, turn }| {
            let last = self.after.get(&case).cloned().unwrap_or_default();
            let folder = turn.map(|turn| last.with_file_name((turn + 1).to_string()));
            folder.unwrap_or(last).to_string_lossy().into_owned()
        })
    }

    /// Its inputs as they are now. `None` if a template cannot be filled in.
    pub fn snapshot(&self, context: &Context) -> Option<Snapshot> {
        let Self { case, record, rounds, after, .. } = self;
        let jobs = (0..case.turns()).map(|turn| self.job(turn, Path::new(SOME_DIR), None).ok());
        let (jobs, after) = (jobs.collect::<Option<Vec<_>>>()?, after.values());
        Some(Snapshot::take(&context.environment, case, &record.planned, &jobs, rounds.size, after))
    }

    pub fn take_in(&mut self, outcome: Outcome<'m>) {
        self.snapshot = self.snapshot.take().or(outcome.snapshot);
        match outcome.void {
            Some(Void::NotMade) => return,
            Some(Void::Suspended) => {
                self.suspensions += 1;
                return self.record.add_note("an attempt was suspended, and was made again".into());
            }
            None => self.suspensions = 0,
        }
        let Measurement { status, mut reasons, tail, samples, golden, captured, notes, power } =
            outcome.measurement;
        let turn = self.attempts_done() % self.case.turns();
        if let Some((name, value)) = self.case.repeat_value(turn) {
            let value = manifest::label(value);
            reasons.iter_mut().for_each(|reason| *reason = format!("{name}={value}: {reason}"));
        }
        notes.into_iter().for_each(|note| self.record.add_note(note));
        let CaseRecord { measured, verdict, .. } = &mut self.record;
        (verdict.status, verdict.reasons) = (status, reasons);
        (measured.command, measured.program) = (outcome.command, outcome.program);
        measured.prepare = outcome.prepare;
        (measured.tail, measured.power, measured.services) = (tail, power, outcome.services);
        measured.dir = outcome.dir.to_string_lossy().into_owned();
        self.time += outcome.time;
        if self.is_warming_up() && status == Status::Passed {
            self.warmups_done += 1;
            return;
        }
        self.evidence.push(Evidence { golden, captured });
        for sample in samples {
            let empty =
                || Series { metric: sample.metric, point: sample.point(), samples: Vec::new() };
            self.series.entry(sample.name()).or_insert_with(empty).samples.push(sample.value);
        }
        self.advance_search(outcome.is_too_large);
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
            && self.rounds.go_on(self.attempts_done(), is_suspect)
    }

    pub fn stop(&mut self, status: Status, reason: String) {
        (self.record.verdict.status, self.record.verdict.reasons) = (status, vec![reason]);
        self.evidence.push(Evidence::default());
    }

    pub fn stop_for(&mut self, failure: setup::Failure) {
        self.stop(Status::Failed, failure.reason);
        self.record.measured.dir = failure.dir.to_string_lossy().into_owned();
        (self.record.measured.command, self.record.measured.tail) =
            (Some(failure.command), failure.tail);
    }

    /// Ends the case with an earlier run's samples and output, to be judged afresh.
    pub fn keep(mut self, earlier: Earlier, context: &Context) -> Finished<'a, 'm> {
        self.adopt(earlier.record, earlier.evidence);
        self.conclude(Some(earlier.inputs), context)
    }

    /// What the xrun that submitted this job needs to judge the case.
    pub fn into_reply(mut self) -> CaseReply {
        self.gather_evidence();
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
        for (name, MetricRecord { point, samples, .. }) in verdict.metrics.drain(..) {
            let wanted = point.as_ref().map_or(&name, |point| &point.metric);
            let metric = self.case.spec().metrics.iter().find(|metric| metric.name == *wanted);
            let metric = metric.filter(|_| !samples.is_empty());
            self.series.extend(metric.map(|metric| (name, Series { metric, point, samples })));
        }
        verdict
    }

    pub fn finish(mut self, context: &Context) -> Finished<'a, 'm> {
        self.gather_evidence();
        let inputs = self.snapshot.take().map(Snapshot::into_inputs);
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
            let rule = self.job(turn, dir, None).ok()?.checks.golden?;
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
