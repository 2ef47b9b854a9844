//! Which case of an earlier run stands for which of this one.
//!
//! A wrong guess costs no more than a missing one, as each attempt's inputs are still compared.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use crate::plan::{Case, Identity, sorted_text, tells_apart};
use crate::record::RunPlan;

/// The manifest, the profile and the params: what `Case::key` holds.
type Key = (String, Option<String>, Identity);

/// A param, or one field of a param that holds a table.
type Field = (String, Option<String>);

#[derive(Clone, Copy, PartialEq)]
pub enum Kinship {
    /// Params or their fields have come or gone, or those that are not swept have changed.
    Similar,
    /// Only the values of the param that is now `repeat_over` differ.
    OtherRepeats,
    Same,
}

pub struct Pair {
    /// In this run.
    pub index: usize,
    /// In the earlier one.
    pub place: usize,
    pub kinship: Kinship,
    /// Unless it is the same case, what the earlier one had for today's param of `repeat_over`.
    pub repeated: Option<Value>,
}

/// No earlier case is in two pairs. `keys` has the places of all of this run's cases.
pub fn pairs(
    cases: &[Case],
    keys: &HashMap<String, usize>,
    is_wanted: &[bool],
    plan: &RunPlan,
) -> Vec<Pair> {
    let (mut pairs, mut others) = (Vec::new(), Vec::<(usize, Key)>::new());
    for (place, entry) in plan.cases.iter().enumerate() {
        match keys.get(&entry.key) {
            Some(&index) => {
                pairs.push(Pair { index, place, kinship: Kinship::Same, repeated: None })
            }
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
        let swept = Vec::from_iter(swept.flat_map(|(axis, it)| fields(axis.name, &it.written)));
        let (shared, by_values) =
            indexes.entry((path.clone(), &spec.profile, swept.clone())).or_insert_with(|| {
                let theirs =
                    || others.iter().filter(|(_, key)| key.0 == path && key.1 == spec.profile);
                let is_shared =
                    |field: &Field| theirs().all(|(_, key)| value(&key.2, field).is_some());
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
                    repeated: spec.repeat_over.as_ref().and_then(|it| theirs.get(it)).cloned(),
                }
            });
        // Before a param became `repeat_over`, each of its values was a case.
        let (repeats, similar): (Vec<_>, Vec<_>) =
            free.partition(|pair| pair.kinship == Kinship::OtherRepeats);
        let similar = similar.into_iter().take(usize::from(repeats.is_empty()));
        for pair in repeats.into_iter().chain(similar) {
            taken.insert(pair.place);
            pairs.push(pair);
        }
    }
    pairs
}

fn fields(name: &str, value: &Value) -> Vec<Field> {
    match value.as_object() {
        Some(table) => table.keys().map(|key| (name.to_owned(), Some(key.clone()))).collect(),
        None => vec![(name.to_owned(), None)],
    }
}

fn value<'a>(params: &'a Identity, (name, key): &Field) -> Option<&'a Value> {
    let whole = params.get(name)?;
    key.as_ref().map_or(Some(whole), |key| whole.get(key))
}

fn values(params: &Identity, fields: &[Field]) -> String {
    sorted_text(fields.iter().map(|field| json!(value(params, field))).collect())
}
