//! Which cases of a run are judged against which.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use super::OldSide;
use crate::grouping::grouped;
use crate::judge::{Gate, Rule};
use crate::manifest::{Compare, Result};
use crate::plan::Case;

pub struct PlannedGate<'m> {
    pub case: usize,
    pub other: Other,
    pub gate: Gate<'m>,
}

pub enum Other {
    /// By its place in the plan.
    Case(usize),
    /// The case that `[[compare]]` names is not in the run.
    Absent,
    Old,
}

pub fn plan<'m>(
    cases: &[Case<'m>],
    old: Option<&OldSide>,
    repeat: Option<NonZeroUsize>,
) -> Result<Vec<PlannedGate<'m>>> {
    let mut gates = Vec::new();
    let mut add = |index: usize, other, rule, name| {
        let case = &cases[index];
        let (fewest, most) =
            (case.round_size(repeat), case.spec().run.max_repeat.get(&case.scope()?)?);
        // Each value of `repeat_over` gets as many pairs as the others.
        let most = fewest.max(most.get() - most.get() % case.turns());
        let gate = Gate { rule, other: name, fewest, most, peers: 1 };
        gates.push(PlannedGate { case: index, other, gate });
        Result::Ok(())
    };
    if let Some(old) = old {
        for index in with_old_side(cases) {
            add(index, Other::Old, Rule::Against(old.commit.clone()), old.name.clone())?;
        }
    }
    for members in compared(cases) {
        let rule = members[0].1;
        let is_reference = |index: usize| cases[index].is_reference_of(rule);
        let reference = members.iter().map(|(index, _)| *index).find(|index| is_reference(*index));
        for (index, _) in members.into_iter().filter(|(index, _)| !is_reference(*index)) {
            let scope = cases[index].scope()?;
            if rule.when.as_ref().map_or(Ok(true), |when| when.holds(&scope))? {
                let other = reference.map_or(Other::Absent, Other::Case);
                let name = format!("{}={}", rule.across, rule.to);
                add(index, other, Rule::Compare(rule, rule.min(&scope)?), name)?;
            }
        }
    }
    let judges = |it: &&PlannedGate| cases[it.case].is_judged || !matches!(it.other, Other::Old);
    let peers = gates.iter().filter(judges).count().max(1);
    gates.iter_mut().for_each(|planned| planned.gate.peers = peers);
    Ok(gates)
}

/// The cases that have a performance metric, and all that they run after.
pub(super) fn with_old_side(cases: &[Case]) -> Vec<usize> {
    let mut is_needed = Vec::from_iter(cases.iter().map(|it| it.is_judged && it.skip.is_none()));
    for (index, case) in cases.iter().enumerate().rev() {
        if is_needed[index] {
            case.prerequisites().into_iter().for_each(|earlier| is_needed[earlier] = true);
        }
    }
    (0..cases.len()).filter(|index| is_needed[*index]).collect()
}

/// For each `[[compare]]`, the sets of cases that differ only in its param.
fn compared<'m>(cases: &[Case<'m>]) -> impl Iterator<Item = Vec<(usize, &'m Compare)>> {
    let running = cases.iter().enumerate().filter(|(_, case)| case.skip.is_none());
    let members = running.flat_map(|(index, case)| {
        case.spec().compare.iter().map(move |rule| {
            let mut others = case.identity();
            others.remove(&rule.across);
            ((std::ptr::from_ref(rule), others), (index, rule))
        })
    });
    grouped(members).into_values()
}

/// For each case of these gates, the first of all those that gates link it with.
pub(super) fn groups(gates: &[PlannedGate]) -> HashMap<usize, usize> {
    let mut earlier = HashMap::new();
    let first = |earlier: &HashMap<usize, usize>, case: usize| {
        let chain = std::iter::successors(Some(case), |case| earlier.get(case).copied());
        chain.last().unwrap_or(case)
    };
    let mut cases = Vec::from_iter(gates.iter().map(|gate| gate.case));
    for gate in gates {
        let Other::Case(other) = gate.other else { continue };
        cases.push(other);
        let (a, b) = (first(&earlier, gate.case), first(&earlier, other));
        if a != b {
            earlier.insert(a.max(b), a.min(b));
        }
    }
    cases.into_iter().map(|case| (case, first(&earlier, case))).collect()
}
