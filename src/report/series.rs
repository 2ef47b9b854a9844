//! How one metric is written throughout a table: value, spread, interval and change.

use indexmap::IndexSet;

use super::digits::{Digits, brief};
use super::table::{Cell, Tone};
use crate::grouping::grouped;
use crate::manifest::{Spread, Style, Summary};
use crate::record::{CaseRecord, MetricRecord};

pub struct Series {
    pub heading: String,
    /// For the legend: what its manifests say that the metric means.
    pub descriptions: IndexSet<String>,
    digits: Digits,
    interval_digits: Digits,
    spread: Option<Spread>,
    /// False if the cases have different units, so that each cell needs its own.
    has_one_unit: bool,
}

impl Series {
    pub fn new<'a>(name: &str, metrics: impl Iterator<Item = &'a MetricRecord>) -> Self {
        Self::styled(name, metrics, &Style::default())
    }

    pub fn styled<'a>(
        name: &str,
        metrics: impl Iterator<Item = &'a MetricRecord>,
        style: &Style,
    ) -> Self {
        let (fixed, name, spread) = (style.digits.get(name), style.label(name), style.spread);
        let metrics = Vec::from_iter(metrics);
        let units = IndexSet::<_>::from_iter(metrics.iter().map(|metric| &metric.unit));
        let heading = match units.first() {
            Some(Some(unit)) if units.len() == 1 => format!("{name} ({unit})"),
            _ => name.to_owned(),
        };
        let with_sd = metrics.iter().filter(|metric| {
            spread.map_or(metric.summary == Summary::Mean, |spread| spread == Spread::Sd)
        });
        // A fourth digit says nothing of a value whose third is noise.
        let (noisy, steady): (Vec<&MetricRecord>, Vec<_>) = metrics.iter().partition(|metric| {
            deviation(metric).is_some_and(|sd| sd > metric.value.abs() / 100.0)
        });
        let digits = fixed
            .copied()
            .map_or_else(Digits::default, Digits::fixed)
            .widened(steady.iter().map(|metric| metric.value), 4)
            .widened(noisy.iter().map(|metric| metric.value), 3)
            .widened(with_sd.filter_map(|metric| deviation(metric)), 2);
        let ends = metrics.iter().filter_map(|metric| metric.interval).flatten();
        let interval_digits = digits.widened(ends, 3);
        let descriptions = metrics.iter().filter_map(|metric| metric.description.as_ref());
        let descriptions = descriptions.map(|text| format!("{name}: {text}")).collect();
        Self {
            heading,
            descriptions,
            digits,
            interval_digits,
            spread,
            has_one_unit: units.len() <= 1,
        }
    }

    /// Its value and spread, and how many of the case's attempts counted.
    pub fn of_case(&self, metric: &MetricRecord, case: &CaseRecord) -> Cell {
        self.counted(metric, case.counted().map(|(_, made)| made))
    }

    /// `attempts` is how many were made, if some of them were allowed to fail and did.
    pub fn counted(&self, metric: &MetricRecord, attempts: Option<usize>) -> Cell {
        let count = metric.samples.len();
        let sd = deviation(metric);
        let spread = match (self.spread, metric.summary) {
            (Some(Spread::Sd), _) | (None, Summary::Mean) => {
                sd.map(|sd| format!("± {}", self.digits.write_spread(sd)))
            }
            (Some(Spread::Ci), _) => self.ends(metric),
            (Some(Spread::None), _) => None,
            (None, _) if metric.value == 0.0 => sd.map(|sd| format!("±{}", brief(sd))),
            (None, _) => sd.map(|sd| format!("±{:.1}%", 100.0 * sd / metric.value.abs())),
        };
        let shows_count = self.spread.is_none() && metric.summary == Summary::Mean;
        let count = match attempts {
            Some(made) => Some(format!("({count} of {made})")),
            None => shows_count.then(|| format!("({count})")),
        };
        Cell {
            spread: Vec::from_iter(spread.into_iter().chain(count)).join(" "),
            number: Some(metric.value),
            ..self.with_unit(self.digits.write(metric.value), metric).into()
        }
    }

    pub fn interval(&self, metric: &MetricRecord) -> Option<Cell> {
        Some(self.with_unit(self.ends(metric)?, metric).into())
    }

    fn ends(&self, metric: &MetricRecord) -> Option<String> {
        let [low, high] = metric.interval?.map(|end| self.interval_digits.write(end));
        Some(format!("[{low}, {high}]"))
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
    legend_of(metrics, None)
}

/// The same for a table that chooses its spread.
pub fn legend_of<'a>(
    metrics: impl Iterator<Item = &'a MetricRecord>,
    spread: Option<Spread>,
) -> Option<String> {
    let mut summaries = grouped(metrics.map(|metric| (metric.summary, metric)));
    summaries.sort_by_cached_key(|summary, _| *summary == Summary::Mean);
    let part = |(name, metrics): (Summary, Vec<&MetricRecord>)| {
        let counts = || metrics.iter().map(|metric| metric.samples.len());
        let samples = match (counts().min()?, counts().max()?) {
            _ if spread.is_none() && metrics[0].summary == Summary::Mean => {
                return Some("mean ± sd (n)".to_owned());
            }
            (_, 0..=1) => return None,
            (fewest, most) if fewest == most => format!("{most} samples"),
            (fewest, most) => format!("{fewest} to {most} samples"),
        };
        Some(match spread {
            None => format!("{name} ±sd of {samples}"),
            Some(Spread::Sd) => format!("{name} ± sd of {samples}"),
            Some(Spread::Ci) if metrics.iter().any(|metric| metric.interval.is_some()) => {
                format!("{name} [95% CI] of {samples}")
            }
            Some(Spread::Ci) => format!("{name} of {samples}, too few for a 95% CI"),
            Some(Spread::None) => format!("{name} of {samples}"),
        })
    };
    summaries.into_iter().filter_map(part).reduce(|parts, part| format!("{parts}; {part}"))
}
