//! Values that pass, but show less than they seem to.

use super::finished::Finished;
use super::metric::AllSeries;
use crate::manifest::Better;
use crate::record::{Gap, MetricRecord};

/// Notes the first such value of each metric. Where it has a baseline, that has guarded nothing.
pub(super) fn note(finished: &mut Finished, series: &AllSeries) {
    let records = &finished.record.verdict.metrics;
    let attempts = records.get("wall_time").map_or(0, |record| record.samples.len());
    let mut doubts = Vec::from_iter(records.iter().filter_map(|(name, record)| {
        let metric = series.get(name)?.metric;
        // The power sensors give their own reasons, and a search has one result.
        let attempts = if metric.is_sensed || metric.is_largest() { 0 } else { attempts };
        let (why, is_gap) = doubt(&metric.name, record, attempts)?;
        Some((&metric.name, format!("{name} {why}"), is_gap))
    }));
    doubts.sort_by_key(|(metric, _, is_gap)| (*metric, !is_gap));
    doubts.dedup_by_key(|(metric, ..)| *metric);
    for (_, why, is_gap) in doubts {
        if is_gap {
            finished.add_gap(Gap::NotCompared, &why);
        }
        finished.record.add_note(why);
    }
}

fn doubt(metric: &str, record: &MetricRecord, attempts: usize) -> Option<(String, bool)> {
    let MetricRecord { value, baseline, .. } = *record;
    let (count, is_judged) = (record.samples.len(), baseline.is_some() && !record.regressed);
    if record.is_void_time(metric) {
        let why = format!("is {value}, and a time of zero or less is no improvement");
        return Some((why, true));
    }
    if record.better == Some(Better::Higher) && baseline.unwrap_or(value) == 0.0 {
        return match baseline {
            None => Some(("is 0, which as a baseline would guard nothing".into(), false)),
            Some(_) if value > 0.0 => {
                Some(("has a baseline of 0, which guards nothing; run with --bless".into(), true))
            }
            Some(_) => None,
        };
    }
    let why = || format!("has a value in only {count} of {attempts} attempts");
    (count < attempts).then(|| (why(), is_judged && 2 * count < attempts))
}
