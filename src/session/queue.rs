//! The order of attempts: the cases as planned, each with its attempts one after another.

use std::collections::VecDeque;

use super::case_run::{CaseRun, Finished, Outcome, Task};
use super::progress::Progress;
use super::run::Context;
use crate::check::Status;
use crate::execute::{Source, signals};
use crate::plan::{Case, Demand};

pub struct Queue<'a, 'm> {
    context: &'a Context<'a>,
    waiting: VecDeque<CaseRun<'a, 'm>>,
    finished: Vec<Finished<'a, 'm>>,
    has_failure: bool,
    progress: Progress,
}

impl<'a, 'm> Queue<'a, 'm> {
    pub fn new(context: &'a Context<'a>, cases: &'a [Case<'m>]) -> Self {
        let options = context.options;
        Self {
            context,
            waiting: cases
                .iter()
                .enumerate()
                .map(|(index, case)| CaseRun::new(index, case, options.repeat))
                .collect(),
            finished: Vec::with_capacity(cases.len()),
            has_failure: false,
            progress: Progress::new(cases.len(), options.verbose),
        }
    }

    /// The results, in the order of the plan.
    pub fn into_finished(mut self) -> Vec<Finished<'a, 'm>> {
        self.progress.clear();
        self.finished.sort_by_key(|finished| finished.index);
        self.finished
    }

    /// Why a case gets no further attempt although it has not failed.
    fn obstacle(&self, run: &CaseRun) -> Option<(Status, String)> {
        if let Some(need) = &run.case.skip {
            Some((Status::Skipped, need.clone()))
        } else if signals::interrupted() {
            Some((Status::Interrupted, "interrupted before it could finish".to_owned()))
        } else if self.has_failure && self.context.options.fail_fast && !run.has_started() {
            Some((Status::Skipped, "another case failed (--fail-fast)".to_owned()))
        } else {
            None
        }
    }

    fn finish(&mut self, run: CaseRun<'a, 'm>) {
        let time = run.time;
        let mut finished = run.finish(self.context);
        // If this fails it is tried again, and reported, when the run ends.
        let _ = finished.store(self.context);
        self.has_failure |= finished.record.status.is_failure();
        self.progress.ended(&finished.record, time);
        self.finished.push(finished);
    }
}

impl<'a, 'm> Source for Queue<'a, 'm> {
    type Task = Task<'a, 'm>;
    type Outcome = Outcome<'m>;

    fn peek(&mut self) -> Option<Demand> {
        while let Some((status, reason)) = self.obstacle(self.waiting.front()?) {
            let mut run = self.waiting.pop_front()?;
            run.stop(status, reason);
            self.finish(run);
        }
        self.waiting.front().map(|run| run.case.demand)
    }

    fn pop(&mut self) -> Option<Self::Task> {
        let run = self.waiting.pop_front()?;
        self.progress.started(&run.case.name);
        Some(run.next_task())
    }

    fn ended(&mut self, task: Self::Task, outcome: Self::Outcome) {
        let run = task.end(outcome);
        if run.wants_attempt() { self.waiting.push_front(run) } else { self.finish(run) }
    }
}
