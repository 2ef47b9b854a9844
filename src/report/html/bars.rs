//! Bar charts, with one axis for all panels. The bars lie flat, which leaves room for long names.

use super::axis::{Axis, Scale};
use super::figure::{Drawing, Figure, MOST_PANELS, PANEL_WIDTH, shortened, stroke, text, width};
use super::results::{Mark, listing};
use crate::grouping::grouped;

const MOST_BARS: usize = 48;
const WIDEST_LABEL: f64 = 224.0;

/// It knows its places among the figure's facets and in its legend.
pub struct Bar {
    pub facet: usize,
    pub series: usize,
    /// Bars with one label stand together.
    pub label: String,
    pub mark: Mark,
    /// Its value as text.
    pub written: String,
}

/// `names` say what the labels and the values are.
pub fn draw(names: [&str; 2], scale: Scale, mut bars: Vec<Bar>, mut figure: Figure) -> Figure {
    let is_lost = |bar: &mut Bar| scale == Scale::Log && bar.mark.value <= 0.0;
    let lost = Vec::from_iter(bars.extract_if(.., is_lost).map(|bar| bar.label));
    if !lost.is_empty() {
        let lost = listing(lost);
        figure.notes.push(format!("Left out, as a log axis cannot show zero or less: {lost}."));
    }
    figure.note_limit(MOST_PANELS, figure.facets.len(), "panels");
    let mut facets = Vec::from_iter(figure.facets.iter().take(MOST_PANELS).map(|_| Vec::new()));
    bars.iter().filter(|bar| bar.facet < MOST_PANELS).for_each(|bar| facets[bar.facet].push(bar));
    figure.note_limit(MOST_BARS, facets.iter().map(Vec::len).max().unwrap_or(0), "bars");
    facets.iter_mut().for_each(|bars| bars.truncate(MOST_BARS));

    let description = format!("Bar chart of {}", figure.title);
    figure.drawing = Drawing { class: "bars", description, panels: Vec::new() };
    let shown = || facets.iter().flatten();
    if shown().next().is_some() {
        let widest = shown().map(|bar| width(&bar.label)).fold(width(names[0]), f64::max);
        let left = 16.0 + widest.min(WIDEST_LABEL);
        // With half the value in view, a bar on a log axis has a length.
        let ends = shown().flat_map(|Bar { mark, .. }| [mark.low, mark.value / 2.0, mark.high]);
        let axis = Axis::for_results(ends, scale, [left, PANEL_WIDTH - 56.0]);
        let panels = facets.iter().map(|bars| panel(names, &axis, left, bars, &figure.legend));
        figure.drawing.panels = panels.collect();
    }
    figure
}

fn panel(
    names: [&str; 2],
    axis: &Axis,
    left: f64,
    bars: &[&Bar],
    legend: &[String],
) -> (String, f64) {
    let thickness = (170.0 / bars.len() as f64).clamp(13.0, 24.0);
    let (mut shapes, mut top) = (String::new(), 6.0);
    for (label, cluster) in grouped(bars.iter().map(|bar| (&bar.label, bar))) {
        let middle = top + thickness * cluster.len() as f64 / 2.0;
        shapes += &text("label end", left - 8.0, middle + 3.0, &shortened(label, WIDEST_LABEL));
        for Bar { series, mark, written, .. } in cluster {
            let [zero, end, low, high] = [0.0, mark.value, mark.low, mark.high].map(|x| axis.at(x));
            let middle = top + thickness / 2.0 - 1.0;
            shapes += &format!(
                r#"<rect class="bar {}" x="{:.1}" y="{top:.1}" width="{:.1}" height="{:.1}" rx="2">{}</rect>"#,
                stroke(*series),
                zero.min(end),
                (end - zero).abs(),
                thickness - 2.0,
                mark.tip(format!("{label} {}", legend[*series]).trim())
            );
            if low < high {
                shapes +=
                    &format!(r#"<path class="whisker" d="M{low:.1} {middle:.1}H{high:.1}"/>"#);
            }
            shapes += &(text("value", high.max(zero) + 5.0, middle + 4.0, written) + "\n");
            top += thickness;
        }
        top += 8.0;
    }
    let mut frame = String::new();
    for (x, tick) in axis.level_ticks() {
        frame += &format!(r#"<path class="grid" d="M{x:.1} 0V{top:.1}"/>"#);
        frame += &text("middle", x, top + 14.0, &tick);
    }
    let name = shortened(&axis.named(names[1]), PANEL_WIDTH - left);
    frame += &text("label middle", left.midpoint(PANEL_WIDTH - 56.0), top + 32.0, &name);
    frame += &text("end", left - 8.0, top + 32.0, &shortened(names[0], WIDEST_LABEL));
    (frame + &shapes, top + 40.0)
}
