//! Line plots over a number, with one pair of axes for all panels.

use super::axis::{Axis, Scale};
use super::figure::{Drawing, Figure, MOST_PANELS, STROKES, shortened, stroke, text};
use super::results::{Mark, listing};
use crate::report::digits::brief;

const X_PIXELS: [f64; 2] = [74.0, 496.0];
const Y_PIXELS: [f64; 2] = [234.0, 10.0];
const HEIGHT: f64 = 278.0;
const MOST_CURVES: usize = 500;
/// A curve with more points has no dots.
const MOST_DOTS: usize = 32;
/// A curve keeps the extremes of each stretch of this many pixels.
const STRETCH: f64 = 2.0;

type Point = (f64, Mark);

/// It knows its places among the figure's facets and in its legend.
pub struct Curve {
    pub facet: usize,
    pub series: usize,
    pub points: Vec<Point>,
}

/// A stretch of the x axis, to be shaded.
#[derive(Clone, Copy)]
pub struct Band {
    pub span: [f64; 2],
    pub label: &'static str,
}

/// Of each pair, x comes first.
pub struct Lines<'a> {
    pub names: [&'a str; 2],
    pub scales: [Scale; 2],
    pub band: Option<Band>,
}

impl Lines<'_> {
    pub fn draw(&self, mut curves: Vec<Curve>, mut figure: Figure) -> Figure {
        let description = format!("{} over {}", figure.title, self.names[0]);
        figure.drawing = Drawing { class: "lines", description, panels: Vec::new() };
        self.keep_drawable(&mut curves, &mut figure);
        let Some(last_facet) = curves.iter().map(|curve| curve.facet).max() else { return figure };
        curves.iter_mut().for_each(|curve| curve.points.sort_by(|a, b| a.0.total_cmp(&b.0)));

        let points = || curves.iter().flat_map(|curve| &curve.points);
        let xs = points().map(|(x, _)| *x).chain(self.band.iter().flat_map(|band| band.span));
        let ys = points().flat_map(|(_, mark)| [mark.low, mark.value, mark.high]);
        let axes = [
            Axis::for_param(xs.collect(), self.scales[0], X_PIXELS),
            Axis::for_results(ys, self.scales[1], Y_PIXELS),
        ];
        let mut panels = vec![(self.frame(&axes), HEIGHT); last_facet + 1];
        // The grey ones lie beneath.
        curves.sort_by_key(|curve| curve.series < STROKES);
        for curve in &curves {
            let label = figure.legend.get(curve.series).map_or("", String::as_str);
            let tip = |x: f64| format!("{label} {}={}", self.names[0], brief(x));
            panels[curve.facet].0 += &curve.shapes(&axes, tip);
        }
        figure.drawing.panels = panels;
        figure
    }

    /// Drops what cannot be drawn, and notes it.
    fn keep_drawable(&self, curves: &mut Vec<Curve>, figure: &mut Figure) {
        let (mut lost, mut losers) = (0, Vec::new());
        for curve in curves.iter_mut() {
            let fits = |axis: usize, value: f64| self.scales[axis] != Scale::Log || value > 0.0;
            let before = curve.points.len();
            curve.points.retain(|(x, mark)| fits(0, *x) && fits(1, mark.value));
            lost += before - curve.points.len();
            let label = figure.legend.get(curve.series).filter(|label| !label.is_empty());
            losers.extend(label.filter(|_| curve.points.len() < before).cloned());
        }
        if lost > 0 {
            let points = if lost == 1 { "point" } else { "points" };
            let whose =
                if losers.is_empty() { String::new() } else { format!(": {}", listing(losers)) };
            figure.notes.push(format!(
                "Left out {lost} {points} at or below zero, which a log axis cannot show{whose}."
            ));
        }
        figure.note_limit(MOST_PANELS, figure.facets.len(), "panels");
        curves.retain(|curve| !curve.points.is_empty() && curve.facet < MOST_PANELS);
        figure.note_limit(MOST_CURVES, curves.len(), "curves");
        curves.truncate(MOST_CURVES);
        if let count @ 1.. = curves.iter().filter(|curve| curve.series >= STROKES).count() {
            let all = figure.legend.len();
            figure.notes.push(format!(
                "The legend names {STROKES} of {all} series. The other {count} curves are light grey."
            ));
        }
    }

    fn frame(&self, [x_axis, y_axis]: &[Axis; 2]) -> String {
        let ([left, right], [bottom, top]) = (X_PIXELS, Y_PIXELS);
        let mut svg = String::new();
        if let Some(Band { span, label }) = self.band {
            let [start, end] = span.map(|x| x_axis.at(x));
            let (width, height) = ((end - start).max(2.0), bottom - top);
            svg += &format!(
                r#"<rect class="band" x="{start:.1}" y="{top}" width="{width:.1}" height="{height}"/>"#
            );
            svg += &text("middle", start.midpoint(end), top - 5.0, label);
        }
        for (y, tick) in y_axis.ticks() {
            svg += &format!(r#"<path class="grid" d="M{left} {y:.1}H{right}"/>"#);
            svg += &text("end", left - 7.0, y + 4.0, &tick);
        }
        svg += &format!(r#"<path class="axis" d="M{left} {bottom}H{right}"/>"#);
        for (x, tick) in x_axis.level_ticks() {
            svg += &format!(r#"<path class="axis" d="M{x:.1} {bottom}v4"/>"#);
            svg += &text("middle", x, bottom + 17.0, &tick);
        }
        let x_name = shortened(&x_axis.named(self.names[0]), right - left);
        svg += &text("label middle", left.midpoint(right), bottom + 36.0, &x_name);
        let y_name = shortened(&y_axis.named(self.names[1]), HEIGHT);
        let y_name = text("label middle", -bottom.midpoint(top), 17.0, &y_name);
        svg + &format!("<g transform=\"rotate(-90)\">{y_name}</g>\n")
    }
}

impl Curve {
    fn shapes(&self, [x_axis, y_axis]: &[Axis; 2], tip: impl Fn(f64) -> String) -> String {
        let trace = |height: fn(&Mark) -> f64| {
            outline(self.points.iter().map(|(x, mark)| [x_axis.at(*x), y_axis.at(height(mark))]))
        };
        let list = |places: &[[f64; 2]]| {
            String::from_iter(places.iter().map(|[x, y]| format!("{x:.1},{y:.1} ")))
        };
        let mut svg = format!("<g class=\"{}\">", stroke(self.series));
        if self.series < STROKES && self.points.iter().any(|(_, mark)| mark.low < mark.high) {
            let mut edge = trace(|mark| mark.high);
            edge.extend(trace(|mark| mark.low).into_iter().rev());
            // The band of a lone point has no width.
            let shape = if self.points.len() == 1 { r#"polygon class="reach""# } else { "polygon" };
            svg += &format!(r#"<{shape} points="{}"/>"#, list(&edge));
        }
        svg += &format!(r#"<polyline points="{}"/>"#, list(&trace(|mark| mark.value)));
        let most_dots = if self.series < STROKES { MOST_DOTS } else { 1 };
        for (x, mark) in self.points.iter().filter(|_| self.points.len() <= most_dots) {
            let (cx, cy, tip) = (x_axis.at(*x), y_axis.at(mark.value), mark.tip(tip(*x).trim()));
            svg += &format!(r#"<circle cx="{cx:.1}" cy="{cy:.1}" r="3">{tip}</circle>"#);
        }
        svg + "</g>\n"
    }
}

/// Few enough places to draw, among them both ends and every spike.
fn outline(places: impl Iterator<Item = [f64; 2]>) -> Vec<[f64; 2]> {
    let places = Vec::from_iter(places);
    let mut kept = vec![places[0]];
    for stretch in places.chunk_by(|a, b| (a[0] / STRETCH).floor() == (b[0] / STRETCH).floor()) {
        let by_height = |a: &usize, b: &usize| stretch[*a][1].total_cmp(&stretch[*b][1]);
        let all = 0..stretch.len();
        let mut extremes = [all.clone().min_by(by_height), all.max_by(by_height)];
        extremes.sort();
        kept.extend(extremes.into_iter().flatten().map(|index| stretch[index]));
    }
    kept.push(places[places.len() - 1]);
    kept.dedup_by(|a, b| (a[0] - b[0]).abs() < STRETCH && a[1] == b[1]);
    kept
}
