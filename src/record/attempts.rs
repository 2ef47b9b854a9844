//! The measured attempts of a case, and which of them gave each sample.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::CaseRecord;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Attempts {
    /// Without warm-ups. Those of a search are at the value that it found.
    pub each: Vec<AttemptRecord>,
    /// For a metric that some attempt did not give, the number of the attempt of each sample.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub sampled: IndexMap<String, Vec<usize>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AttemptRecord {
    pub dir: String,
    /// Its values of `repeat_over` and of a search, and the params that are made from those.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub params: IndexMap<String, Value>,
    /// Why it failed, if `run.may_fail` excused that. It then gave no sample.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excused: Option<String>,
}

impl Attempts {
    /// The numbers, from 1, of those that were not excused.
    pub fn counted(&self) -> impl Iterator<Item = usize> {
        (1..).zip(&self.each).filter(|(_, it)| it.excused.is_none()).map(|(number, _)| number)
    }
}

impl CaseRecord {
    /// How many attempts counted and how many were made, if `run.may_fail` excused any.
    pub fn counted(&self) -> Option<(usize, usize)> {
        let attempts = self.measured.attempts.as_ref()?;
        Some((attempts.counted().count(), attempts.each.len())).filter(|(some, all)| some < all)
    }

    /// For each sample of the metric that is filed under `name`, the number of its attempt and
    /// that attempt's record, which the first release did not store.
    pub fn attempts_of(&self, name: &str) -> Vec<(usize, Option<&AttemptRecord>)> {
        let count = self.verdict.metrics.get(name).map_or(0, |metric| metric.samples.len());
        let Some(attempts) = &self.measured.attempts else {
            return (1..=count).map(|number| (number, None)).collect();
        };
        let numbers = attempts.sampled.get(name).cloned();
        let numbers = numbers.unwrap_or_else(|| attempts.counted().take(count).collect());
        numbers.into_iter().map(|number| (number, attempts.each.get(number.max(1) - 1))).collect()
    }
}
