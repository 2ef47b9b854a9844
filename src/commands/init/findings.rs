//! The metrics in a program's output, each with a name of its own.

use std::collections::HashSet;

use indexmap::IndexMap;
use regex::regex;

use super::points::{Points, Repeats};
use super::units::{is_size, is_time};
use super::vocabulary::{Kind, MEMORY, ends_in, mentions};
use super::{csv, json, table, text};
use crate::grouping::grouped;
use crate::manifest::Decimal;
use crate::manifest::units::convert;
use crate::measure::{json_documents, median, parse_number};

const MOST_METRICS: usize = 12;

/// Bounds the search in output where every line has a new name.
pub const MOST_CANDIDATES: usize = 200;

/// The built-in metrics, and the names that templates and patterns have already.
pub const RESERVED: [&str; 9] =
    ["wall_time", "cpu_time", "peak_memory", "dir", "root", "env", "number", "value", "unit"];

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

    /// Each step times the same work again, unless the time is that since the start.
    pub fn takes_median(&self) -> bool {
        let is_running_total =
            mentions("elapsed total", &self.name) && self.points.values().all(|it| it.is_sorted());
        let is_memory = mentions(MEMORY, &self.name) && self.kind == Kind::Cost;
        self.repeats == Repeats::Steps
            && self.kind.depends_on_the_machine()
            && !is_running_total
            && !is_memory
    }

    /// One for each point.
    pub fn samples(&self) -> impl Iterator<Item = f64> {
        let takes_median = self.takes_median();
        self.points.values().map(move |it| if takes_median { median(it) } else { it[it.len() - 1] })
    }

    fn values(&self) -> impl Iterator<Item = f64> {
        self.points.values().flatten().copied()
    }

    /// It has several values, all the same.
    fn is_constant(&self) -> bool {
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
    fn adds_nothing_to(&self, other: &Self) -> bool {
        let is_summed_up = self.takes_median() && other.repeats == Repeats::None;
        let is_copy = self.name == other.name && self.values().eq(other.values());
        (&self.unit, self.points.len()) == (&other.unit, other.points.len())
            && (is_copy || (is_summed_up && self.name.ends_with(&other.name)))
    }

    /// Why it is not judged, although its name or unit has a direction.
    pub fn doubt(&self) -> Option<&'static str> {
        let is_timing = self.kind.depends_on_the_machine();
        if is_timing && self.repeats == Repeats::Unexplained {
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
    fn is_time_stamp(&self) -> bool {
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

#[derive(Default)]
pub struct Findings {
    pub metrics: IndexMap<String, Found>,
    /// The name of each, and the reason.
    pub left_out: Vec<(String, &'static str)>,
    /// How many more there were than a manifest gets.
    pub more: usize,
}

impl Findings {
    /// Keeps only the metrics that `reads_back` under their new names.
    pub fn of(output: &str, reads_back: impl Fn(&str, &Found) -> bool) -> Self {
        let lines = Vec::from_iter(output.lines());
        let mut all = json::find(&json_documents(output));
        // In JSON, a key and its value look like a label and a number.
        let is_json = |at: &usize| regex!(r#"['"]\s*:"#).is_match(lines[*at]);
        let mut taken =
            HashSet::from_iter((0..lines.len()).filter(is_json).filter(|_| !all.is_empty()));
        all.extend(csv::find(&lines, &mut taken));
        all.extend(table::find(&lines, &mut taken));
        all.extend(text::find(&lines, &taken));

        let groups = Vec::from_iter(all.iter().flat_map(|found| found.by.clone()));
        all.retain(|found| match found.kind {
            Kind::Unknown if found.is_constant() => false,
            Kind::Unknown if groups.contains(&found.name) => false,
            kind => kind != Kind::Setting && !found.is_time_stamp(),
        });
        let has_rate = all.iter().any(|found| found.kind == Kind::Speed);
        all.iter_mut().for_each(|found| found.is_beside_rate = has_rate);
        all.sort_by_key(|found| {
            (found.better().is_none(), found.unit.is_none() && found.kind == Kind::Unknown)
        });

        let mut findings = Self::default();
        for found in all {
            if findings.metrics.values().any(|kept| found.adds_nothing_to(kept)) {
                continue;
            }
            let wanted = match found.name.as_str() {
                "" | "value" => "value".to_owned(),
                name if RESERVED.contains(&name) => format!("printed_{name}"),
                name => name.to_owned(),
            };
            let name =
                free_name(&wanted, |it| findings.metrics.contains_key(it) || groups.contains(it));
            if !found.values().all(f64::is_finite) {
                findings.left_out.push((name, "it was NaN or infinite, which fails a case"));
            } else if findings.metrics.len() == MOST_METRICS {
                findings.more += 1;
            } else if reads_back(&name, &found) {
                findings.metrics.insert(name, found);
            } else {
                findings.left_out.push((name, "init could not write a metric that reads just it"));
            }
        }
        findings
    }
}

/// `wanted`, or else the first of `wanted_2`, `wanted_3` and so on that is not taken.
pub fn free_name(wanted: &str, is_taken: impl Fn(&String) -> bool) -> String {
    let (mut name, mut count) = (wanted.to_owned(), 1);
    while is_taken(&name) {
        count += 1;
        name = format!("{wanted}_{count}");
    }
    name
}
