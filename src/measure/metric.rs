//! The samples of the metrics from one attempt.

use std::collections::HashMap;

use serde_json::Value;

use super::number::typed;
use super::output::{Logs, Output, Result};
use super::power::Power;
use super::read::{self, Curve, Groups, in_unit, missing, point_name};
use crate::execute::Usage;
use crate::manifest::{self, Builtin, Expression, Scope, Tolerance};
use crate::plan::{Metric, Origin, Recipe};
use crate::record::Point;

pub struct Sample<'m> {
    pub metric: &'m manifest::Metric,
    groups: Groups,
    /// The groups as reports know them.
    place: Vec<Value>,
    pub value: f64,
}

impl Sample<'_> {
    /// What it is filed under, such as `bandwidth[size=64]`.
    pub fn name(&self) -> String {
        point_name(self.metric, &self.groups)
    }

    pub fn point(&self) -> Option<Point> {
        let by = self.metric.by.iter().map(|group| group.name.clone()).zip(self.place.clone());
        (!self.groups.is_empty())
            .then(|| Point { metric: self.metric.name.clone(), by: by.collect() })
    }
}

/// Whether no two texts of this group read as one number, as the versions 3.1 and 3.10 would.
fn reads_as_numbers(curve: &Curve, group: usize) -> bool {
    let mut texts = HashMap::new();
    let mut captured = curve.keys().map(|groups| &groups[group]);
    captured.all(|text| *texts.entry(typed(text).to_string()).or_insert(text) == text)
}

/// The samples of all metrics, and the reasons for which they fail the attempt.
pub fn sample_all<'m>(
    recipe: &Recipe<'m>,
    logs: &Logs,
    power: Option<&Power>,
    notes: &mut Vec<String>,
) -> (Vec<Sample<'m>>, Vec<String>) {
    let (mut samples, mut problems) = (Vec::new(), Vec::new());
    let mut taken = Vec::<(&manifest::Metric, Curve)>::new();
    for rule in &recipe.checks.metrics {
        let metric = rule.spec;
        let curve = match &rule.origin {
            Origin::Read(query, input) => match Output::of(logs, input) {
                Ok(output) => read::curve(metric, query, &output, &recipe.scope, notes),
                Err(why) => missing(metric, why),
            },
            Origin::Formula(formula) => from_formula(metric, formula, &recipe.scope, &taken),
            // The figures would be those of the engine's client.
            Origin::Builtin(Builtin::CpuTime | Builtin::PeakMemory) if recipe.is_under_oci() => {
                let is_used = |other: &Metric| other.spec.uses(&metric.name);
                match metric.place.is_some() || recipe.checks.metrics.iter().any(is_used) {
                    true => missing(metric, "it cannot be measured under Podman or Docker".into()),
                    false => Ok(Curve::new()),
                }
            }
            Origin::Builtin(builtin) => measured(*builtin, recipe, logs.usage, power)
                .into_iter()
                .map(|value| Ok((Groups::new(), in_unit(metric, value, builtin.unit())?)))
                .collect(),
        };
        let curve = curve.map_err(|problem| problems.push(format!("{}: {problem}", metric.name)));
        let (curve, start) = (curve.unwrap_or_default(), samples.len());
        // It gets its sample, and meets its bounds, when the search has ended.
        if metric.is_largest() {
            taken.push((metric, curve));
            continue;
        }
        let count = curve.keys().next().map_or(0, Vec::len);
        let are_typed = Vec::from_iter((0..count).map(|group| reads_as_numbers(&curve, group)));
        let read = |(text, &is_typed): (&String, &bool)| {
            if is_typed { typed(text) } else { Value::from(&**text) }
        };
        samples.extend(curve.iter().map(|(groups, &value)| Sample {
            metric,
            groups: groups.clone(),
            place: groups.iter().zip(&are_typed).map(read).collect(),
            value,
        }));
        problems.extend(samples[start..].iter().find_map(|sample| {
            let problem = check_bounds(rule, sample.value).err()?;
            Some(format!("{}: {problem}", sample.name()))
        }));
        taken.push((metric, curve));
    }
    (samples, problems)
}

/// A value at each point at which all of its inputs have one.
fn from_formula<'m>(
    metric: &'m manifest::Metric,
    formula: &Expression,
    params: &Scope<'m>,
    taken: &[(&'m manifest::Metric, Curve)],
) -> Result<Curve> {
    let inputs = Vec::from_iter(taken.iter().filter(|(input, _)| metric.uses(&input.name)));
    let (whole, place) = (Groups::new(), &formula.place);
    let points = inputs.iter().find(|(input, _)| !input.by.is_empty());
    let points = points.map_or_else(|| vec![&whole], |(_, curve)| curve.keys().collect());
    let (mut curve, mut scope) = (Curve::new(), params.clone());
    'points: for groups in points {
        for (input, values) in &inputs {
            match values.get(if input.by.is_empty() { &whole } else { groups }) {
                Some(value) => scope.set(&input.name, *value),
                None => continue 'points,
            }
        }
        metric.by.iter().zip(groups).for_each(|(by, text)| scope.set(&by.name, typed(text)));
        let value =
            formula.evaluate(&scope).map_err(|error| format!("{} ({place})", error.message))?;
        if value.is_null() && metric.optional {
            continue;
        }
        let number = value
            .as_f64()
            .ok_or_else(|| format!("the formula gives {value}, not a number ({place})"))?;
        curve.insert(groups.clone(), in_unit(metric, number, None)?);
    }
    if curve.is_empty() && inputs.iter().all(|(_, values)| !values.is_empty()) {
        return missing(metric, format!("the metrics of the formula ({place}) share no point"));
    }
    Ok(curve)
}

pub fn check_bounds(metric: &Metric, sample: f64) -> Result<()> {
    // With `better`, the tolerance is the baseline's.
    let tolerance = metric.spec.tolerance.filter(|_| metric.spec.better.is_none());
    let is_equal =
        |value: &f64| tolerance.unwrap_or(Tolerance::Absolute(0.0)).allows(*value, sample);
    let broken = None
        .or(metric.min.filter(|min| sample < *min).map(|min| format!("at least {min}")))
        .or(metric.max.filter(|max| sample > *max).map(|max| format!("at most {max}")))
        .or(metric.equals.filter(|value| !is_equal(value)).map(|value| value.to_string()));
    match (broken, &metric.spec.place) {
        (Some(wanted), Some(place)) => Err(format!("expected {wanted} ({place}), found {sample}")),
        _ => Ok(()),
    }
}

fn measured(builtin: Builtin, recipe: &Recipe, usage: Usage, power: Option<&Power>) -> Option<f64> {
    match builtin {
        Builtin::WallTime => Some(usage.wall_time.as_secs_f64()),
        Builtin::CpuTime => Some(usage.cpu_time.as_secs_f64()),
        Builtin::PeakMemory => Some(usage.peak_memory.as_mib()),
        Builtin::Power(figure) => power?.figure(figure),
        Builtin::Largest => recipe.tried.map(|value| value as f64),
    }
}
