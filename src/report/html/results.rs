//! The results that a figure shows, and what tells them apart.

use indexmap::{IndexMap, IndexSet};

use super::axis::extent;
use super::figure::Figure;
use crate::grouping::grouped;
use crate::manifest::{Style, Summary};
use crate::record::{CaseRecord, MetricRecord};
use crate::report::digits::{Digits, brief};
use crate::report::entry::{Entry, is_trusted};
use crate::report::layout::style_of;
use crate::report::pivot::{Key, in_unit_of, row_of};
use crate::report::series::deviation;
use crate::report::table::markup;

/// A note counts the names past this many.
const MOST_NAMES: usize = 5;

/// A result, and how far its samples reach.
#[derive(Clone, Copy)]
pub struct Mark {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Mark {
    /// In the unit of `first`, if it can be.
    pub fn of(metric: &MetricRecord, first: &MetricRecord) -> Option<Self> {
        let (low, high) = if metric.summary == Summary::Mean {
            let sd = deviation(metric).unwrap_or(0.0);
            ((metric.value - sd).max(f64::MIN), (metric.value + sd).min(f64::MAX))
        } else {
            extent(metric.samples.iter().copied().chain([metric.value]))
        };
        let convert = |value| in_unit_of(value, metric, first);
        Some(Self { value: convert(metric.value)?, low: convert(low)?, high: convert(high)? })
    }

    /// What pointing at it shows.
    pub fn tip(self, label: &str) -> String {
        format!("<title>{}: {}</title>", markup(label), brief(self.value))
    }
}

pub struct Datum<'a> {
    pub entry: Entry<'a>,
    pub metric: &'a str,
    pub mark: Mark,
}

pub struct Results<'a> {
    /// Those of one case and metric are adjacent.
    pub data: Vec<Datum<'a>>,
    metrics: &'a [&'a str],
    cases: &'a [&'a CaseRecord],
    /// It gives the unit.
    first: Option<&'a MetricRecord>,
    /// That of the cases' table.
    style: Style,
    /// The cases that lack a metric or an attempt, each with the reason.
    absent: Vec<String>,
}

impl<'a> Results<'a> {
    /// There must be a case.
    pub fn of(cases: &'a [&'a CaseRecord], metrics: &'a [&'a str]) -> Self {
        let (mut data, mut first, mut absent) = (Vec::new(), None, Vec::new());
        for (case, &metric) in cases.iter().flat_map(|it| metrics.iter().map(move |m| (it, m))) {
            let mut entries = Entry::points(case, &[metric]);
            entries.push(Entry::whole(case));
            let before = data.len();
            data.extend(entries.into_iter().filter_map(|entry| {
                let record = entry.trusted(metric)?;
                Some(Datum { mark: Mark::of(record, first.get_or_insert(record))?, entry, metric })
            }));
            if !is_trusted(case) {
                absent.push(format!("{} ({})", case.planned.name, case.verdict.status));
            } else if data.len() == before {
                absent.push(format!("{} (no {metric} to compare)", case.planned.name));
            } else if let Some((counted, made)) = case.counted() {
                absent.push(format!(
                    "{} ({} of {made} attempts)",
                    case.planned.name,
                    made - counted
                ));
            }
        }
        Self { data, metrics, cases, first, style: style_of(cases.iter().copied()), absent }
    }

    /// What the table calls a metric, a param or a value.
    pub fn label<'n>(&'n self, name: &'n str) -> &'n str {
        self.style.label(name)
    }

    /// With the table's digits, if it sets them.
    pub fn written(&self, datum: &Datum) -> String {
        let digits = self.style.digits.get(datum.metric).copied().map(Digits::fixed);
        digits.map_or_else(|| brief(datum.mark.value), |it| it.write(datum.mark.value))
    }

    pub fn y_name(&self) -> String {
        let names = Vec::from_iter(self.metrics.iter().map(|name| self.label(name)));
        with_unit(&names.join(", "), self.first)
    }

    /// With no drawing yet.
    pub fn figure(&self, name: &str) -> Figure {
        let records = self.data.iter().filter_map(|it| it.entry.trusted(it.metric));
        let left_out = (!self.absent.is_empty()).then(|| listing(self.absent.clone()));
        Figure {
            title: self.label(name).to_owned(),
            subtitle: subtitle(records),
            notes: Vec::from_iter(left_out.map(|cases| format!("Left out: {cases}."))),
            ..Figure::default()
        }
    }

    /// What tells a datum from those of other metrics, if asked, and other values of the keys.
    /// It gives the distinct labels, and each datum's place among them.
    pub fn classes(&self, keys: &[Key], by_metric: bool) -> (Vec<String>, Vec<usize>) {
        let mut classes = IndexSet::new();
        let metric = |it: &Datum<'a>| (by_metric && self.metrics.len() > 1).then_some(it.metric);
        let class = |it| classes.insert_full((metric(it), row_of(&it.entry, keys))).0;
        let places = self.data.iter().map(class).collect();
        let part = |(key, value): (&Key, &Option<String>)| {
            Some(self.style.label_alone(key.heading(), value.as_ref()?))
        };
        let label = |(metric, row): &(Option<&str>, Vec<_>)| {
            let metric = metric.map(|name| self.label(name).to_owned());
            Vec::from_iter(keys.iter().zip(row).filter_map(part).chain(metric)).join(", ")
        };
        (classes.iter().map(label).collect(), places)
    }

    /// The groups of `by`, and the params.
    pub fn keys(&self) -> [IndexSet<Key<'a>>; 2] {
        let groups = self.data.iter().flat_map(|it| it.entry.by).flat_map(IndexMap::keys);
        let params = self.cases.iter().flat_map(|case| case.planned.params.keys());
        [groups.map(|it| Key::Param(it)).collect(), params.map(|it| Key::Param(it)).collect()]
    }

    /// The keys that it takes, besides those named, to keep different results apart.
    pub fn unnamed(&self, named: &[Key<'a>]) -> Vec<Key<'a>> {
        let [groups, params] = self.keys();
        let origins = [Key::Profile, Key::Manifest, Key::Machine, Key::Run, Key::Case];
        // Two cases are two curves, even if they print different steps.
        let of_cases = Vec::from_iter(named.iter().copied().filter(|key| !groups.contains(key)));
        let mut found = self.telling_apart(&of_cases, params.into_iter().chain(origins), true);
        found.extend(self.telling_apart(&[named, &found].concat(), groups.into_iter(), false));
        found
    }

    /// The swept params that change along `x`, as where each optimiser has rates of its own.
    pub fn swept_beside(&self, x: Key, named: &[Key<'a>]) -> Vec<Key<'a>> {
        // A case's name has its swept params, and not those computed from them.
        let is_swept = |key: &Key| {
            let marks = ['[', ','].map(|before| format!("{before}{}=", key.heading()));
            self.cases.iter().any(|case| marks.iter().any(|it| case.planned.name.contains(it)))
        };
        let [_, params] = self.keys();
        if !is_swept(&x) {
            return Vec::new();
        }
        self.telling_apart(named, params.into_iter().filter(|key| *key != x && is_swept(key)), true)
    }

    fn telling_apart(
        &self,
        known: &[Key],
        candidates: impl Iterator<Item = Key<'a>>,
        is_by_case: bool,
    ) -> Vec<Key<'a>> {
        let mut data = Vec::from_iter(&self.data);
        data.dedup_by(|a, b| is_by_case && std::ptr::eq(a.entry.case, b.entry.case));
        let cells = |found: &[Key]| {
            let cell = |it: &Datum<'a>| {
                ((!is_by_case).then_some(it.metric), row_of(&it.entry, known.iter().chain(found)))
            };
            grouped(data.iter().map(|it| (cell(it), &it.entry)))
        };
        let (mut found, mut sharing) = (Vec::new(), cells(&[]));
        for key in candidates {
            if sharing.values().any(|entries| key.varies(entries)) {
                found.push(key);
                sharing = cells(&found);
            }
        }
        found
    }
}

pub fn with_unit(name: &str, metric: Option<&MetricRecord>) -> String {
    match metric.and_then(|metric| metric.unit.as_ref()) {
        Some(unit) => format!("{name} ({unit})"),
        None => name.to_owned(),
    }
}

/// Which way is better, and what the bands mean.
pub fn subtitle<'a>(metrics: impl Iterator<Item = &'a MetricRecord> + Clone) -> String {
    let (fewest, most) = extent(metrics.clone().map(|metric| metric.samples.len() as f64));
    let count = if fewest < most { format!("{fewest} to {most}") } else { most.to_string() };
    let kinds = IndexSet::<_>::from_iter(metrics.clone().map(|metric| match metric.summary {
        Summary::Mean => "mean ± sd".to_owned(),
        other => format!("{other} and range"),
    }));
    let spread = |kind| format!("{kind} of {count} samples");
    let better = metrics.clone().next().and_then(|metric| metric.better);
    let better = better.filter(|_| metrics.clone().all(|metric| metric.better == better));
    let remarks = better.map(|better| format!("{better} is better")).into_iter();
    Vec::from_iter(remarks.chain(kinds.into_iter().filter(|_| most > 1.0).map(spread))).join(" · ")
}

/// The first few distinct names, and how many more there are.
pub fn listing(names: Vec<String>) -> String {
    let mut names = Vec::from_iter(IndexSet::<_>::from_iter(names));
    if names.len() > MOST_NAMES {
        let rest = names.split_off(MOST_NAMES);
        names.push(format!("and {} more", rest.len()));
    }
    names.join("; ")
}
