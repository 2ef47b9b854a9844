//! Each metric over the stored runs: a small plot for each case.

use super::axis::extent;
use super::note;
use crate::record::{CaseRecord, MetricRecord, RunRecord};
use crate::report::digits::brief;
use crate::report::history::{History, MOST_TRENDS, PastRun, followed};
use crate::report::pivot::in_unit_of;
use crate::report::series::difference;
use crate::report::table::markup;

/// A metric with more plots starts folded.
const MOST_OPEN_PLOTS: usize = 24;

pub fn render(run: &RunRecord, history: &History) -> String {
    let mut html = String::new();
    for (name, cases) in followed(run) {
        let plots = cases.iter().take(MOST_TRENDS).filter_map(|&(case, filed, metric)| {
            let trend = history.trend(case.machine_name(&run.header.machine), case, filed)?;
            (trend.runs.len() > 1).then_some((case, filed, metric, &trend.runs))
        });
        let (plots, count) = (Vec::from_iter(plots), cases.len());
        if plots.is_empty() {
            continue;
        }
        let open = if count <= MOST_OPEN_PLOTS { " open" } else { "" };
        html +=
            &format!("<details{open}><summary>{}</summary><div class=\"trends\">\n", markup(name));
        for (case, filed, metric, runs) in plots {
            html += &plot(case, filed.strip_prefix(name).unwrap_or(filed), metric, runs);
        }
        html += "</div>";
        html.extend(
            (count > MOST_TRENDS).then(|| note(&format!("{MOST_TRENDS} of {count} cases"))),
        );
        html += "</details>\n";
    }
    if !html.is_empty() {
        html += &note(
            "A dot for each run on this machine, red if it regressed. The baseline is dashed.",
        );
    }
    html
}

fn plot(case: &CaseRecord, place: &str, metric: &MetricRecord, runs: &[PastRun]) -> String {
    let converted = |past: &PastRun| in_unit_of(past.metric.value, &past.metric, metric);
    let points = Vec::from_iter(runs.iter().filter_map(|it| Some((it, converted(it)?))));
    let (low, high) = extent(points.iter().map(|(_, value)| *value).chain(metric.baseline));
    // At least a tenth of the value is in view, so that noise does not look like a cliff.
    let (middle, reach) =
        ((low + high) / 2.0, (high - low).max(high.abs() / 10.0).max(f64::MIN_POSITIVE));
    let x = |index: usize| 6.0 + 228.0 * index as f64 / (points.len() - 1).max(1) as f64;
    let y = |value: f64| 28.0 - 44.0 * (value - middle) / reach;

    let mut svg = String::from_iter(
        metric.baseline.map(|it| format!(r#"<path class="baseline" d="M0 {:.1}H240"/>"#, y(it))),
    );
    let line =
        points.iter().enumerate().map(|(index, (_, it))| format!("{:.1},{:.1} ", x(index), y(*it)));
    svg += &format!(r#"<polyline points="{}"/>"#, String::from_iter(line));
    for (index, (past, value)) in points.iter().enumerate() {
        let label = &past.label;
        svg += &format!(
            r#"<circle{} cx="{:.1}" cy="{:.1}" r="2.5"><title>{} {}: {}</title></circle>"#,
            if past.metric.regressed { r#" class="bad""# } else { "" },
            x(index),
            y(*value),
            markup(&label.run),
            markup(label.commit.as_deref().unwrap_or_default()),
            brief(*value)
        );
    }
    let name = markup(format!("{} {place}", case.planned.name).trim_end());
    format!(
        "<figure><figcaption>{name}</figcaption>\
         <svg class=\"trend c0\" viewBox=\"0 0 240 56\" role=\"img\" aria-label=\"History of {name}\">{svg}</svg>\
         <b>{} {}</b> <small>{} over {} runs</small></figure>\n",
        brief(metric.value),
        markup(metric.unit.as_deref().unwrap_or_default()),
        difference(points.first().map_or(metric.value, |(_, first)| *first), metric.value),
        points.len()
    )
}
