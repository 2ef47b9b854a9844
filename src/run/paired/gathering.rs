//! Cases that wait until all of their group are ready.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use super::gates::{self, Other, PlannedGate};
use super::group::Group;
use super::{OldSide, Twins};
use crate::manifest::Result;
use crate::plan::Case;
use crate::run::{CaseRun, Context};

pub struct Gathering<'a, 'm> {
    /// For each case that has yet to join its group, the first case of that group.
    awaited: HashMap<usize, usize>,
    /// By their first cases.
    groups: HashMap<usize, Incomplete<'a, 'm>>,
}

#[derive(Default)]
struct Incomplete<'a, 'm> {
    missing: usize,
    runs: Vec<CaseRun<'a, 'm>>,
    gates: Vec<PlannedGate<'m>>,
}

impl<'a, 'm> Gathering<'a, 'm> {
    pub fn plan(
        cases: &[Case<'m>],
        old: Option<&OldSide>,
        repeat: Option<NonZeroUsize>,
    ) -> Result<Self> {
        let gates = gates::plan(cases, old, repeat)?;
        let awaited = gates::groups(&gates);
        let mut groups = HashMap::<_, Incomplete>::new();
        awaited.values().for_each(|&first| groups.entry(first).or_default().missing += 1);
        for gate in gates {
            groups.entry(awaited[&gate.case]).or_default().gates.push(gate);
        }
        Ok(Self { awaited, groups })
    }

    /// The first case of the group that waits for this one.
    pub fn group_of(&self, index: usize) -> Option<usize> {
        self.awaited.get(&index).copied()
    }

    /// Gives the group and its first case, if that was the last one that it waited for. Without
    /// `run`, the case has ended before its first attempt.
    pub fn arrive(
        &mut self,
        context: &'a Context,
        index: usize,
        run: Option<CaseRun<'a, 'm>>,
        mut twins: Option<&mut Twins<'a, 'm>>,
    ) -> Option<(usize, Group<'a, 'm>)> {
        let first = self.awaited.remove(&index)?;
        let incomplete = self.groups.get_mut(&first)?;
        incomplete.runs.extend(run);
        incomplete.missing -= 1;
        if incomplete.missing > 0 {
            return None;
        }
        let Incomplete { runs, gates, .. } = self.groups.remove(&first)?;
        let mut group = Group::of(context, runs);
        for PlannedGate { case, other, gate } in gates {
            let Some(member) = group.member(case) else { continue };
            let absent = || "that case did not run".to_owned();
            let other = match (other, &mut twins) {
                (Other::Case(other), _) => group.member(other).ok_or_else(absent),
                (Other::Old, Some(twins)) => {
                    let twin = twins.take(group.case(member));
                    twin.map(|(context, run)| group.add_old(context, run))
                }
                _ => Err(absent()),
            };
            group.add_gate(gate, member, other);
        }
        Some((first, group))
    }
}
