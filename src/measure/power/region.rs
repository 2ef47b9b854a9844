//! The part of an attempt that power is measured over.

use std::ops::Range;

use crate::execute::Attempt;
use crate::execute::power::{Arrival, Trace};
use crate::manifest::Pattern;
use crate::measure::output::match_ends;

/// A second, less what the timing of markers may take off it.
const SHORTEST: f64 = 0.9;
/// C's stdio writes to a file in multiples of this, unless it is told to flush.
const BUFFER: u64 = 4096;
const FLUSH: &str = "flush the output after each marker, or run the program under `stdbuf -oL`";

/// A match of a marker.
#[derive(Clone, Copy)]
struct Sighting {
    time: f64,
    /// Which log it is in, and where it ends.
    place: (usize, u64),
    is_buffered: bool,
}

/// In seconds from the start of the program. The error says what is wrong, and how to mend it.
pub fn find(
    between: Option<&[Pattern; 2]>,
    attempt: &Attempt,
    trace: &Trace,
) -> Result<Range<f64>, String> {
    let duration = attempt.usage.wall_time.as_secs_f64();
    let Some([opening, closing]) = between else {
        return long_enough(0.0..duration, "run");
    };
    let by_time = |a: &Sighting, b: &Sighting| a.time.total_cmp(&b.time);
    let unseen = |marker| format!("the marker {marker} was never printed; check power.between");
    let start = sightings(opening, attempt, trace)?.into_iter().min_by(by_time);
    let start = start.ok_or_else(|| unseen(opening))?;
    let end = sightings(closing, attempt, trace)?.into_iter().max_by(by_time);
    let end = end.filter(|end| end.place != start.place).ok_or_else(|| unseen(closing))?;
    if end.time == start.time {
        Err(format!("the markers arrived together; {FLUSH}, and keep them a second or more apart"))
    } else if start.is_buffered || end.is_buffered {
        Err(format!("a marker was held back in the program's buffer; {FLUSH}"))
    } else if end.time < start.time {
        Err(format!("the marker {closing} arrived before {opening}; swap them, or {FLUSH}"))
    } else {
        long_enough(start.time..end.time.min(duration), "region")
    }
}

fn long_enough(region: Range<f64>, name: &str) -> Result<Range<f64>, String> {
    if region.end - region.start < SHORTEST {
        return Err(format!(
            "the {name} is too short for the sensors; repeat the work until it takes a second or more"
        ));
    }
    Ok(region)
}

/// The first and the last in each log.
fn sightings(marker: &Pattern, attempt: &Attempt, trace: &Trace) -> Result<Vec<Sighting>, String> {
    let mut found = Vec::new();
    for (stream, log) in Attempt::logs_in(&attempt.dir).iter().enumerate() {
        let ends = match_ends(log, marker)?.into_iter().flatten();
        found.extend(ends.filter_map(|end| sighting((stream, end), &trace.arrivals[stream])));
    }
    Ok(found)
}

fn sighting(place: (usize, u64), arrivals: &[Arrival]) -> Option<Sighting> {
    let index = arrivals.partition_point(|arrival| arrival.length < place.1);
    let time = arrivals.get(index)?.time;
    // The last arrival of a buffered log is what was left at the exit.
    let full = &arrivals[..=index.min(arrivals.len().saturating_sub(2))];
    // A wrapper's own lines may come first, and put all later lengths out of step.
    let before = index.checked_sub(1).map_or(0, |earlier| arrivals[earlier].length);
    let is_buffered = (arrivals[index].length - before).is_multiple_of(BUFFER)
        || full.iter().all(|arrival| arrival.length.is_multiple_of(BUFFER));
    Some(Sighting { time, place, is_buffered })
}
