//! The order of attempts: the cases as planned, with those of one table row taking turns.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::case_run::{CaseRun, Outcome};
use super::progress::Progress;
use super::waiting::{Released, Waiting};
use super::{Context, setup};
use crate::execute::{TaskQueue, signals};
use crate::judge::Finished;
use crate::parallel;
use crate::plan::Demand;
use crate::record::Status;
use crate::resume::Earlier;

/// The first case of its row, its attempts so far, and the case itself.
type Priority = (usize, usize, usize);

pub struct Queue<'a, 'm> {
    context: &'a Context<'a>,
    ready: BTreeMap<Priority, Box<CaseRun<'a, 'm>>>,
    waiting: Waiting<'a, 'm>,
    /// For each case, the first that shares its row.
    rows: Vec<usize>,
    setup_failures: HashMap<usize, setup::Failure>,
    earlier: HashMap<usize, Earlier>,
    finished: Vec<Finished<'a, 'm>>,
    /// No attempt has been started yet.
    is_opening: bool,
    has_failure: bool,
    progress: Progress,
}

impl<'a, 'm> Queue<'a, 'm> {
    pub fn new(
        context: &'a Context<'a>,
        runs: Vec<CaseRun<'a, 'm>>,
        setup_failures: HashMap<usize, setup::Failure>,
        earlier: HashMap<usize, Earlier>,
    ) -> Self {
        let mut firsts = HashMap::new();
        let rows = runs
            .iter()
            .map(|run| row(run).map_or(run.index, |row| *firsts.entry(row).or_insert(run.index)));
        let mut queue = Self {
            context,
            ready: BTreeMap::new(),
            waiting: Waiting::default(),
            rows: rows.collect(),
            setup_failures,
            earlier,
            finished: Vec::with_capacity(runs.len()),
            is_opening: true,
            has_failure: false,
            progress: Progress::new(runs.len(), context.options.verbose),
        };
        runs.into_iter().for_each(|run| queue.waiting.add(Box::new(run)));
        queue.release();
        // For the cases that `--resume` keeps, storing is most of the work.
        if !queue.finished.is_empty() {
            parallel::map(&mut queue.finished, |finished| drop(context.store_early(finished)));
        }
        Self { is_opening: false, ..queue }
    }

    /// The results, in the order of the plan.
    pub fn into_finished(mut self) -> Vec<Finished<'a, 'm>> {
        self.progress.clear();
        self.finished.sort_unstable_by_key(|finished| finished.index);
        self.finished
    }

    /// A loop, as a case that ends here may release others along a chain of any length.
    fn release(&mut self) {
        while let Some(released) = self.waiting.next_released() {
            match released {
                Released::Ready(run) => self.admit(run),
                Released::Stopped(run) => self.conclude(*run),
            }
        }
    }

    /// Takes in a case that has no other left to wait for.
    fn admit(&mut self, mut run: Box<CaseRun<'a, 'm>>) {
        if let Some(failure) = self.setup_failures.remove(&run.index) {
            run.stop_for(failure);
            return self.conclude(*run);
        }
        let Some(Earlier { stock, result }) = self.earlier.remove(&run.index) else {
            return self.enqueue(run);
        };
        self.waiting.lend_folders(&mut run);
        let is_awaited = self.waiting.is_awaited(run.index);
        if let Some(result) = result.filter(|it| run.can_keep(it, is_awaited, self.context)) {
            return self.record(run.keep(*result, self.context), Duration::ZERO);
        }
        run.offer(stock);
        self.advance(run);
    }

    /// Takes in the stored attempts that are due, and then queues the case or ends it.
    pub fn proceed(&mut self, run: Box<CaseRun<'a, 'm>>) {
        self.advance(run);
        self.release();
    }

    fn advance(&mut self, mut run: Box<CaseRun<'a, 'm>>) {
        if let Some(why) = run.catch_up(self.context) {
            self.progress.runs_again(run.index, &run.case.name, why);
        }
        if run.wants_attempt(self.context) { self.enqueue(run) } else { self.conclude(*run) }
    }

    /// The results so far, in the order in which they came.
    pub(super) fn finished(&self) -> &[Finished<'a, 'm>] {
        &self.finished
    }

    pub(super) fn progress(&self) -> &Progress {
        &self.progress
    }

    /// The place of the case that is next.
    pub(super) fn head(&self) -> Option<usize> {
        Some(self.ready.first_key_value()?.1.index)
    }

    pub fn ready_count(&self) -> usize {
        self.ready.len()
    }

    /// Takes out the first cases that can start and are wanted, to be run elsewhere.
    pub fn take(
        &mut self,
        most: usize,
        mut is_wanted: impl FnMut(&CaseRun) -> bool,
    ) -> Vec<CaseRun<'a, 'm>> {
        let wanted = self.ready.iter().filter(|(_, run)| run.case.skip.is_none() && is_wanted(run));
        let keys = Vec::from_iter(wanted.map(|(key, _)| *key).take(most));
        let mut runs = Vec::from_iter(keys.iter().filter_map(|key| Some(*self.ready.remove(key)?)));
        runs.iter_mut().for_each(|run| self.waiting.lend_folders(run));
        runs
    }

    pub fn is_failing_fast(&self) -> bool {
        self.has_failure && self.context.options.fail_fast
    }

    pub fn enqueue(&mut self, mut run: Box<CaseRun<'a, 'm>>) {
        run.after = HashMap::new();
        self.ready.insert((self.rows[run.index], run.attempts_done(), run.index), run);
    }

    /// Why a case gets no further attempt although it has not failed.
    pub(super) fn obstacle(&self, run: &CaseRun) -> Option<(Status, String)> {
        if let Some(need) = &run.case.skip {
            Some((Status::Skipped, need.clone()))
        } else if signals::interrupted() {
            Some((Status::Interrupted, "interrupted before it could finish".to_owned()))
        } else if self.is_failing_fast() && !run.has_started() {
            Some((Status::Skipped, "another case failed (--fail-fast)".to_owned()))
        } else {
            None
        }
    }

    pub fn finish(&mut self, run: CaseRun<'a, 'm>) {
        self.finish_with(run, |_| {});
    }

    /// `judge` adds to the verdict before that is stored.
    pub(super) fn finish_with(&mut self, run: CaseRun<'a, 'm>, judge: impl FnOnce(&mut Finished)) {
        self.conclude_with(run, judge);
        self.release();
    }

    fn conclude(&mut self, run: CaseRun<'a, 'm>) {
        self.conclude_with(run, |_| {});
    }

    fn conclude_with(&mut self, mut run: CaseRun<'a, 'm>, judge: impl FnOnce(&mut Finished)) {
        self.waiting.lend_folders(&mut run);
        let (time, mut finished) = (run.time, run.finish(self.context));
        judge(&mut finished);
        self.record(finished, time);
    }

    fn record(&mut self, mut finished: Finished<'a, 'm>, time: Duration) {
        // If this fails it is tried again, and reported, when the run ends.
        if !self.is_opening {
            let _ = self.context.store_early(&mut finished);
        }
        self.has_failure |= finished.record.verdict.status.is_failure();
        self.progress.ended(&finished.record, time);
        self.waiting.ended(finished.index, &finished.record);
        self.finished.push(finished);
    }
}

/// The table's title and the params that set the row apart, if the case has a row to share.
fn row(run: &CaseRun) -> Option<(String, BTreeMap<String, String>)> {
    let (table, params) = (run.record.planned.table.as_ref()?, &run.record.planned.params);
    let columns = table.columns.as_ref()?;
    let swept =
        run.case.params().filter(|(axis, _)| axis.values().len() > 1 && axis.name != columns);
    let names = table.rows.iter().map(String::as_str).chain(swept.map(|(axis, _)| axis.name));
    let values = names.filter_map(|name| Some((name.to_owned(), params.get(name)?.to_string())));
    Some((table.title.clone(), values.collect()))
}

impl<'a, 'm> TaskQueue for Queue<'a, 'm> {
    type Task = Box<CaseRun<'a, 'm>>;
    type Outcome = Outcome<'m>;

    fn peek(&mut self) -> Option<Demand> {
        while let Some((status, reason)) = self.obstacle(self.ready.first_key_value()?.1) {
            let (_, mut run) = self.ready.pop_first()?;
            run.stop(status, reason);
            self.finish(*run);
        }
        Some(self.ready.first_key_value()?.1.demand())
    }

    fn pop(&mut self) -> Option<Self::Task> {
        let (_, mut run) = self.ready.pop_first()?;
        self.waiting.lend_folders(&mut run);
        self.progress.started(|| run.title());
        Some(run)
    }

    fn say(&mut self, message: &str) {
        self.progress.say(message);
    }

    fn ended(&mut self, mut run: Self::Task, outcome: Self::Outcome) {
        if outcome.was_suspended() {
            self.say(&format!("{} was suspended, so its attempt is made again", run.case.name));
        }
        run.take_in(outcome);
        self.proceed(run);
    }
}
