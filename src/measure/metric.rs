//! The samples of the metrics from one attempt.

use std::collections::HashMap;

use indexmap::IndexMap;
use regex::{Captures, regex};
use serde_json::Value;

use super::number;
use super::output::{Logs, Output, Result, clipped};
use super::power::Power;
use super::values::Values;
use crate::execute::Usage;
use crate::manifest::{self, Builtin, Expression, Pattern, Scope, Tolerance, units};
use crate::plan::{Input, Job, Metric, Origin};
use crate::record::Point;

const MAX_POINTS: usize = 100_000;

/// What the `by` groups of a metric captured; empty for a metric without them.
type Groups = Vec<String>;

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
        let groups = self.metric.by.iter().zip(&self.groups);
        match Vec::from_iter(groups.map(|(name, text)| format!("{name}={text}"))).join(",") {
            groups if groups.is_empty() => self.metric.name.clone(),
            groups => format!("{}[{groups}]", self.metric.name),
        }
    }

    pub fn point(&self) -> Option<Point> {
        let by = self.metric.by.iter().cloned().zip(self.place.iter().cloned());
        (!self.groups.is_empty())
            .then(|| Point { metric: self.metric.name.clone(), by: by.collect() })
    }
}

fn typed(text: &str) -> Value {
    let fraction = || serde_json::Number::from_f64(text.parse().ok()?).map(Value::Number);
    text.parse::<i64>().ok().map(Value::from).or_else(fraction).unwrap_or_else(|| text.into())
}

/// Whether no two texts of this group read as one number, as the versions 3.1 and 3.10 would.
fn reads_as_numbers(curve: &Curve, group: usize) -> bool {
    let mut texts = HashMap::new();
    let mut captured = curve.keys().map(|groups| &groups[group]);
    captured.all(|text| *texts.entry(typed(text).to_string()).or_insert(text) == text)
}

/// The values of one metric in one attempt.
type Curve = IndexMap<Groups, f64>;

/// The samples of all metrics, and the reasons for which they fail the attempt.
pub fn sample_all<'m>(
    job: &Job<'m>,
    logs: &Logs,
    power: Option<&Power>,
) -> (Vec<Sample<'m>>, Vec<String>) {
    let (mut samples, mut problems) = (Vec::new(), Vec::new());
    let mut taken = Vec::<(&manifest::Metric, Curve)>::new();
    for rule in &job.checks.metrics {
        let metric = rule.spec;
        let read = |input: &Input, sample: &dyn Fn(Output) -> Result<Curve>| {
            Output::of(logs, input).map_or_else(|why| missing(metric, why), sample)
        };
        let curve = match &rule.origin {
            Origin::Regex(pattern, input) => {
                read(input, &|output| from_matches(metric, pattern, output))
            }
            Origin::Json(pointer, input) => {
                read(input, &|output| from_documents(metric, pointer, output))
            }
            Origin::Formula(formula) => from_formula(metric, formula, &job.scope, &taken),
            // The figures would be those of the engine's client.
            Origin::Builtin(Builtin::CpuTime | Builtin::PeakMemory) if job.is_under_oci() => {
                let is_used = |other: &Metric| other.spec.uses(&metric.name);
                match metric.place.is_some() || job.checks.metrics.iter().any(is_used) {
                    true => missing(metric, "it cannot be measured under Podman or Docker".into()),
                    false => Ok(Curve::new()),
                }
            }
            Origin::Builtin(builtin) => measured(*builtin, job, logs.usage, power)
                .into_iter()
                .map(|value| builtin.unit().map_or(Ok(value), |unit| in_unit(metric, value, unit)))
                .map(|value| Ok((Groups::new(), value?)))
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

/// What a metric without a value comes to.
fn missing(metric: &manifest::Metric, why: String) -> Result<Curve> {
    if metric.optional { Ok(Curve::new()) } else { Err(why) }
}

fn from_matches(metric: &manifest::Metric, pattern: &Pattern, output: Output) -> Result<Curve> {
    let mut points = IndexMap::<Groups, Values>::new();
    output.each_match(pattern, |found| {
        let text =
            |name: &String| found.name(name).map_or("", |group| group.as_str().trim()).to_owned();
        let values = match points.len() {
            // Most metrics have one point, and a log may match millions of times.
            1 if metric.by.is_empty() => &mut points[0],
            ..=MAX_POINTS => points
                .entry(metric.by.iter().map(text).collect())
                .or_insert_with(|| Values::new(metric.take)),
            _ => return,
        };
        values.add(from_match(metric, found));
    })?;
    match points.len() {
        0 => return missing(metric, format!("no match of {pattern}")),
        1..=MAX_POINTS => {}
        _ => return Err(format!("{pattern} is past the limit of 100,000 points for a metric")),
    }
    let samples = points.into_iter().filter_map(|(groups, values)| {
        values.sample().transpose().map(|sample| Ok((groups, sample?)))
    });
    samples.collect::<Result<_>>().map_err(|problem| format!("{problem}, in a match of {pattern}"))
}

fn from_documents(metric: &manifest::Metric, pointer: &str, output: Output) -> Result<Curve> {
    let mut values = Values::new(metric.take);
    for value in json_documents(&output.text()?).iter().filter_map(|it| it.pointer(pointer)) {
        values.add(from_json(metric, value));
    }
    match values.sample().map_err(|problem| format!("{problem}, at {pointer}"))? {
        Some(value) => Ok(Curve::from([(Groups::new(), value)])),
        None => missing(metric, format!("found no JSON with a value at {pointer}")),
    }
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
        metric.by.iter().zip(groups).for_each(|(name, text)| scope.set(name, typed(text)));
        let value =
            formula.evaluate(&scope).map_err(|error| format!("{} ({place})", error.message))?;
        if value.is_null() && metric.optional {
            continue;
        }
        let number = value
            .as_f64()
            .ok_or_else(|| format!("the formula gives {value}, not a number ({place})"))?;
        curve.insert(groups.clone(), number);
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

fn from_match(spec: &manifest::Metric, found: &Captures) -> Result<f64> {
    let value = number::parse(Pattern::value(found), spec.decimal)?;
    found.name("unit").map_or(Ok(value), |unit| in_unit(spec, value, unit.as_str().trim()))
}

fn from_json(spec: &manifest::Metric, value: &Value) -> Result<f64> {
    match value {
        Value::String(text) => number::parse(text, spec.decimal),
        Value::Null => Err("the value is null or not finite".to_owned()),
        _ => {
            value.as_f64().ok_or_else(|| format!("{} is not a number", clipped(&value.to_string())))
        }
    }
}

fn measured(builtin: Builtin, job: &Job, usage: Usage, power: Option<&Power>) -> Option<f64> {
    match builtin {
        Builtin::WallTime => Some(usage.wall_time.as_secs_f64()),
        Builtin::CpuTime => Some(usage.cpu_time.as_secs_f64()),
        Builtin::PeakMemory => Some(usage.peak_memory.as_mib()),
        Builtin::Power(figure) => power?.figure(figure),
        Builtin::Largest => job.tried.map(|value| value as f64),
    }
}

fn in_unit(spec: &manifest::Metric, value: f64, unit: &str) -> Result<f64> {
    let wanted = spec.unit.as_deref().unwrap_or(unit);
    units::convert(value, unit, wanted)
        .ok_or_else(|| format!("'{}' cannot be converted to {wanted}", clipped(unit)))
}

/// Every JSON object or array that starts a line, so that one document, one for each line, and
/// one among log lines are all found.
pub fn json_documents(text: &str) -> Vec<Value> {
    // Python writes these, and skipping their lines would hide a run that diverged.
    let text = regex!(r"-?\b(?:NaN|Infinity)\b").replace_all(text, "null");
    let (mut documents, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter();
        if rest.starts_with(['{', '['])
            && let Some(Ok(document)) = values.next()
        {
            documents.push(document);
            rest = &rest[values.byte_offset()..];
        }
        rest = rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
    }
    documents
}
