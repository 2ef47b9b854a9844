//! Cases that take turns with others: with their old selves, or by `[[compare]]`.
//!
//! They leave the queue when they are ready, gather into their group, and return when it has ended.

mod gates;
mod gathering;
mod group;
mod shared;
mod side;

use std::collections::BTreeMap;

pub use self::gates::plan as plan_gates;
pub use self::gathering::Gathering;
pub(super) use self::side::Twins;
pub use self::side::{OldSide, Side, manifests_in};

use self::group::Group;
use super::case_run::{CaseRun, Outcome};
use super::{Context, Queue};
use crate::execute::{Lease, TaskQueue};
use crate::judge::Finished;
use crate::plan::Demand;

pub(super) struct Turns<'a, 'm> {
    context: &'a Context<'a>,
    queue: Queue<'a, 'm>,
    twins: Option<Twins<'a, 'm>>,
    gathering: Gathering<'a, 'm>,
    /// By their first cases.
    ready: BTreeMap<usize, Group<'a, 'm>>,
    /// How many of the queue's results have been looked at.
    seen: usize,
}

pub(super) enum Task<'a, 'm> {
    Alone(Box<CaseRun<'a, 'm>>),
    Group(usize, Group<'a, 'm>),
}

impl<'m> Task<'_, 'm> {
    pub fn attempt(&self, context: &Context, lease: &Lease) -> Vec<Outcome<'m>> {
        match self {
            Self::Alone(run) => vec![run.attempt(context, lease)],
            Self::Group(_, group) => group.attempt(lease),
        }
    }
}

impl<'a, 'm> Turns<'a, 'm> {
    pub fn new(
        context: &'a Context<'a>,
        queue: Queue<'a, 'm>,
        gathering: Gathering<'a, 'm>,
        twins: Option<Twins<'a, 'm>>,
    ) -> Self {
        Self { context, queue, twins, gathering, ready: BTreeMap::new(), seen: 0 }
    }

    pub fn into_finished(self) -> Vec<Finished<'a, 'm>> {
        self.queue.into_finished()
    }

    fn arrive(&mut self, index: usize, run: Option<CaseRun<'a, 'm>>) {
        let arrived = self.gathering.arrive(self.context, index, run, self.twins.as_mut());
        let Some((first, mut group)) = arrived else { return };
        if let Some(why) = group.catch_up() {
            self.queue.say(&format!("the cases of a [[compare]] run again: {why}"));
        }
        self.ready.insert(first, group);
    }

    fn finish(&mut self, group: Group<'a, 'm>) {
        for old in group.finish(&mut self.queue) {
            self.twins.iter_mut().for_each(|twins| twins.ended(&old));
        }
    }
}

impl<'a, 'm> TaskQueue for Turns<'a, 'm> {
    type Task = Task<'a, 'm>;
    type Outcome = Vec<Outcome<'m>>;

    fn peek(&mut self) -> Option<Demand> {
        loop {
            if let Some(mut first) = self.ready.first_entry() {
                if let Some(demand) = first.get_mut().line_up(&self.queue) {
                    return Some(demand);
                }
                let group = first.remove();
                self.finish(group);
                continue;
            }
            let demand = self.queue.peek();
            if let Some(index) = self.queue.finished().get(self.seen).map(|it| it.index) {
                self.seen += 1;
                self.arrive(index, None);
            } else if self.gathering.group_of(self.queue.head()?).is_some() {
                let run = self.queue.take(1, |_| true).pop()?;
                self.arrive(run.index, Some(run));
            } else {
                return demand;
            }
        }
    }

    fn pop(&mut self) -> Option<Self::Task> {
        let Some((first, group)) = self.ready.pop_first() else {
            return self.queue.pop().map(Task::Alone);
        };
        self.queue.progress().started(|| group.title());
        Some(Task::Group(first, group))
    }

    fn say(&mut self, message: &str) {
        self.queue.say(message);
    }

    fn ended(&mut self, task: Self::Task, mut outcomes: Self::Outcome) {
        match task {
            Task::Alone(run) => self.queue.ended(run, outcomes.swap_remove(0)),
            Task::Group(first, mut group) => {
                group.take_in(outcomes);
                self.ready.insert(first, group);
            }
        }
    }
}
