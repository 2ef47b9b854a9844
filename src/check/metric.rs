//! One sample of a metric from one attempt.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::number::{self, finite, median};
use super::output::{Output, Result, clipped};
use crate::execute::{Attempt, Usage};
use crate::manifest::{self, Builtin, Pattern, Scope, Take, Tolerance, units};
use crate::plan::{Job, Metric, Origin};

pub type Sample<'m> = (&'m manifest::Metric, f64);

/// The samples of all metrics, and the reasons for which they fail the attempt.
pub fn sample_all<'m>(job: &Job<'m>, attempt: &Attempt) -> (Vec<Sample<'m>>, Vec<String>) {
    let (mut samples, mut problems, mut missing) = (Vec::new(), Vec::new(), Vec::<&str>::new());
    let mut scope = job.scope.clone();
    for rule in &job.checks.metrics {
        let name = &rule.spec.name;
        if missing.iter().any(|missing| rule.spec.uses(missing)) {
            missing.push(name);
            continue;
        }
        let taken = sample(rule, attempt, &scope).inspect_err(|_| missing.push(name));
        let checked = taken.and_then(|value| {
            scope.set(name, value);
            samples.push((rule.spec, value));
            check_bounds(rule, value)
        });
        problems.extend(checked.err().map(|problem| format!("{name}: {problem}")));
    }
    (samples, problems)
}

/// `scope` holds the params and the samples taken so far.
pub fn sample(metric: &Metric, attempt: &Attempt, scope: &Scope) -> Result<f64> {
    let spec = metric.spec;
    let mut values = Values::new(spec.take);
    match &metric.origin {
        Origin::Regex(pattern, input) => {
            Output::of(attempt, input)?
                .each_match(pattern, |found| values.add(from_match(spec, found)))?;
            let sample =
                values.sample().map_err(|problem| format!("{problem}, in a match of {pattern}"))?;
            sample.ok_or_else(|| format!("no match of {pattern}"))
        }
        Origin::Json(pointer, input) => {
            for document in json_documents(&Output::of(attempt, input)?.text()?) {
                document
                    .pointer(pointer)
                    .into_iter()
                    .for_each(|value| values.add(from_json(spec, value)));
            }
            let sample = values.sample().map_err(|problem| format!("{problem}, at {pointer}"))?;
            sample.ok_or_else(|| format!("found no JSON with a value at {pointer}"))
        }
        Origin::Formula(formula) => {
            let value = formula
                .evaluate(scope)
                .map_err(|error| format!("{} ({})", error.message, formula.place))?;
            value.as_f64().ok_or_else(|| {
                format!("the formula gives {value}, not a number ({})", formula.place)
            })
        }
        Origin::Builtin(builtin) => {
            in_unit(spec, from_usage(*builtin, attempt.usage), builtin.unit())
        }
    }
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

fn from_usage(builtin: Builtin, usage: Usage) -> f64 {
    match builtin {
        Builtin::WallTime => usage.wall_time.as_secs_f64(),
        Builtin::CpuTime => usage.cpu_time.as_secs_f64(),
        Builtin::PeakMemory => usage.peak_memory.as_mib(),
    }
}

fn in_unit(spec: &manifest::Metric, value: f64, unit: &str) -> Result<f64> {
    let wanted = spec.unit.as_deref().unwrap_or(unit);
    units::convert(value, unit, wanted)
        .ok_or_else(|| format!("'{}' cannot be converted to {wanted}", clipped(unit)))
}

/// Every JSON object or array that starts a line, so that one document, one for each line, and
/// one among log lines are all found.
fn json_documents(text: &str) -> Vec<Value> {
    // Python writes these, and skipping their lines would hide a run that diverged.
    static NOT_FINITE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"-?\b(?:NaN|Infinity)\b").expect("the pattern is valid"));
    let text = NOT_FINITE.replace_all(text, "null");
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

/// Folds matches into a sample as they come. Only a median needs them all.
struct Values {
    take: Take,
    count: usize,
    kept: Result<Vec<f64>>,
}

impl Values {
    fn new(take: Take) -> Self {
        Self { take, count: 0, kept: Ok(Vec::new()) }
    }

    fn add(&mut self, value: Result<f64>) {
        let Ok(kept) = &mut self.kept else { return };
        let value = match value.and_then(finite) {
            Ok(value) => value,
            Err(problem) => return self.kept = Err(problem),
        };
        self.count += 1;
        match (kept.first_mut(), self.take) {
            (None, _) | (_, Take::Median) => kept.push(value),
            (Some(_), Take::First) => {}
            (Some(so_far), Take::Last) => *so_far = value,
            (Some(so_far), Take::Min) => *so_far = so_far.min(value),
            (Some(so_far), Take::Max) => *so_far = so_far.max(value),
            (Some(so_far), Take::Sum | Take::Mean) => *so_far += value,
        }
    }

    fn sample(self) -> Result<Option<f64>> {
        let kept = self.kept?;
        let sample = kept.first().map(|first| match self.take {
            Take::Median => median(&kept),
            Take::Mean => first / self.count as f64,
            _ => *first,
        });
        sample.map(finite).transpose()
    }
}
