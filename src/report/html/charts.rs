//! Which charts a table gets: lines over a numeric param, and bars where there are few results.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::{bars, lines, note};
use crate::manifest::Summary;
use crate::record::MetricRecord;
use crate::report::digits::brief;
use crate::report::entry::Entry;
use crate::report::layout::Sheet;
use crate::report::pivot::{Key, column_of, in_unit_of, row_keys, row_of};
use crate::report::series::deviation;
use crate::report::table::markup;

/// As many as the style sheet has.
pub const COLOURS: usize = 8;
const MOST_PLOTS: usize = 4;
const MOST_BARS: usize = 48;
/// With more than this, bars add nothing to a plot of the same results.
const MOST_BARS_BESIDE_A_PLOT: usize = 12;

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
        let (low, high) = match metric.summary {
            Summary::Median | Summary::Min | Summary::Max => {
                super::axis::extent(metric.samples.iter().copied())
            }
            Summary::Mean => {
                let sd = deviation(metric).unwrap_or(0.0);
                (metric.value - sd, metric.value + sd)
            }
        };
        let convert = |value| in_unit_of(value, metric, first);
        Some(Self { value: convert(metric.value)?, low: convert(low)?, high: convert(high)? })
    }

    /// What pointing at it shows.
    pub fn tip(self, label: &str) -> String {
        format!("<title>{}: {}</title>", markup(label), brief(self.value))
    }
}

pub fn render(sheet: &Sheet) -> String {
    gallery(sheet.metrics.iter().flat_map(|name| figures(sheet, name)))
}

/// Nothing, if there are no figures.
pub fn gallery(figures: impl Iterator<Item = String>) -> String {
    let figures = String::from_iter(figures);
    if figures.is_empty() { figures } else { format!("<div class=\"charts\">\n{figures}</div>\n") }
}

fn figures(sheet: &Sheet, name: &str) -> Vec<String> {
    let Some(first) = sheet.entries.iter().find_map(|entry| entry.trusted(name)) else {
        return Vec::new();
    };
    let marked = |entry| Some((entry, Mark::of(Entry::trusted(entry, name)?, first)?));
    let (entries, marks): (Vec<&Entry>, Vec<Mark>) =
        sheet.entries.iter().filter_map(marked).unzip();
    let mut rows = row_keys(sheet, &entries);
    rows.retain(|key| key.varies(&entries));
    let across = entries.iter().filter_map(|entry| Key::across(entry));
    let mut keys = IndexSet::<_>::from_iter(rows.iter().copied().chain(across));
    keys.retain(|key| key.varies(&entries));
    let caption = caption(name, first, marks.iter().any(|mark| mark.low < mark.high));

    let mut figures = Vec::new();
    if let Some(x) = x_key(sheet, &keys, &entries) {
        let others = Vec::from_iter(keys.iter().copied().filter(|key| !follows(*key, x, &entries)));
        let mut curves = IndexMap::<_, Vec<_>>::new();
        for (entry, mark) in entries.iter().zip(&marks) {
            let point = number(x, entry).map(|at| (at, *mark));
            curves.entry(row_of(entry, &others)).or_default().extend(point);
        }
        let curves = curves.into_iter().map(|(values, points)| (label(&others, &values), points));
        let mut curves = Vec::from_iter(curves);
        if curves.iter().any(|(_, points)| points.len() > 1) {
            let count = curves.len();
            for some in curves.chunks_mut(COLOURS).take(MOST_PLOTS) {
                let plot = lines::render(name, x.heading(), some, None);
                figures.push(figure(&caption, some.iter().map(|(label, _)| label), &plot));
            }
            let most = COLOURS * MOST_PLOTS;
            figures
                .extend((count > most).then(|| note(&format!("{name}: {most} of {count} lines"))));
        }
    }
    let wants_bars = sheet.groups.is_empty() && entries.len() <= MOST_BARS_BESIDE_A_PLOT;
    if !entries.is_empty() && (figures.is_empty() || wants_bars) {
        let rows = Vec::from_iter(rows);
        let (mut columns, mut clusters) = (IndexSet::new(), IndexMap::<_, Vec<_>>::new());
        for (entry, mark) in entries.iter().zip(&marks).take(MOST_BARS) {
            let row = match &sheet.title {
                Some(_) => label(&rows, &row_of(entry, &rows)),
                None => entry.name(),
            };
            clusters.entry(row).or_default().push((columns.insert_full(column_of(entry)).0, *mark));
        }
        let mut chart = bars::render(name, &clusters, &columns);
        if entries.len() > MOST_BARS {
            chart += &note(&format!("the first {MOST_BARS} of {} results", entries.len()));
        }
        figures.insert(0, figure(&caption, columns.iter(), &chart));
    }
    figures
}

fn number(key: Key, entry: &Entry) -> Option<f64> {
    let Key::Param(name) = key else { return None };
    entry.param(name)?.as_f64()
}

/// The numeric key to plot over: a group of `by` before a param, and then the one with most values.
fn x_key<'a>(sheet: &Sheet, keys: &IndexSet<Key<'a>>, entries: &[&Entry]) -> Option<Key<'a>> {
    let rank = |key: Key<'a>| {
        let values = entries.iter().map(|entry| number(key, entry).map(|at| (at + 0.0).to_bits()));
        let count = values.collect::<Option<HashSet<_>>>()?.len();
        (count > 1).then_some(((sheet.groups.contains(&key.heading()), count), key))
    };
    keys.iter().rev().filter_map(|key| rank(*key)).max_by_key(|(rank, _)| *rank).map(|(_, key)| key)
}

/// Whether `x` decides the key's value, as it does that of a param computed from it.
fn follows(key: Key, x: Key, entries: &[&Entry]) -> bool {
    let mut seen = HashMap::new();
    let mut agrees = |entry| *seen.entry(x.of(entry)).or_insert(key.of(entry)) == key.of(entry);
    key == x || (key != Key::Manifest && entries.iter().all(|entry| agrees(entry)))
}

/// Words speak for themselves; numbers and truth values need their param's name.
fn label(keys: &[Key], values: &[Option<String>]) -> String {
    let part = |(key, value): (&Key, &Option<String>)| {
        let value = value.as_ref()?;
        let is_mute = value.parse::<f64>().is_ok() || value.parse::<bool>().is_ok();
        Some(if is_mute { format!("{} {value}", key.heading()) } else { value.clone() })
    };
    Vec::from_iter(keys.iter().zip(values).filter_map(part)).join(", ")
}

pub fn caption(name: &str, metric: &MetricRecord, has_spread: bool) -> String {
    let better = metric.better.map(|better| format!("{better} is better"));
    let spread = has_spread.then_some(match metric.summary {
        Summary::Median => "median and range",
        Summary::Min => "min and range",
        Summary::Max => "max and range",
        Summary::Mean => "mean ± sd",
    });
    let remarks = [metric.unit.as_deref(), better.as_deref(), spread];
    let remarks = Vec::from_iter(remarks.into_iter().flatten());
    format!("<b>{}</b> <small>{}</small>", markup(name), markup(&remarks.join(" · ")))
}

pub fn figure<'a>(caption: &str, labels: impl Iterator<Item = &'a String>, chart: &str) -> String {
    let key = |(index, label): (usize, &String)| {
        format!("<li><i class=\"c{}\"></i>{}</li>", index % COLOURS, markup(label))
    };
    let legend = String::from_iter(labels.enumerate().filter(|(_, it)| !it.is_empty()).map(key));
    format!("<figure><figcaption>{caption}</figcaption><ul>{legend}</ul>\n{chart}</figure>\n")
}
