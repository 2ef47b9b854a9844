//! The charts of a metric that no plot shows: lines over a number, and bars for few results.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::axis::Scale;
use super::figure::Figure;
use super::plots::{Layout, is_plotted, number};
use super::results::Results;
use crate::record::CaseRecord;
use crate::report::pivot::Key;

/// With more than this, bars add nothing to a plot of the same results.
const MOST_BARS_BESIDE_A_PLOT: usize = 12;

/// Bars come before lines.
pub fn figures(cases: &[&CaseRecord], metric: &str) -> Vec<Figure> {
    let cases = Vec::from_iter(cases.iter().copied().filter(|case| !is_plotted(case, metric)));
    let metrics = [metric];
    let results = Results::of(&cases, &metrics);
    if results.data.is_empty() {
        return Vec::new();
    }
    let entries = Vec::from_iter(results.data.iter().map(|datum| &datum.entry));
    let [groups, params] = results.keys();
    let tables = || cases.iter().filter_map(|case| case.planned.table.as_ref());
    let varying = |names: IndexSet<_>| {
        let keys = names.into_iter().map(|name: &String| Key::Param(name));
        Vec::from_iter(keys.filter(|key| key.varies(&entries)))
    };
    let columns = varying(tables().flat_map(|table| &table.columns).collect());
    let mut rows = varying(tables().flat_map(|table| &table.rows).collect());
    rows.extend(results.unnamed(&[&rows[..], &columns].concat()));
    let has_table = tables().next().is_some();

    let mut figures = Vec::new();
    let keys =
        rows.iter().chain(&columns).chain(&groups).chain(params.iter().filter(|_| !has_table));
    if let Some(x) = x_key(&results, keys.copied(), &groups) {
        let series = results.unnamed(&[x]);
        if results.classes(&series, false).0.len() < entries.len() {
            let layout =
                Layout { results: &results, series: &series, facet: &[], is_scatter: false };
            figures.push(layout.lines(x, [Scale::Fitting; 2], results.figure(metric)));
        }
    }
    if figures.is_empty() || (groups.is_empty() && entries.len() <= MOST_BARS_BESIDE_A_PLOT) {
        if rows.is_empty() && !has_table {
            rows.push(Key::Case);
        }
        let layout = Layout { results: &results, series: &columns, facet: &[], is_scatter: false };
        figures.insert(0, layout.bars(&rows, Scale::FromZero, results.figure(metric)));
    }
    figures
}

/// Nothing, if there are no figures.
pub fn gallery(figures: impl Iterator<Item = Figure>) -> String {
    let figures = String::from_iter(figures.map(|figure| figure.html()));
    if figures.is_empty() { figures } else { format!("<div class=\"charts\">\n{figures}</div>\n") }
}

/// The numeric key to plot over: a group of `by` before a param, and then the one with most values.
fn x_key<'a>(
    results: &Results,
    keys: impl DoubleEndedIterator<Item = Key<'a>>,
    groups: &IndexSet<Key<'a>>,
) -> Option<Key<'a>> {
    let rank = |key: Key<'a>| {
        let values = results.data.iter().map(|it| number(key, it).map(|at| (at + 0.0).to_bits()));
        let count = values.collect::<Option<HashSet<_>>>()?.len();
        (count > 1).then_some(((groups.contains(&key), count), key))
    };
    keys.rev().filter_map(rank).max_by_key(|(rank, _)| *rank).map(|(_, key)| key)
}
