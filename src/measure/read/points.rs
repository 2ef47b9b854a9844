//! The matches of a metric, sorted into its points.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::Value;

use crate::manifest::{Metric, Scope, Take};
use crate::measure::number::typed;
use crate::measure::output::Result;
use crate::measure::values::{Fault, Reading, Values};

const MAX_POINTS: usize = 100_000;

/// What the `by` groups of a metric captured; empty for a metric without them.
pub type Groups = Vec<String>;

/// The values of one metric in one attempt.
pub type Curve = IndexMap<Groups, f64>;

/// Gives the text of a group, key or column of one match.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<Cow<'a, str>>;

/// What a point is filed under, such as `bandwidth[size=64]`.
pub fn point_name(metric: &Metric, groups: &Groups) -> String {
    let groups = metric.by.iter().zip(groups);
    let groups = groups.filter(|(group, text)| !(group.is_optional && text.is_empty()));
    match Vec::from_iter(groups.map(|(group, text)| format!("{}={text}", group.name))).join(",") {
        groups if groups.is_empty() => metric.name.clone(),
        groups => format!("{}[{groups}]", metric.name),
    }
}

pub struct Points<'m, 'p> {
    pub metric: &'m Metric,
    /// How many there were, whether or not they met `where`.
    pub matches: usize,
    pub note: Option<String>,
    params: &'p Scope<'m>,
    points: IndexMap<Groups, Values>,
    /// The keys of `by` and `where` that no match has had so far.
    unseen: Vec<&'m str>,
    failure: Option<String>,
}

impl<'m, 'p> Points<'m, 'p> {
    pub fn new(metric: &'m Metric, params: &'p Scope<'m>) -> Self {
        let by = metric.by.iter().filter(|group| !group.is_optional).map(|group| &group.key);
        let fields = metric.filter.iter().flat_map(|filter| &filter.fields).filter(|name| {
            params.get(name).is_none() && metric.by.iter().all(|group| group.name != **name)
        });
        let unseen = by.chain(fields).map(String::as_str).collect();
        let points = IndexMap::new();
        Self { metric, matches: 0, note: None, params, points, unseen, failure: None }
    }

    pub fn is_empty(&self) -> bool {
        self.points.is_empty()
    }

    /// A key that `by` or `where` needs, and that no match has had.
    pub fn unseen_key(&self) -> Option<&'m str> {
        self.unseen.first().copied()
    }

    /// Whether a match with these groups has come before.
    pub fn has(&self, lookup: Lookup) -> bool {
        self.points.contains_key(&self.groups(lookup))
    }

    pub fn add(&mut self, lookup: Lookup, value: impl FnOnce() -> Reading) {
        self.matches += 1;
        self.unseen.retain(|key| lookup(key).is_none());
        if !self.admits(lookup) {
            return;
        }
        let values = match self.points.len() {
            // Most metrics have one point, and a log may match millions of times.
            1 if self.metric.by.is_empty() => &mut self.points[0],
            ..=MAX_POINTS => {
                let (groups, take) = (self.groups(lookup), self.metric.take);
                self.points.entry(groups).or_insert_with(|| Values::new(take))
            }
            _ => return,
        };
        values.add(value());
    }

    /// Takes in a match that is cut off, so that not even its point is sure.
    pub fn add_cut(&mut self, problem: String) {
        if self.metric.by.is_empty() {
            let values = self.points.entry(Groups::new());
            let take = self.metric.take;
            values.or_insert_with(|| Values::new(take)).add(Err(Fault::Unclear(problem)));
        } else {
            self.failure.get_or_insert(problem);
        }
    }

    fn groups(&self, lookup: Lookup) -> Groups {
        let text = |key| lookup(key).map_or_else(String::new, |text| text.trim().to_owned());
        self.metric.by.iter().map(|group| text(&group.key)).collect()
    }

    /// Whether a match meets `where`.
    pub fn admits(&mut self, lookup: Lookup) -> bool {
        let Some(filter) = &self.metric.filter else { return true };
        let mut scope = Scope::default();
        for name in &filter.fields {
            let group = self.metric.by.iter().find(|group| group.name == *name);
            let text = lookup(group.map_or(name, |group| &group.key));
            let value =
                text.map(|text| typed(text.trim())).or_else(|| self.params.get(name).cloned());
            scope.set(name, value.unwrap_or(Value::from("")));
        }
        filter.condition.holds(&scope).unwrap_or_else(|error| {
            self.failure.get_or_insert(format!("{} ({})", error.message, filter.condition.place));
            false
        })
    }

    pub fn into_curve(mut self, notes: &mut Vec<String>) -> Result<Curve> {
        let metric = self.metric;
        if self.points.len() > MAX_POINTS {
            return Err("it is past the limit of 100,000 points for a metric".to_owned());
        }
        self.failure.map_or(Ok(()), Err)?;
        self.points.retain(|_, values| !(metric.optional && values.is_absent()));
        notes.extend(self.note.map(|note| format!("{}: {note}", metric.name)));
        let hides = |values: &Values| values.differ && !metric.has_take && !metric.by.is_empty();
        if let Some((groups, _)) = self.points.iter().find(|(_, values)| hides(values)) {
            notes.push(format!(
                "{} matched more than once, and only the last value counts; tell the matches apart with `by` and `heading`, or set `take`",
                point_name(metric, groups)
            ));
        }
        if self.points.values().any(|values| values.has_gaps) {
            let extreme = if matches!(metric.take, Take::Min) { "least" } else { "greatest" };
            notes.push(format!(
                "{} is the {extreme} of the matches that have a value; some have none",
                metric.name
            ));
        }
        self.points.into_iter().map(|(groups, values)| Ok((groups, values.sample()?))).collect()
    }
}
