//! One metric that was found in the output, and whether it can be judged.

use indexmap::IndexMap;

use super::points::{Points, Repeats};
use super::units::{is_size, is_time};
use super::vocabulary::{Kind, MEMORY, ends_in, mentions};
use crate::grouping::grouped;
use crate::manifest::Decimal;
use crate::manifest::units::convert;
use crate::measure::{median, parse_number};

pub enum Source {
    Regex(String),
    Json(String),
    Csv(String),
}

pub struct Found {
    pub name: String,
    pub source: Source,
    pub heading: Option<String>,
    /// Its `where`.
    pub condition: Option<&'static str>,
    pub by: Vec<String>,
    /// For JSON and CSV, the key or the column of each name in `by`.
    pub keys: Vec<String>,
    pub kind: Kind,
    pub unit: Option<String>,
    pub unit_from: Option<String>,
    pub decimal: Option<Decimal>,
    pub repeats: Repeats,
    /// The values of each point, in `unit`.
    pub points: IndexMap<Vec<String>, Vec<f64>>,
    /// The output also has a rate.
    pub is_beside_rate: bool,
    /// The text around the last value.
    pub example: String,
}

impl Found {
    /// From numbers as they were printed, each with its unit. `None` if one cannot be read.
    pub fn new(
        name: &str,
        source: Source,
        printed: &[(&str, Option<&str>)],
        points: Points,
    ) -> Option<Self> {
        // The smallest unit, so that no value becomes a long fraction.
        let is_smaller = |a: &str, b: &str| convert(1.0, a, b).is_some_and(|size| size < 1.0);
        let units = printed.iter().filter_map(|(_, unit)| *unit);
        let unit = units.reduce(|least, unit| if is_smaller(unit, least) { unit } else { least });
        // A group of thousands never follows a lone zero.
        let may_group = !printed.iter().any(|(it, _)| it.trim_start_matches('-').starts_with("0,"));
        let decimals = [None, may_group.then_some(Decimal::Point), Some(Decimal::Comma)];
        let (decimal, values) = decimals.into_iter().find_map(|decimal| {
            let values = printed.iter().map(|(number, own)| {
                let value = parse_number(number, decimal).ok()?;
                own.zip(unit).map_or(Some(value), |(from, to)| convert(value, from, to))
            });
            Some((decimal, values.collect::<Option<Vec<f64>>>()?))
        })?;
        let keys = points.keys.into_iter().chain(std::iter::repeat(Vec::new()));
        Some(Self {
            name: name.to_owned(),
            source,
            heading: None,
            condition: None,
            keys: Vec::new(),
            by: points.by.into_iter().map(|(_, name)| name).collect(),
            kind: Kind::guess(name, unit),
            unit: unit.map(str::to_owned),
            unit_from: None,
            decimal,
            repeats: points.repeats,
            points: grouped(keys.zip(values)),
            is_beside_rate: false,
            example: String::new(),
        })
    }

    /// Each step times the same work again, unless it gives memory or the time since the start.
    fn times_steps(&self) -> bool {
        let grows = self.points.values().all(|values| values.is_sorted());
        let is_total =
            mentions(MEMORY, &self.name) || (grows && mentions("elapsed total", &self.name));
        self.repeats == Repeats::Steps
            && (self.kind == Kind::Speed || (self.kind == Kind::Cost && !is_total))
    }

    pub fn takes_median(&self) -> bool {
        self.times_steps() && self.points.values().all(|values| are_alike(values))
    }

    /// One for each point.
    pub fn samples(&self) -> impl Iterator<Item = f64> {
        let takes_median = self.takes_median();
        self.points.values().map(move |it| if takes_median { median(it) } else { it[it.len() - 1] })
    }

    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.points.values().flatten().copied()
    }

    /// It has several values, all the same.
    pub fn is_constant(&self) -> bool {
        self.values().count() > 1 && self.values().zip(self.values().skip(1)).all(|(a, b)| a == b)
    }

    /// A run that is set to last some seconds shows its speed only in the rate.
    fn may_be_fixed_length(&self) -> bool {
        let is_whole = |value| {
            let seconds = convert(value, self.unit.as_deref().unwrap_or("s"), "s");
            seconds.is_some_and(|it| it > 0.5 && (it - it.round()).abs() < 0.05)
        };
        self.is_beside_rate
            && self.kind == Kind::Cost
            && mentions("total duration elapsed runtime", &self.name)
            && self.samples().all(is_whole)
    }

    /// Whether `other` sums up its steps, or has its very values.
    pub fn adds_nothing_to(&self, other: &Self) -> bool {
        let is_summed_up = self.takes_median() && other.repeats == Repeats::None;
        let is_copy = self.name == other.name && self.values().eq(other.values());
        (&self.unit, self.points.len()) == (&other.unit, other.points.len())
            && (is_copy || (is_summed_up && self.name.ends_with(&other.name)))
    }

    /// Why it is not judged, although its name or unit has a direction.
    pub fn doubt(&self) -> Option<&'static str> {
        let is_timing = self.kind.depends_on_the_machine();
        if (is_timing && self.repeats == Repeats::Unexplained)
            || self.times_steps() != self.takes_median()
        {
            Some("if all its values are of one thing")
        } else if is_timing && self.samples().any(|value| value <= 0.0) {
            Some("once it is large enough not to be printed as zero")
        } else if self.may_be_fixed_length() {
            Some("unless the run is set to last this long")
        } else if ends_in("precision error err map", &self.name)
            && self.unit.is_none()
            && self.samples().all(|value| value.fract() == 0.0)
        {
            Some("if it is a result, and not a setting or a code")
        } else {
            None
        }
    }

    pub fn better(&self) -> Option<&'static str> {
        self.kind.better().filter(|_| self.doubt().is_none())
    }

    /// Whether its values are the time since 1970, in seconds or a thousandth of the unit before.
    pub fn is_time_stamp(&self) -> bool {
        let is_now = |value: f64| {
            let unit = self.unit.as_deref().filter(|unit| is_time(unit));
            let is_recent = |seconds| (1.2e9..2.5e9).contains(&seconds);
            match unit.and_then(|unit| convert(value, unit, "s")) {
                Some(seconds) => is_recent(seconds),
                None => [1.0, 1e3, 1e6, 1e9].into_iter().any(|scale| is_recent(value / scale)),
            }
        };
        self.kind != Kind::Speed
            && !self.unit.as_deref().is_some_and(|unit| is_size(unit) || unit.contains('/'))
            && self.samples().all(is_now)
    }
}

/// Whether the steps after the first, which warms up, are mostly within a factor of four.
fn are_alike(values: &[f64]) -> bool {
    let mut later = values[1..].to_vec();
    later.sort_by(f64::total_cmp);
    let quarter = later.len() / 4;
    later.len() < 2 || later[later.len() - 1 - quarter] <= 4.0 * later[quarter]
}
