//! What fills a cell or a mark: a case, or one point of its metrics with `by`.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::manifest::label;
use crate::record::{CaseRecord, MetricRecord};

/// A numeric group with more values than this is a curve, of which tables show a few points.
const LONGEST_LISTING: usize = 32;
const POINTS_OF_A_CURVE: usize = 6;

#[derive(Clone)]
pub struct Entry<'a> {
    pub case: &'a CaseRecord,
    pub by: Option<&'a IndexMap<String, Value>>,
    /// By their names in the manifest.
    pub metrics: IndexMap<&'a str, &'a MetricRecord>,
}

/// The metric's name in the manifest, given the one under which it is filed.
pub fn plain_name<'a>(filed: &'a str, metric: &'a MetricRecord) -> &'a str {
    metric.point.as_ref().map_or(filed, |point| &point.metric)
}

/// Other cases' numbers come from a program that went wrong.
pub fn is_trusted(case: &CaseRecord) -> bool {
    case.verdict.status.is_sound()
}

/// Paths are shown from the root, so that a value reads the same on every machine.
pub fn param_label(case: &CaseRecord, value: &Value) -> String {
    let label = label(value);
    if label.contains('/') { label.replace(&format!("{}/", case.planned.root), "") } else { label }
}

/// What makes cases of different runs the same case. Names will not do: `-p` changes them.
pub fn identity(case: &CaseRecord) -> String {
    let params = case.planned.params.iter().map(|(name, value)| (name, param_label(case, value)));
    let mut params = Vec::from_iter(params);
    params.sort();
    format!("{:?}", (&case.planned.manifest, &case.planned.profile, params))
}

impl<'a> Entry<'a> {
    /// The case with its metrics that have no `by`.
    pub fn whole(case: &'a CaseRecord) -> Self {
        let metrics = case.verdict.metrics.iter().filter(|(_, metric)| metric.point.is_none());
        Self { case, by: None, metrics: metrics.map(|(name, metric)| (&**name, metric)).collect() }
    }

    /// The points of these metrics, in the order in which the program printed them.
    pub fn points(case: &'a CaseRecord, names: &[&str]) -> Vec<Self> {
        let mut entries = IndexMap::new();
        for metric in case.verdict.metrics.values() {
            if let Some(point) = &metric.point
                && names.contains(&point.metric.as_str())
            {
                let entry = Self { case, by: Some(&point.by), metrics: IndexMap::new() };
                let place = Vec::from_iter(point.by.values().map(label));
                entries.entry(place).or_insert(entry).metrics.insert(&point.metric, metric);
            }
        }
        entries.into_values().collect()
    }

    pub fn param(&self, name: &str) -> Option<&'a Value> {
        self.by.and_then(|by| by.get(name)).or_else(|| self.case.planned.params.get(name))
    }

    pub fn trusted(&self, metric: &str) -> Option<&'a MetricRecord> {
        self.metrics.get(metric).copied().filter(|_| is_trusted(self.case))
    }

    /// The case's name, and the point's place.
    pub fn name(&self) -> String {
        let place = self.by.into_iter().flatten();
        place.fold(self.case.planned.name.clone(), |name, (group, value)| {
            format!("{name} {group}={}", label(value))
        })
    }
}

/// One case's points, but of a curve only a few, evenly spaced, and the first that regressed.
pub fn downsampled<'e, 'a>(points: &'e [Entry<'a>]) -> Vec<&'e Entry<'a>> {
    let mut kept = Vec::from_iter(points.iter().map(|_| true));
    let groups = points.first().and_then(|entry| entry.by).into_iter().flat_map(IndexMap::keys);
    for group in groups {
        let number = |entry: &Entry| Some(entry.param(group)?.as_f64()?.to_bits());
        let values = IndexSet::<_>::from_iter(points.iter().filter_map(number));
        if values.len() > LONGEST_LISTING {
            let pick = |index| values[index * (values.len() - 1) / (POINTS_OF_A_CURVE - 1)];
            let picked = HashSet::<_>::from_iter((0..POINTS_OF_A_CURVE).map(pick));
            for (is_kept, entry) in kept.iter_mut().zip(points) {
                *is_kept &= number(entry).is_none_or(|value| picked.contains(&value));
            }
        }
    }
    let has_regressed = |entry: &Entry| entry.metrics.values().any(|metric| metric.regressed);
    let regressed = kept.iter_mut().zip(points).filter(|(_, entry)| has_regressed(entry));
    regressed.take(POINTS_OF_A_CURVE).for_each(|(is_kept, _)| *is_kept = true);
    points.iter().zip(kept).filter_map(|(entry, is_kept)| is_kept.then_some(entry)).collect()
}

/// The names under which the case files the metrics worth a row each: declared, and downsampled.
pub fn listed_metrics(case: &CaseRecord) -> Vec<(&str, &MetricRecord)> {
    let names = super::layout::declared_metrics(&[case]);
    let mut shown = HashSet::new();
    for name in &names {
        let points = Entry::points(case, &[name]);
        let metrics = downsampled(&points).into_iter().flat_map(|entry| entry.metrics.values());
        shown.extend(metrics.map(|metric| std::ptr::from_ref(*metric)));
    }
    let metrics = case.verdict.metrics.iter().map(|(name, metric)| (name.as_str(), metric));
    let is_shown = |metric| shown.contains(&std::ptr::from_ref(metric));
    metrics.filter(|(name, metric)| names.contains(name) || is_shown(*metric)).collect()
}
