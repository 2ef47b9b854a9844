//! Each case's power over time, with the measured region shaded.

use super::charts::{Mark, figure, gallery};
use super::lines::{self, Band};
use super::note;
use crate::record::{CaseRecord, PowerCurve};
use crate::report::table::markup;

const MOST_PLOTS: usize = 48;

pub fn render(cases: &[CaseRecord]) -> String {
    let plots = Vec::from_iter(cases.iter().filter_map(plot));
    let count = plots.len();
    let mut html = gallery(plots.into_iter().take(MOST_PLOTS));
    let cut = || note(&format!("the first {MOST_PLOTS} of {count} cases"));
    html.extend((count > MOST_PLOTS).then(cut));
    html
}

fn plot(case: &CaseRecord) -> Option<String> {
    let power = case.measured.power.as_ref()?;
    let points = |curve: &PowerCurve| {
        let marks = curve.watts.iter().map(|&value| Mark { value, low: value, high: value });
        Vec::from_iter(curve.seconds.iter().map(|time| time.max(0.0)).zip(marks))
    };
    let curves = [("GPU", &power.gpu), ("CPU", &power.cpu)].into_iter();
    let curves = curves.filter_map(|(name, it)| Some((name.to_owned(), points(it.as_ref()?))));
    let mut curves = Vec::from_iter(curves.filter(|(_, points)| !points.is_empty()));
    if curves.is_empty() {
        return None;
    }
    let band = power.region.map(|span| Band { span, label: "measured" });
    let remark = if band.is_some() { "" } else { " · no region was measured" };
    let caption = format!("<b>{}</b> <small>W{remark}</small>", markup(&case.planned.name));
    let plot = lines::over_time("power", &mut curves, band);
    Some(figure(&caption, curves.iter().map(|(label, _)| label), &plot))
}
