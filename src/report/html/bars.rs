//! A bar chart. The bars lie flat, which leaves room for long names.

use indexmap::{IndexMap, IndexSet};

use super::axis::Axis;
use super::charts::{COLOURS, Mark};
use crate::report::digits::brief;
use crate::report::table::markup;

const WIDTH: f64 = 520.0;
const LONGEST_LABEL: usize = 34;

/// Each cluster has a label, and bars that know their place in `columns`.
pub fn render(
    name: &str,
    clusters: &IndexMap<String, Vec<(usize, Mark)>>,
    columns: &IndexSet<String>,
) -> String {
    let longest = clusters.keys().map(|label| label.chars().count()).max().unwrap_or(0);
    let left = 16.0 + 6.6 * longest.min(LONGEST_LABEL) as f64;
    let marks = || clusters.values().flatten().map(|(_, mark)| mark);
    let ends = marks().flat_map(|mark| [mark.low, mark.high, 0.0]);
    let axis = Axis::linear(ends, [left, WIDTH - 56.0]);
    let thickness = (170.0 / marks().count() as f64).clamp(13.0, 24.0);

    let (mut shapes, mut top) = (String::new(), 6.0);
    for (label, bars) in clusters {
        shapes += &format!(
            r#"<text class="label" x="{:.1}" y="{:.1}" text-anchor="end">{}</text>"#,
            left - 8.0,
            top + thickness * bars.len() as f64 / 2.0 + 3.0,
            markup(&shortened(label))
        );
        for (column, mark) in bars {
            let [zero, end, low, high] = [0.0, mark.value, mark.low, mark.high].map(|x| axis.at(x));
            let middle = top + thickness / 2.0 - 1.0;
            shapes += &format!(
                r#"<rect class="bar c{}" x="{:.1}" y="{top:.1}" width="{:.1}" height="{:.1}" rx="2">{}</rect>"#,
                column % COLOURS,
                zero.min(end),
                (end - zero).abs(),
                thickness - 2.0,
                mark.tip(format!("{label} {}", columns[*column]).trim())
            );
            if low < high {
                shapes +=
                    &format!(r#"<path class="whisker" d="M{low:.1} {middle:.1}H{high:.1}"/>"#);
            }
            let (x, y, value) = (high.max(zero) + 5.0, middle + 4.0, brief(mark.value));
            shapes += &format!("<text x=\"{x:.1}\" y=\"{y:.1}\">{value}</text>\n");
            top += thickness;
        }
        top += 8.0;
    }
    let tick = |(x, text)| {
        format!(
            r#"<path class="grid" d="M{x:.1} 0V{top:.1}"/><text x="{x:.1}" y="{:.1}" text-anchor="middle">{text}</text>"#,
            top + 14.0
        )
    };
    format!(
        "<svg class=\"bars\" viewBox=\"0 0 {WIDTH} {:.0}\" role=\"img\" aria-label=\"Bar chart of {}\">{}\n{shapes}</svg>",
        top + 20.0,
        markup(name),
        String::from_iter(axis.ticks().map(tick))
    )
}

/// Names differ at either end more often than in the middle.
fn shortened(label: &str) -> String {
    let mut characters = Vec::from_iter(label.chars());
    if characters.len() > LONGEST_LABEL {
        characters.splice(LONGEST_LABEL / 3..characters.len() - LONGEST_LABEL * 2 / 3, ['…']);
    }
    String::from_iter(characters)
}
