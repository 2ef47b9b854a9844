//! Cases that take turns with others: with their old selves, or by `[[compare]]`.
//!
//! They leave the queue when they are ready, gather into their group, and return when it has ended.

mod gates;
mod group;
mod side;

use std::collections::{BTreeMap, HashMap};

pub(super) use self::gates::plan;
pub(super) use self::side::Twins;
pub use self::side::{OldSide, Side, manifests_in};

use self::gates::{Other, PlannedGate};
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
    /// For each case that has yet to join its group, the first case of that group.
    awaited: HashMap<usize, usize>,
    /// Both by their first cases.
    gathering: HashMap<usize, Gathering<'a, 'm>>,
    ready: BTreeMap<usize, Group<'a, 'm>>,
    /// How many of the queue's results have been looked at.
    seen: usize,
}

#[derive(Default)]
struct Gathering<'a, 'm> {
    missing: usize,
    runs: Vec<CaseRun<'a, 'm>>,
    gates: Vec<PlannedGate<'m>>,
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
        gates: Vec<PlannedGate<'m>>,
        twins: Option<Twins<'a, 'm>>,
    ) -> Self {
        let awaited = gates::groups(&gates);
        let mut gathering = HashMap::<_, Gathering>::new();
        awaited.values().for_each(|&first| gathering.entry(first).or_default().missing += 1);
        for gate in gates {
            gathering.entry(awaited[&gate.case]).or_default().gates.push(gate);
        }
        Self { context, queue, twins, awaited, gathering, ready: BTreeMap::new(), seen: 0 }
    }

    pub fn into_finished(self) -> Vec<Finished<'a, 'm>> {
        self.queue.into_finished()
    }

    /// A group waits no longer for this case. Without `run`, it has ended before its first attempt.
    fn arrive(&mut self, index: usize, run: Option<CaseRun<'a, 'm>>) {
        let Some(first) = self.awaited.remove(&index) else { return };
        let Some(mut gathering) = self.gathering.remove(&first) else { return };
        gathering.runs.extend(run);
        gathering.missing -= 1;
        if gathering.missing > 0 {
            self.gathering.insert(first, gathering);
            return;
        }
        let mut group = Group::of(self.context, gathering.runs);
        for PlannedGate { case, other, gate } in gathering.gates {
            let Some(member) = group.member(case) else { continue };
            let absent = || "that case did not run".to_owned();
            let other = match (other, &mut self.twins) {
                (Other::Case(other), _) => group.member(other).ok_or_else(absent),
                (Other::Old, Some(twins)) => {
                    let twin = twins.take(group.case(member));
                    twin.map(|(context, run)| group.add_old(context, run))
                }
                _ => Err(absent()),
            };
            group.add_gate(gate, member, other);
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
            } else if self.awaited.contains_key(&self.queue.head()?) {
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
