//! Which case of an earlier run stands for which of this one.
//!
//! A wrong guess costs no more than a missing one, as each attempt's inputs are still compared.

use std::collections::{HashMap, HashSet};

use crate::plan::{Case, Identity, sorted_text, tells_apart};
use crate::record::RunPlan;

/// The manifest, the profile and the params: what `Case::key` holds.
type Key = (String, Option<String>, Identity);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Kinship {
    /// Params that are not swept have come, gone or changed.
    Similar,
    /// Only the values of `repeat_over` differ.
    OtherRepeats,
    Same,
}

pub struct Pair {
    /// In this run.
    pub index: usize,
    /// In the earlier one.
    pub place: usize,
    pub kinship: Kinship,
}

/// No case is in two pairs. `keys` has the places of all of this run's cases.
pub fn pairs(
    cases: &[Case],
    keys: &HashMap<String, usize>,
    is_wanted: &[bool],
    plan: &RunPlan,
) -> Vec<Pair> {
    let (mut pairs, mut others) = (Vec::new(), Vec::<(usize, Key)>::new());
    for (place, entry) in plan.cases.iter().enumerate() {
        match keys.get(&entry.key) {
            Some(&index) => pairs.push(Pair { index, place, kinship: Kinship::Same }),
            None => others.extend(serde_json::from_str(&entry.key).map(|key| (place, key))),
        }
    }
    let paired = HashSet::<_>::from_iter(pairs.iter().map(|pair| pair.index));
    pairs.retain(|pair| is_wanted[pair.index]);
    let (mut indexes, mut taken) = (HashMap::new(), HashSet::new());
    let left = cases.iter().enumerate().filter(|(it, _)| is_wanted[*it] && !paired.contains(it));
    for (index, case) in left {
        let (path, spec) = (case.manifest().path.to_string_lossy(), case.spec());
        let is_repeats = |name: &str| spec.repeat_over.as_deref() == Some(name);
        let swept = case.params().filter(|(axis, value)| {
            (axis.values().len() > 1 || tells_apart(axis, value)) && !is_repeats(axis.name)
        });
        let swept = Vec::from_iter(swept.map(|(axis, _)| axis.name));
        let (shared, by_values) =
            indexes.entry((path.clone(), &spec.profile, swept.clone())).or_insert_with(|| {
                let theirs =
                    || others.iter().filter(|(_, key)| key.0 == path && key.1 == spec.profile);
                let is_shared = |name: &&str| theirs().all(|(_, key)| key.2.contains_key(*name));
                let shared = Vec::from_iter(swept.into_iter().filter(is_shared));
                let by_values =
                    crate::grouping::grouped(theirs().map(|it| (values(&it.1.2, &shared), it)));
                (shared, by_values)
            });
        let mut ours = case.identity();
        let alike = by_values.get(&values(&ours, shared)).into_iter().flatten();
        ours.retain(|name, _| !is_repeats(name));
        let free =
            alike.filter(|(place, _)| !taken.contains(place)).map(|(place, (.., theirs))| {
                let is_same = theirs.iter().filter(|(name, _)| !is_repeats(name)).eq(&ours);
                Pair {
                    index,
                    place: *place,
                    kinship: if is_same { Kinship::OtherRepeats } else { Kinship::Similar },
                }
            });
        if let Some(pair) = free.min_by_key(|pair| pair.kinship == Kinship::Similar) {
            taken.insert(pair.place);
            pairs.push(pair);
        }
    }
    pairs
}

fn values(params: &Identity, names: &[&str]) -> String {
    sorted_text(names.iter().map(|name| params[*name].clone()).collect())
}
