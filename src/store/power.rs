//! `pow.txt`: every reading of an attempt's sensors.

use std::fmt::Write;
use std::path::Path;
use std::time::UNIX_EPOCH;

use super::file::{Result, write};
use super::trace::store_trace;
use crate::measure::Power;

const FORMAT: u32 = 1;

pub fn store_power(dir: &Path, power: &Power) -> Result<()> {
    let trace = &power.trace;
    let mut text = format!("# xrun power, format {FORMAT}\n");
    let _ = writeln!(text, "# start {}", humantime::format_rfc3339_millis(trace.start));
    if let Ok(region) = &power.region {
        let _ = writeln!(text, "# region {:.3} {:.3}", region.start, region.end);
    }
    text += "seconds unix_time sensor watts joules memory_mib\n";
    let mut rows = Vec::new();
    for track in trace.gpus.iter().chain(&trace.cpu) {
        let zero = track.readings.iter().find_map(|reading| reading.joules).unwrap_or(0.0);
        rows.extend(track.readings.iter().map(|reading| (reading, &track.sensor, zero)));
    }
    rows.sort_by(|a, b| a.0.time.total_cmp(&b.0.time));
    let start = trace.start.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    for (reading, sensor, zero) in rows {
        let _ = write!(text, "{:.3} {:.3} {sensor}", reading.time, start + reading.time);
        let joules = reading.joules.map(|joules| joules - zero);
        for value in [reading.watts, joules, reading.memory.map(|memory| memory.as_mib())] {
            let _ = write!(text, " {:.3}", value.unwrap_or(f64::NAN));
        }
        text.push('\n');
    }
    write(&dir.join("pow.txt"), text.as_bytes())?;
    store_trace(dir, trace)
}
