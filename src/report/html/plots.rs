//! The plots that `[[plot]]` describes.

use super::axis::Scale;
use super::bars::{self, Bar};
use super::figure::{COLOURS, DASHES, Figure};
use super::lines::{Curve, Lines};
use super::results::{Datum, Results, listing};
use crate::grouping::grouped;
use crate::manifest::PlotSpec;
use crate::record::CaseRecord;
use crate::report::pivot::Key;

/// Each with its name.
pub fn figures(cases: &[CaseRecord]) -> Vec<(&str, Figure)> {
    let plots = grouped(cases.iter().flat_map(|case| specs(case).map(move |spec| (spec, case))));
    plots.into_iter().map(|(spec, cases)| (spec.name.as_str(), figure(spec, &cases))).collect()
}

pub fn specs(case: &CaseRecord) -> impl Iterator<Item = &PlotSpec> {
    case.planned.plots.iter().flatten()
}

pub fn is_plotted(case: &CaseRecord, metric: &str) -> bool {
    specs(case).flat_map(|spec| &spec.y).any(|name| name == metric)
}

fn figure(spec: &PlotSpec, cases: &[&CaseRecord]) -> Figure {
    let metrics = Vec::from_iter(spec.y.iter().map(String::as_str));
    let results = Results::of(cases, &metrics);
    let [mut series, facet] = [&spec.series, &spec.facet]
        .map(|names| Vec::from_iter(names.iter().map(|it| Key::Param(it))));
    let x = Key::Param(&spec.x);
    let numbers = results.data.iter().filter_map(|datum| number(x, datum)).count();
    let is_numeric = 2 * numbers >= results.data.len();
    let named = [&series[..], &facet].concat();
    let mut unnamed = if is_numeric { results.swept_beside(x, &named) } else { Vec::new() };
    unnamed.extend(results.unnamed(&[&[x], &named[..], &unnamed].concat()));
    let mut figure = results.figure(&spec.name);
    // As in a random search, where no two results would share a curve.
    let curves = || results.classes(&[&named[..], &unnamed].concat(), true).0.len();
    let is_scatter = is_numeric
        && !unnamed.is_empty()
        && results.data.len() > COLOURS
        && curves() == results.data.len();
    let names = Vec::from_iter(unnamed.iter().map(|key| key.heading())).join(", ");
    if is_scatter {
        figure.notes.push(format!("The dots also differ in {names}, so no line joins them."));
    } else if !unnamed.is_empty() {
        figure.notes.push(format!("Also split by {names}, which the plot does not name."));
        series.extend(unnamed);
    }

    let layout = Layout { results: &results, series: &series, facet: &facet, is_scatter };
    let scale = |is_log, otherwise| if is_log { Scale::Log } else { otherwise };
    if is_numeric {
        layout.lines(x, [spec.log_x, spec.log_y].map(|it| scale(it, Scale::Linear)), figure)
    } else {
        let remark = || format!("{} is not a number, so it has no log axis.", spec.x);
        figure.notes.extend(spec.log_x.then(remark));
        layout.bars(&[x], scale(spec.log_y, Scale::FromZero), figure)
    }
}

pub fn number(key: Key, datum: &Datum) -> Option<f64> {
    let Key::Param(name) = key else { return None };
    datum.entry.param(name)?.as_f64()
}

/// Which results share a colour, and which a panel.
pub struct Layout<'a> {
    pub results: &'a Results<'a>,
    pub series: &'a [Key<'a>],
    pub facet: &'a [Key<'a>],
    /// Each result is a curve of its own.
    pub is_scatter: bool,
}

impl Layout<'_> {
    pub fn lines(&self, x: Key, scales: [Scale; 2], mut figure: Figure) -> Figure {
        let results = self.results;
        let (legend, series) = self.strokes();
        let (facets, facet) = results.classes(self.facet, false);
        let mut unplaced = Vec::new();
        let points = results.data.iter().enumerate().filter_map(|(index, datum)| {
            let at = number(x, datum);
            unplaced.extend(at.is_none().then(|| datum.entry.name()));
            Some((
                (facet[index], series[index], self.is_scatter.then_some(index)),
                (at?, datum.mark),
            ))
        });
        let curve = |((facet, series, _), points)| Curve { facet, series, points };
        let curves = grouped(points).into_iter().map(curve).collect();
        if !unplaced.is_empty() {
            let (x, unplaced) = (x.heading(), listing(unplaced));
            figure.notes.push(format!("Left out, as {x} is not a number: {unplaced}."));
        }
        let lines =
            Lines { names: [results.label(x.heading()), &results.y_name()], scales, band: None };
        lines.draw(curves, Figure { legend, facets, ..figure })
    }

    /// The legend, and each datum's place in it. While there are enough of both, a series keeps
    /// its colour for all metrics, and they differ in their dashes.
    fn strokes(&self) -> (Vec<String>, Vec<usize>) {
        let (labels, classes) = self.results.classes(self.series, true);
        let (colours, colour) = self.results.classes(self.series, false);
        let (dashes, dash) = self.results.classes(&[], true);
        if !(2..=COLOURS).contains(&colours.len()) || !(2..=DASHES).contains(&dashes.len()) {
            return (labels, classes);
        }
        let strokes =
            Vec::from_iter(dash.iter().zip(colour).map(|(it, colour)| it * COLOURS + colour));
        let mut legend = vec![String::new(); dashes.len() * COLOURS];
        for (stroke, class) in strokes.iter().zip(classes) {
            legend[*stroke].clone_from(&labels[class]);
        }
        (legend, strokes)
    }

    pub fn bars(&self, x: &[Key], scale: Scale, figure: Figure) -> Figure {
        let results = self.results;
        let (mut legend, mut series) = results.classes(self.series, true);
        let (mut labels, mut label) = results.classes(x, false);
        // Bars have no dashes, so many series are told apart by their labels.
        if legend.len() > COLOURS {
            (labels, label) = results.classes(&[x, self.series].concat(), true);
            (legend, series) = results.classes(&[], false);
        }
        let (facets, facet) = results.classes(self.facet, false);
        let bars = results.data.iter().enumerate().map(|(index, datum)| Bar {
            facet: facet[index],
            series: series[index],
            label: labels[label[index]].clone(),
            mark: datum.mark,
            written: results.written(datum),
        });
        let x_name = Vec::from_iter(x.iter().map(|key| results.label(key.heading()))).join(", ");
        let figure = Figure { legend, facets, ..figure };
        bars::draw([&x_name, &results.y_name()], scale, bars.collect(), figure)
    }
}
