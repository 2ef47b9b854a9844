//! From samples and text to verdicts: against baselines, golden files and other cases.
//!
//! Nothing here starts a program or opens a file, so a stored result can be judged again.

mod agree;
mod baseline;
mod baseline_file;
mod diff;
mod finished;
mod gate;
pub mod golden;
mod metric;
mod near_miss;
pub mod paired;
mod rounds;
#[cfg(test)]
mod simulation;
mod statistics;
mod weak;

pub use agree::agreement;
pub use baseline::{Baselines, metrics};
pub use baseline_file::{Baseline, BaselineEntry, BaselineFile, Samples};
pub use finished::{Finished, GoldenText};
pub use gate::{Gate, Rule, Timeline};
pub use metric::{AllSeries, Series, metric_of, rejudge};
pub use near_miss::{Neighbour, note_near_misses};
pub use rounds::Rounds;

use crate::manifest::Metric;
use crate::record::Gap;

/// Judges a case's samples, and notes the checks that had nothing to guard. The samples of a
/// case that did not complete its attempts are only summarised.
pub fn samples(
    finished: &mut Finished,
    series: &AllSeries,
    baselines: Option<&Baselines>,
    is_complete: bool,
) {
    let baselines = baselines.filter(|_| is_complete);
    finished.record.verdict.metrics = metrics(series, finished.case, baselines);
    if let Some(baselines) = baselines {
        baseline::compare(finished, series, baselines);
    }
    if is_complete {
        weak::note(finished, series);
    }
    if is_complete && let Some(why) = unchecked_power(finished) {
        finished.add_gap(Gap::NotCompared, &why);
    }
}

/// A figure that is missing fails nothing, but then its bounds have guarded nothing.
fn unchecked_power(finished: &Finished) -> Option<String> {
    let power = finished.record.measured.power.as_ref()?;
    if power.region.is_none() {
        return Some("[power] has no region to measure".to_owned());
    }
    let name = power.missing.iter().find(|name| {
        let has_bound = |it: &Metric| it.min.is_some() || it.max.is_some() || it.equals.is_some();
        !finished.record.verdict.metrics.contains_key(*name)
            && metric_of(finished.case, name).is_some_and(has_bound)
    })?;
    Some(format!("{name} has a bound, but was not measured"))
}
