//! A line plot over a numeric param.

use super::axis::Axis;
use super::charts::Mark;
use crate::report::digits::brief;
use crate::report::table::markup;

const X_PIXELS: [f64; 2] = [58.0, 496.0];
const Y_PIXELS: [f64; 2] = [204.0, 10.0];
/// A curve with more points has no dots.
const MOST_DOTS: usize = 32;
/// A long curve is cut into this many stretches, of which each keeps its extremes.
const STRETCHES: usize = 150;

type Point = (f64, Mark);

/// With its label.
type Curve = (String, Vec<Point>);

/// A stretch of the x axis, to be shaded.
#[derive(Clone, Copy)]
pub struct Band {
    pub span: [f64; 2],
    pub label: &'static str,
}

/// There must be at least one curve.
pub fn render(name: &str, x_name: &str, curves: &mut [Curve], band: Option<Band>) -> String {
    let points = || curves.iter().flat_map(|(_, points)| points);
    let mut xs = Vec::from_iter(points().map(|(x, _)| *x));
    xs.extend(band.iter().flat_map(|band| band.span));
    xs.sort_by(f64::total_cmp);
    xs.dedup();
    let x_axis = match xs.len() {
        ..=1 => Axis::linear(xs.into_iter(), X_PIXELS),
        _ => Axis::for_param(&xs, X_PIXELS),
    };
    let ys = Vec::from_iter(points().flat_map(|(_, mark)| [mark.low, mark.high]));
    draw([x_name, name], [x_axis, Axis::for_results(&ys, Y_PIXELS)], curves, band)
}

/// The same over seconds, with both axes from zero.
pub fn over_time(name: &str, curves: &mut [Curve], band: Option<Band>) -> String {
    let points = || curves.iter().flat_map(|(_, points)| points);
    let x_axis = Axis::linear(points().map(|(x, _)| *x).chain([0.0]), X_PIXELS);
    let y_axis = Axis::linear(points().map(|(_, mark)| mark.high).chain([0.0]), Y_PIXELS);
    draw(["seconds", name], [x_axis, y_axis], curves, band)
}

fn draw(
    [x_name, name]: [&str; 2],
    [x_axis, y_axis]: [Axis; 2],
    curves: &mut [Curve],
    band: Option<Band>,
) -> String {
    curves.iter_mut().for_each(|(_, points)| points.sort_by(|a, b| a.0.total_cmp(&b.0)));
    let ([left, right], [bottom, top]) = (X_PIXELS, Y_PIXELS);
    let mut svg = format!(
        r#"<svg class="lines" viewBox="0 0 520 244" role="img" aria-label="{} over {}">"#,
        markup(name),
        markup(x_name)
    );
    if let Some(Band { span, label }) = band {
        let [start, end] = span.map(|x| x_axis.at(x).min(right));
        svg += &format!(
            r#"<rect class="band" x="{start:.1}" y="{top}" width="{:.1}" height="{}"/><text x="{:.1}" y="{}" text-anchor="middle">{label}</text>"#,
            (end - start).max(2.0),
            bottom - top,
            start.midpoint(end),
            top - 7.0
        );
    }
    for (y, text) in y_axis.ticks() {
        svg += &format!(
            r#"<path class="grid" d="M{left} {y:.1}H{right}"/><text x="{}" y="{:.1}" text-anchor="end">{text}</text>"#,
            left - 8.0,
            y + 4.0
        );
    }
    for (x, text) in x_axis.ticks() {
        svg += &format!(
            r#"<path class="grid" d="M{x:.1} {bottom}v4"/><text x="{x:.1}" y="221" text-anchor="middle">{text}</text>"#
        );
    }
    let scales = match y_axis.remark() {
        "" => x_axis.remark().to_owned(),
        remark => format!("{}; {}{remark}", x_axis.remark(), markup(name)),
    };
    svg += &format!(
        "<text class=\"label\" x=\"277\" y=\"240\" text-anchor=\"middle\">{}{scales}</text>\n",
        markup(x_name)
    );
    for (colour, (label, points)) in curves.iter().enumerate() {
        let tip = |x: f64| format!("{label} {x_name}={}", brief(x));
        svg += &format!("<g class=\"c{colour}\">{}</g>\n", curve(points, [&x_axis, &y_axis], tip));
    }
    svg + "</svg>"
}

fn curve(points: &[Point], [x_axis, y_axis]: [&Axis; 2], tip: impl Fn(f64) -> String) -> String {
    let points = outline(points);
    let place = |x: f64, y: f64| format!("{:.1},{:.1} ", x_axis.at(x), y_axis.at(y));
    let mut svg = String::new();
    if points.iter().any(|(_, mark)| mark.low < mark.high) {
        let upper = points.iter().map(|(x, mark)| place(*x, mark.high));
        let lower = points.iter().rev().map(|(x, mark)| place(*x, mark.low));
        svg += &format!(r#"<polygon points="{}"/>"#, String::from_iter(upper.chain(lower)));
    }
    let line = String::from_iter(points.iter().map(|(x, mark)| place(*x, mark.value)));
    svg += &format!(r#"<polyline points="{line}"/>"#);
    for (x, mark) in points.iter().filter(|_| points.len() <= MOST_DOTS) {
        let (cx, cy, tip) = (x_axis.at(*x), y_axis.at(mark.value), mark.tip(tip(*x).trim()));
        svg += &format!(r#"<circle cx="{cx:.1}" cy="{cy:.1}" r="3">{tip}</circle>"#);
    }
    svg
}

/// Few enough points to draw, among them both ends and every spike.
fn outline(points: &[Point]) -> Vec<Point> {
    let length = points.len().div_ceil(STRETCHES).max(1);
    let by_value = |a: &usize, b: &usize| points[*a].1.value.total_cmp(&points[*b].1.value);
    let extremes = (0..points.len()).step_by(length).flat_map(|start| {
        let stretch = start..points.len().min(start + length);
        [stretch.clone().min_by(by_value), stretch.max_by(by_value)]
    });
    let mut kept = Vec::from_iter(extremes.flatten().chain([0, points.len() - 1]));
    kept.sort_unstable();
    kept.dedup();
    kept.into_iter().map(|index| points[index]).collect()
}
