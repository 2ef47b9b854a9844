//! Counts what crosses the link.

use std::fmt;

use rustc_hash::FxHashMap;

use crate::call::Call;

/// Bytes are those of messages, without framing.
#[derive(Default)]
pub struct Traffic {
    pub calls: usize,
    pub round_trips: FxHashMap<Call, usize>,
    pub sent: usize,
    pub received: usize,
}

impl fmt::Display for Traffic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Traffic { calls, round_trips, sent, received } = self;
        let total: usize = round_trips.values().sum();
        write!(out, "Traffic: {calls} calls, {total} round trips, ")?;
        writeln!(out, "{sent} bytes sent, {received} bytes received in all")?;
        let mut counts = Vec::from_iter(round_trips);
        counts.sort_by_key(|&(&call, &count)| (std::cmp::Reverse(count), call as u16));
        let counts = counts.iter().map(|(call, count)| format!("{call:?} {count}"));
        write!(out, "Round trips: {}", Vec::from_iter(counts).join(", "))
    }
}
