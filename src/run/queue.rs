//! The order of attempts: the cases as planned, with those of one table row taking turns.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::Duration;

use super::case_run::{CaseRun, Outcome};
use super::progress::Progress;
use super::{Context, setup};
use crate::execute::{Source, signals};
use crate::judge::Finished;
use crate::plan::Demand;
use crate::record::Status;
use crate::resume::Earlier;

/// The first case of its row, its attempts so far, and the case itself.
type Priority = (usize, usize, usize);

pub struct Queue<'a, 'm> {
    context: &'a Context<'a>,
    ready: BTreeMap<Priority, Box<CaseRun<'a, 'm>>>,
    /// Cases that run after others, with how many of those have yet to end.
    held: HashMap<usize, (usize, CaseRun<'a, 'm>)>,
    followers: HashMap<usize, Vec<usize>>,
    /// For each case, the first that shares its row.
    rows: Vec<usize>,
    setup_failures: HashMap<usize, setup::Failure>,
    earlier: HashMap<usize, Earlier>,
    finished: Vec<Finished<'a, 'm>>,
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
            held: HashMap::new(),
            followers: HashMap::new(),
            rows: rows.collect(),
            setup_failures,
            earlier,
            finished: Vec::with_capacity(runs.len()),
            has_failure: false,
            progress: Progress::new(runs.len(), context.options.verbose),
        };
        let mut free = Vec::new();
        for run in runs {
            let prerequisites = run.case.prerequisites();
            for &earlier in &prerequisites {
                queue.followers.entry(earlier).or_default().push(run.index);
            }
            match prerequisites.len() {
                0 => free.push(run),
                count => drop(queue.held.insert(run.index, (count, run))),
            }
        }
        free.into_iter().for_each(|run| queue.admit(run));
        queue
    }

    /// The results, in the order of the plan.
    pub fn into_finished(mut self) -> Vec<Finished<'a, 'm>> {
        self.progress.clear();
        self.finished.sort_by_key(|finished| finished.index);
        self.finished
    }

    /// Takes in a case that has no other left to wait for.
    fn admit(&mut self, mut run: CaseRun<'a, 'm>) {
        if let Some(failure) = self.setup_failures.remove(&run.index) {
            run.stop_for(failure);
            return self.finish(run);
        }
        let still_holds = |earlier: &Earlier| {
            // Those that follow need its folder, which may have been pruned.
            (!self.followers.contains_key(&run.index)
                || Path::new(&earlier.record.measured.dir).is_dir())
                && run.snapshot(self.context).is_some_and(|now| now.matches(&earlier.inputs))
        };
        match self.earlier.remove(&run.index).filter(still_holds) {
            Some(earlier) => self.record(run.keep(earlier, self.context), Duration::ZERO),
            None => self.enqueue(Box::new(run)),
        }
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
        keys.iter().filter_map(|key| Some(*self.ready.remove(key)?)).collect()
    }

    pub fn is_failing_fast(&self) -> bool {
        self.has_failure && self.context.options.fail_fast
    }

    pub fn enqueue(&mut self, run: Box<CaseRun<'a, 'm>>) {
        self.ready.insert((self.rows[run.index], run.attempts_done(), run.index), run);
    }

    /// Why a case gets no further attempt although it has not failed.
    fn obstacle(&self, run: &CaseRun) -> Option<(Status, String)> {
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
        let time = run.time;
        self.record(run.finish(self.context), time);
    }

    fn record(&mut self, mut finished: Finished<'a, 'm>, time: Duration) {
        // If this fails it is tried again, and reported, when the run ends.
        let _ = self.context.store_early(&mut finished);
        let (index, record) = (finished.index, &finished.record);
        let status = record.verdict.status;
        self.has_failure |= status.is_failure();
        self.progress.ended(record, time);
        for follower in self.followers.remove(&index).unwrap_or_default() {
            let Some((left, mut run)) = self.held.remove(&follower) else { continue };
            run.after.insert(index, record.measured.dir.clone().into());
            if !status.is_sound() {
                let fate = if status == Status::Interrupted { status } else { Status::Skipped };
                run.stop(fate, format!("runs after {} ({status})", record.planned.name));
                self.finish(run);
            } else if left == 1 {
                self.admit(run);
            } else {
                self.held.insert(follower, (left - 1, run));
            }
        }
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

impl<'a, 'm> Source for Queue<'a, 'm> {
    type Task = Box<CaseRun<'a, 'm>>;
    type Outcome = Outcome<'m>;

    fn peek(&mut self) -> Option<Demand> {
        while let Some((status, reason)) = self.obstacle(self.ready.first_key_value()?.1) {
            let (_, mut run) = self.ready.pop_first()?;
            run.stop(status, reason);
            self.finish(*run);
        }
        let case = self.ready.first_key_value()?.1.case;
        // A case that wants more cores than there are runs alone.
        let cores = if case.shares_files { usize::MAX } else { case.demand.cores };
        Some(Demand { cores, ..case.demand })
    }

    fn pop(&mut self) -> Option<Self::Task> {
        let (_, run) = self.ready.pop_first()?;
        self.progress.started(&run.case.name);
        Some(run)
    }

    fn say(&mut self, message: &str) {
        self.progress.say(message);
    }

    fn ended(&mut self, mut run: Self::Task, outcome: Self::Outcome) {
        run.take_in(outcome);
        if run.wants_attempt(self.context) { self.enqueue(run) } else { self.finish(*run) }
    }
}
