//! From a metric's samples and its baseline to a verdict.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::number::{brief, median};
use super::record::MetricRecord;
use crate::manifest::{self, Better, Summary, Tolerance, units};

const DEFAULT_TOLERANCE: Tolerance = Tolerance::Percent(5.0);

/// A case's blessed samples, by the name of the metric.
pub type Baseline = BTreeMap<String, Samples>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Samples {
    pub unit: Option<String>,
    pub samples: Vec<f64>,
}

impl Samples {
    /// The median in today's unit; `None` if the unit has changed to one of another kind.
    pub fn median_in(&self, unit: Option<&str>) -> Option<f64> {
        let median = median(&self.samples);
        self.unit
            .as_deref()
            .zip(unit)
            .map_or(Some(median), |(from, to)| units::convert(median, from, to))
    }
}

/// Summarises one or more samples, and says why they are a regression if they are one.
pub fn judge(
    metric: &manifest::Metric,
    samples: Vec<f64>,
    baseline: Option<f64>,
) -> (MetricRecord, Option<String>) {
    let value = median(&samples);
    let tolerance = metric.tolerance.unwrap_or(DEFAULT_TOLERANCE);
    let missed = metric.better.zip(baseline).filter(|&(better, baseline)| {
        let is_worse = match better {
            Better::Higher => value < baseline,
            Better::Lower => value > baseline,
        };
        is_worse && !tolerance.allows(baseline, value)
    });
    let record = MetricRecord {
        value,
        samples,
        unit: metric.unit.clone(),
        baseline,
        better: metric.better,
        regressed: missed.is_some(),
        declared: metric.place.is_some(),
        summary: Summary::Median,
        interval: None,
        improved: false,
        tolerance: metric.better.map(|_| tolerance),
        point: None,
    };
    let regression = missed.map(|(_, baseline)| {
        let unit = metric.unit.as_ref().map_or_else(String::new, |unit| format!(" {unit}"));
        let change = record
            .change()
            .map_or_else(String::new, |change| format!(" ({:+.1}%)", change * 100.0));
        format!(
            "{}: expected {}{unit} within {tolerance}, found {}{unit}{change}",
            metric.name,
            brief(baseline),
            brief(value)
        )
    });
    (record, regression)
}

/// `new` as it would be judged with `old` for its baseline.
pub fn rejudge(new: &MetricRecord, old: &MetricRecord) -> MetricRecord {
    let old = Samples { unit: old.unit.clone(), samples: old.samples.clone() };
    let baseline = old.median_in(new.unit.as_deref());
    let tolerance = new.tolerance.unwrap_or(DEFAULT_TOLERANCE);
    let moved = new.better.zip(baseline).filter(|(_, old)| !tolerance.allows(*old, new.value));
    let improved = moved.map(|(better, old)| (new.value > old) == (better == Better::Higher));
    let (regressed, improved) = (improved == Some(false), improved == Some(true));
    MetricRecord { baseline, regressed, improved, ..new.clone() }
}
