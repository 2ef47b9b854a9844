//! Trying a manifest on the output of the trial run, with the reader that `xrun` itself uses.

use std::fs;

use super::found::Found;
use super::invocation::TrialRun;
use crate::error::Error;
use crate::execute::Machine;
use crate::manifest::{Better, Manifest};
use crate::measure::Measurement;
use crate::plan::{self, Recipe, Selection};

/// What a manifest makes of the output.
pub struct Reading {
    pub values: Vec<Value>,
    /// The reasons for which its case would fail.
    pub failures: Vec<String>,
    has_warnings: bool,
}

pub struct Value {
    pub metric: String,
    /// With its point, such as `time[size=64]`.
    pub name: String,
    pub number: f64,
    pub unit: Option<String>,
    pub better: Option<Better>,
}

impl TrialRun {
    pub fn read_with(&self, manifest: &str) -> Result<Reading, Error> {
        self.read_with_part(manifest, |_| {})
    }

    /// With only the checks that `choose` leaves.
    pub fn read_with_part(
        &self,
        manifest: &str,
        choose: impl Fn(&mut Recipe),
    ) -> Result<Reading, Error> {
        let path = self.attempt.dir.canonicalize()?.join("draft.toml");
        fs::write(&path, manifest)?;
        let manifests = [Manifest::load(&path, None)?];
        let cases = plan::plan(&manifests, &Selection::default(), &mut Machine::for_listing())?;
        let mut recipe = cases.first().ok_or(Error::NoCases)?.planned_recipe(0, &cases)?;
        recipe.checks.metrics.retain(|metric| metric.spec.place.is_some());
        choose(&mut recipe);

        let measurement = Measurement::of(&recipe, &self.attempt, None);
        let values = measurement.samples.iter().map(|sample| Value {
            metric: sample.metric.name.clone(),
            name: sample.name(),
            number: sample.value,
            unit: sample.metric.unit.clone(),
            better: sample.metric.better,
        });
        Ok(Reading {
            values: values.collect(),
            failures: measurement.reasons,
            has_warnings: !manifests[0].lints.is_empty() || !measurement.notes.is_empty(),
        })
    }
}

impl Reading {
    /// Whether it passes, with the very points and values that were found.
    pub fn is_just(&self, found: &Found) -> bool {
        let is_same = |(value, (keys, number)): (&Value, (&Vec<String>, f64))| {
            keys.iter().all(|key| value.name.contains(key.trim()))
                && (value.number - number).abs() <= 1e-12 * number.abs()
        };
        self.failures.is_empty()
            && !self.has_warnings
            && self.values.len() == found.points.len()
            && self.values.iter().zip(found.points.keys().zip(found.samples())).all(is_same)
    }
}
