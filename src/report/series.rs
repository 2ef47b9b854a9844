//! How one metric is written throughout a table: value, spread, interval and change.

use indexmap::IndexSet;

use super::digits::{Digits, brief};
use super::table::{Cell, Tone};
use crate::manifest::Summary;
use crate::record::MetricRecord;

pub struct Series {
    pub heading: String,
    /// For the legend: what its manifests say that the metric means.
    pub descriptions: IndexSet<String>,
    digits: Digits,
    interval_digits: Digits,
    /// False if the cases have different units, so that each cell needs its own.
    has_one_unit: bool,
}

impl Series {
    pub fn new<'a>(name: &str, metrics: impl Iterator<Item = &'a MetricRecord>) -> Self {
        let metrics = Vec::from_iter(metrics);
        let units = IndexSet::<_>::from_iter(metrics.iter().map(|metric| &metric.unit));
        let heading = match units.first() {
            Some(Some(unit)) if units.len() == 1 => format!("{name} ({unit})"),
            _ => name.to_owned(),
        };
        let means = metrics.iter().filter(|metric| metric.summary == Summary::Mean);
        // A fourth digit says nothing of a value whose third is noise.
        let (noisy, steady): (Vec<&MetricRecord>, Vec<_>) = metrics.iter().partition(|metric| {
            deviation(metric).is_some_and(|sd| sd > metric.value.abs() / 100.0)
        });
        let digits = Digits::for_values(steady.iter().map(|metric| metric.value))
            .widened(noisy.iter().map(|metric| metric.value), 3)
            .widened(means.filter_map(|metric| deviation(metric)), 2);
        let ends = metrics.iter().filter_map(|metric| metric.interval).flatten();
        let interval_digits = digits.widened(ends, 3);
        let descriptions = metrics.iter().filter_map(|metric| metric.description.as_ref());
        let descriptions = descriptions.map(|text| format!("{name}: {text}")).collect();
        Self { heading, descriptions, digits, interval_digits, has_one_unit: units.len() <= 1 }
    }

    pub fn value(&self, metric: &MetricRecord) -> Cell {
        let count = metric.samples.len();
        let spread = match (metric.summary, deviation(metric)) {
            (Summary::Mean, Some(sd)) => format!("± {} ({count})", self.digits.write(sd)),
            (Summary::Mean, None) => format!("({count})"),
            (Summary::Median, Some(sd)) if metric.value == 0.0 => format!("±{}", brief(sd)),
            (Summary::Median, Some(sd)) => format!("±{:.1}%", 100.0 * sd / metric.value.abs()),
            (Summary::Median, None) => String::new(),
        };
        Cell { spread, ..self.with_unit(self.digits.write(metric.value), metric).into() }
    }

    pub fn interval(&self, metric: &MetricRecord) -> Option<Cell> {
        let [low, high] = metric.interval?.map(|end| self.interval_digits.write(end));
        Some(self.with_unit(format!("[{low}, {high}]"), metric).into())
    }

    fn with_unit(&self, text: String, metric: &MetricRecord) -> String {
        match &metric.unit {
            Some(unit) if !self.has_one_unit => format!("{text} {unit}"),
            _ => text,
        }
    }
}

/// The sample standard deviation, given two samples or more.
pub fn deviation(metric: &MetricRecord) -> Option<f64> {
    let count = metric.samples.len() as f64;
    let mean = metric.samples.iter().sum::<f64>() / count;
    let squares: f64 = metric.samples.iter().map(|sample| (sample - mean).powi(2)).sum();
    // Rounding in the mean would give equal samples a spread.
    let are_equal = metric.samples.windows(2).all(|pair| pair[0] == pair[1]);
    (count > 1.0).then(|| if are_equal { 0.0 } else { (squares / (count - 1.0)).sqrt() })
}

/// The change against the baseline, with the verdict if there is one.
pub fn change(metric: &MetricRecord) -> Option<Cell> {
    let change = difference(metric.baseline?, metric.value);
    Some(if metric.regressed {
        Cell::from(format!("regressed {change}")).toned(Tone::Bad)
    } else if metric.improved {
        Cell::from(format!("improved {change}")).toned(Tone::Good)
    } else {
        change.into()
    })
}

/// In percent, unless it is from zero.
pub fn difference(from: f64, to: f64) -> String {
    match 100.0 * (to - from) / from.abs() {
        percent if percent.is_finite() => format!("{percent:+.1}%"),
        _ => format!("{}{}", if to < from { '-' } else { '+' }, brief((to - from).abs())),
    }
}

/// Says what follows the values, if anything does.
pub fn legend<'a>(metrics: impl Iterator<Item = &'a MetricRecord>) -> Option<String> {
    let (means, medians): (Vec<_>, Vec<_>) =
        metrics.partition(|metric| metric.summary == Summary::Mean);
    let counts = || medians.iter().map(|metric| metric.samples.len());
    let medians = counts().min().zip(counts().max()).and_then(|counts| match counts {
        (_, 0..=1) => None,
        (fewest, most) if fewest == most => Some(format!("median ±sd of {most} samples")),
        (fewest, most) => Some(format!("median ±sd of {fewest} to {most} samples")),
    });
    let means = (!means.is_empty()).then(|| "mean ± sd (n)".to_owned());
    medians.into_iter().chain(means).reduce(|medians, means| format!("{medians}; {means}"))
}
