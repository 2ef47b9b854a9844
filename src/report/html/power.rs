//! Each case's power over time, with the measured region shaded.

use super::axis::Scale;
use super::charts::gallery;
use super::figure::Figure;
use super::lines::{Band, Curve, Lines};
use super::note;
use super::results::Mark;
use crate::record::CaseRecord;

const MOST_PLOTS: usize = 48;

pub fn render(cases: &[CaseRecord]) -> String {
    let plots = Vec::from_iter(cases.iter().filter_map(plot));
    let count = plots.len();
    let mut html = gallery(plots.into_iter().take(MOST_PLOTS));
    let cut = || note(&format!("the first {MOST_PLOTS} of {count} cases"));
    html.extend((count > MOST_PLOTS).then(cut));
    html
}

fn plot(case: &CaseRecord) -> Option<Figure> {
    let power = case.measured.power.as_ref()?;
    let (mut legend, mut curves) = (Vec::new(), Vec::new());
    for (name, curve) in [("GPU", &power.gpu), ("CPU", &power.cpu)] {
        let Some(curve) = curve.as_ref().filter(|it| !it.watts.is_empty()) else { continue };
        let marks = curve.watts.iter().map(|&value| Mark { value, low: value, high: value });
        let points = curve.seconds.iter().map(|time| time.max(0.0)).zip(marks).collect();
        curves.push(Curve { facet: 0, series: legend.len(), points });
        legend.push(name.to_owned());
    }
    let band = power.region.map(|span| Band { span, label: "measured" });
    let subtitle = if band.is_some() { "" } else { "no region was measured" }.to_owned();
    let figure = Figure { title: case.planned.name.clone(), subtitle, legend, ..Figure::default() };
    let lines = Lines { names: ["seconds", "power (W)"], scales: [Scale::FromZero; 2], band };
    (!curves.is_empty()).then(|| lines.draw(curves, figure))
}
