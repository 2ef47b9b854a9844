//! From a metric's samples and its baseline to a verdict.

use indexmap::IndexMap;
use regex::regex;

use super::baseline_file::Samples;
use super::statistics::{interval, summarise};
use crate::manifest::{Better, Metric, Summary, Tolerance, units};
use crate::plan::Case;
use crate::record::{MetricRecord, Point};

pub(super) const DEFAULT_TOLERANCE: Tolerance = Tolerance::Percent(5.0);

/// The fraction of the tolerance past which a value is measured again. Noise hides regressions as
/// often as it makes them up, so doubt starts well inside the tolerance.
const DOUBT: f64 = 0.4;

/// The samples of a metric, or of one of its points.
pub struct Series<'m> {
    pub metric: &'m Metric,
    pub point: Option<Point>,
    pub samples: Vec<f64>,
}

/// By the names that they are filed under.
pub type AllSeries<'m> = IndexMap<String, Series<'m>>;

/// The metric whose samples are filed under `name`, which may be that of a point.
pub fn metric_of<'m>(case: &Case<'m>, name: &str) -> Option<&'m Metric> {
    case.spec().metrics.iter().find(|metric| match name.strip_prefix(&metric.name) {
        Some("") => metric.by.iter().all(|group| group.is_optional),
        Some(rest) => rest.starts_with('[') && !metric.by.is_empty(),
        None => false,
    })
}

/// Summarises one or more samples, and sets them against the baseline if there is one.
pub(super) fn summarise_against(
    metric: &Metric,
    point: Option<Point>,
    samples: Vec<f64>,
    baseline: Option<&Samples>,
) -> MetricRecord {
    let record = MetricRecord {
        value: summarise(metric.summary, &samples),
        interval: interval(metric.summary, &samples),
        samples,
        unit: metric.unit.clone().filter(|unit| !unit.is_empty()),
        baseline: None,
        better: metric.better,
        regressed: false,
        declared: metric.place.is_some(),
        summary: metric.summary,
        improved: false,
        tolerance: metric.better.map(|_| metric.tolerance.unwrap_or(DEFAULT_TOLERANCE)),
        point,
        description: metric.description.clone(),
        against: None,
        compared: Vec::new(),
    };
    match baseline {
        Some(old) => record.against(&metric.name, &old.samples, old.unit.as_deref()),
        None => record,
    }
}

/// `new` as it would be judged with `old` for its baseline.
pub fn rejudge(metric: &str, new: &MetricRecord, old: &MetricRecord) -> MetricRecord {
    new.clone().against(metric, &old.samples, old.unit.as_deref())
}

impl MetricRecord {
    /// With the value that another summary gives, to be set beside a record that has that one.
    pub fn summarised_by(&self, summary: Summary) -> Self {
        if summary == self.summary || self.samples.is_empty() {
            return self.clone();
        }
        let (value, interval) =
            (summarise(summary, &self.samples), interval(summary, &self.samples));
        Self { value, interval, summary, ..self.clone() }
    }

    /// There is no baseline if the unit has come, gone, or changed to one of another kind.
    fn against(mut self, metric: &str, samples: &[f64], unit: Option<&str>) -> Self {
        let old = (!samples.is_empty()).then(|| summarise(self.summary, samples));
        self.baseline = match [unit, self.unit.as_deref()].map(Option::unwrap_or_default) {
            ["", ""] => old,
            ["", _] | [_, ""] => None,
            [from, to] => old.and_then(|old| units::convert(old, from, to)),
        };
        self.regressed = self.is_worse_past(1.0) == Some(true);
        self.improved = self.is_worse_past(1.0) == Some(false) && !self.is_void_time(metric);
        self
    }

    /// Whether a time has fallen to zero or less, as when the work was skipped or the clock failed.
    /// Without a unit, only its name shows that a metric is a time.
    pub fn is_void_time(&self, metric: &str) -> bool {
        let names_time = regex!(
            r"(?i)time(?:s?$|[_-])|latency|elapsed|duration|seconds|(?:^|[_-])(?:t|took|[mun]?secs?|[mun]s)(?:$|[_-])"
        );
        self.value <= 0.0
            && self.better == Some(Better::Lower)
            && self.baseline.is_some_and(|baseline| baseline > 0.0)
            && self.unit.as_deref().map_or_else(|| names_time.is_match(metric), units::is_time)
    }

    /// Whether the value is on the worse side, if it is past this fraction of the tolerance.
    fn is_worse_past(&self, fraction: f64) -> Option<bool> {
        let (better, baseline) = self.better.zip(self.baseline)?;
        let margin = match self.tolerance.unwrap_or(DEFAULT_TOLERANCE) {
            Tolerance::Percent(percent) => Tolerance::Percent(percent * fraction),
            Tolerance::Absolute(amount) => Tolerance::Absolute(amount * fraction),
        };
        (!margin.allows(baseline, self.value))
            .then_some((self.value < baseline) == (better == Better::Higher))
    }

    /// Whether it is near enough to a regression, or far enough into one, to be measured again.
    /// More samples cannot improve on the worst one.
    pub fn is_suspect(&self) -> bool {
        let worst = if self.better == Some(Better::Higher) { Summary::Min } else { Summary::Max };
        self.summary != worst && self.is_worse_past(DOUBT) == Some(true)
    }

    /// How far apart its samples are, if that is more than its tolerance.
    pub fn scatter(&self) -> Option<String> {
        let [low, high] = [Summary::Min, Summary::Max].map(|end| summarise(end, &self.samples));
        let tolerance =
            self.tolerance.filter(|it| !it.allows(self.value, self.value + (high - low)))?;
        let (low, high) = (brief(low), brief(high));
        Some(format!(
            "the samples spread from {low} to {high}, more than the tolerance of {tolerance}"
        ))
    }

    /// What was wanted and what was seen, if it has regressed.
    pub fn regression(&self) -> Option<String> {
        let (baseline, tolerance) = self.baseline.zip(self.tolerance).filter(|_| self.regressed)?;
        let unit = self.unit.as_ref().map_or_else(String::new, |unit| format!(" {unit}"));
        let percent = (self.value - baseline) / baseline.abs() * 100.0;
        let change = if percent.is_finite() { format!(" ({percent:+.1}%)") } else { String::new() };
        let (baseline, value) = (brief(baseline), brief(self.value));
        Some(format!("expected {baseline}{unit} within {tolerance}, found {value}{unit}{change}"))
    }
}

/// Six significant digits at most, for messages.
fn brief(number: f64) -> String {
    let rounded: f64 = format!("{number:.5e}").parse().unwrap_or(number);
    format!("{rounded:?}").trim_end_matches(".0").to_owned()
}
