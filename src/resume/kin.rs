//! Which case of an earlier run stands for which of this one.
//!
//! A wrong guess costs no more than a missing one, as each attempt's inputs are still compared.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_json::{Value, json};

use crate::grouping::grouped;
use crate::plan::{Case, Identity, sorted_text, tells_apart};
use crate::record::{RunPlan, StoredAttempt};

/// The manifest, the profile and the params: what `Case::key` holds.
type Key = (String, Option<String>, Identity);

/// A param, or one field of a param that holds a table.
type Field = (String, Option<String>);

#[derive(Clone, Copy, PartialEq)]
pub enum Kinship {
    /// Params or their fields have come or gone, or those that are not swept have changed.
    Similar,
    /// They differ only in what they repeat over.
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
    /// The value of the earlier one's `repeat_over` that this case has as an ordinary param.
    pub only: Option<String>,
}

impl Pair {
    /// Takes its share of the earlier case's attempts, and gives them today's slots.
    pub fn claim(&self, attempts: &mut Vec<StoredAttempt>) -> Vec<StoredAttempt> {
        let claimed =
            attempts.extract_if(.., |it| self.only.is_none() || it.slot.value == self.only);
        let moved = claimed.map(|mut attempt| {
            let value = attempt.slot.value.filter(|_| self.only.is_none());
            attempt.slot.value = value.or(self.repeated.as_ref().map(Value::to_string));
            attempt
        });
        moved.collect()
    }
}

/// An earlier case, or its attempts with one value of `repeat_over`.
struct Relative {
    place: usize,
    params: Identity,
    only: Option<String>,
}

impl Relative {
    /// A list that is a single value in `ours` may be what it repeated over.
    fn all_in(place: usize, params: &Identity, ours: &Identity) -> Vec<Self> {
        let is_split = |name: &String| ours.get(name).is_some_and(|it| !it.is_array());
        let mut lists = params.iter().filter_map(|(name, it)| Some((name, it.as_array()?)));
        let Some((name, values)) = lists.find(|(name, _)| is_split(name)) else {
            return vec![Self { place, params: params.clone(), only: None }];
        };
        let part = |value: &Value| {
            let mut params = params.clone();
            params.insert(name.clone(), value.clone());
            Self { place, params, only: Some(value.to_string()) }
        };
        values.iter().map(part).collect()
    }

    /// How many of our values it lacks. A param may have been renamed.
    fn distance(&self, ours: &Identity) -> usize {
        let gone = || self.params.iter().filter(|(name, _)| !ours.contains_key(*name));
        let lacks = |(name, value): &(&String, &Value)| match self.params.get(*name) {
            Some(theirs) => theirs != *value,
            None => gone().all(|(_, theirs)| theirs != *value),
        };
        ours.iter().filter(lacks).count()
    }
}

/// No earlier attempt is in two pairs. `keys` has the places of all of this run's cases, and
/// `outdated` the keys of other cases that a later run has measured afresh.
pub fn pairs(
    cases: &[Case],
    keys: &HashMap<String, usize>,
    outdated: &HashSet<String>,
    is_wanted: &[bool],
    plan: &RunPlan,
) -> Vec<Pair> {
    let (mut pairs, mut others) = (Vec::new(), Vec::<(usize, Key)>::new());
    for (place, entry) in plan.cases.iter().enumerate() {
        match keys.get(&entry.key) {
            Some(&index) => pairs.push(Pair {
                index,
                place,
                kinship: Kinship::Same,
                repeated: None,
                only: None,
            }),
            None if outdated.contains(&entry.key) => {}
            None => others.extend(serde_json::from_str(&entry.key).map(|key| (place, key))),
        }
    }
    let paired = HashSet::<_>::from_iter(pairs.iter().map(|pair| pair.index));
    pairs.retain(|pair| is_wanted[pair.index]);
    let left = cases.iter().enumerate().filter(|(it, _)| is_wanted[*it] && !paired.contains(it));
    let mut left = candidates(left, &others);
    // A new case must not take the relative that fits another one better.
    left.sort_by_cached_key(|(_, ours, alike)| alike.iter().map(|it| it.distance(ours)).min());
    let mut taken = HashSet::new();
    for (index, ours, alike) in left {
        let repeat_over = cases[index].spec().repeat_over.as_ref();
        let free = alike.iter().filter(|it| !taken.contains(&(it.place, it.only.clone())));
        // Before a param became `repeat_over`, each of its values was a case.
        let (mut found, similar): (Vec<_>, Vec<_>) = free.partition(|it| {
            it.params.iter().filter(|(name, _)| Some(*name) != repeat_over).eq(&ours)
        });
        let kinship = if found.is_empty() { Kinship::Similar } else { Kinship::OtherRepeats };
        if found.is_empty() {
            found.extend(similar.into_iter().min_by_key(|it| it.distance(&ours)));
        }
        for Relative { place, params, only } in found {
            let repeated = repeat_over.and_then(|it| params.get(it)).cloned();
            taken.insert((*place, only.clone()));
            pairs.push(Pair { index, place: *place, kinship, repeated, only: only.clone() });
        }
    }
    pairs
}

/// Each case's place, its params but that of `repeat_over`, and the relatives that agree with it in
/// all the swept params that they have.
fn candidates<'a, 'm: 'a>(
    cases: impl Iterator<Item = (usize, &'a Case<'m>)>,
    others: &[(usize, Key)],
) -> Vec<(usize, Identity, Rc<[Relative]>)> {
    let mut indexes = HashMap::new();
    let found = cases.filter_map(|(index, case)| {
        let (path, spec) = (case.manifest().path.to_string_lossy(), case.spec());
        let is_repeats = |name: &str| spec.repeat_over.as_deref() == Some(name);
        let swept = case.params().filter(|(axis, value)| {
            (axis.values().len() > 1 || tells_apart(axis, value)) && !is_repeats(axis.name)
        });
        let swept = Vec::from_iter(swept.flat_map(|(axis, it)| fields(axis.name, &it.written)));
        let mut ours = case.identity();
        let (shared, by_values) =
            indexes.entry((path.clone(), &spec.profile, swept.clone())).or_insert_with(|| {
                let theirs =
                    others.iter().filter(|(_, key)| key.0 == path && key.1 == spec.profile);
                let theirs =
                    theirs.flat_map(|(place, key)| Relative::all_in(*place, &key.2, &ours));
                by_shared_values(theirs.collect(), swept)
            });
        let alike = by_values.get(&values(&ours, shared))?.clone();
        ours.retain(|name, _| !is_repeats(name));
        Some((index, ours, alike))
    });
    found.collect()
}

/// Those of the fields that all the relatives have, and the relatives by their values there.
fn by_shared_values(
    relatives: Vec<Relative>,
    mut fields: Vec<Field>,
) -> (Vec<Field>, HashMap<String, Rc<[Relative]>>) {
    fields.retain(|field| relatives.iter().all(|it| value(&it.params, field).is_some()));
    let groups = grouped(relatives.into_iter().map(|it| (values(&it.params, &fields), it)));
    (fields, groups.into_iter().map(|(values, alike)| (values, alike.into())).collect())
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
