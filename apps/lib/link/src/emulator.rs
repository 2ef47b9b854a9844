//! Makes a channel as slow as a given network link.
//!
//! The sender stamps each frame with the time at which that link would deliver it, and goes on. The
//! receiver holds the frame until then. So frames queue for bandwidth, but their flights overlap.

use std::fmt;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::{Channel, Framed, LinkError, Result, Wait};

/// A sleep can overrun, so it ends this long before a frame is due.
const SLEEP_MARGIN: Duration = Duration::from_millis(2);
/// So can a yield.
const YIELD_MARGIN: Duration = Duration::from_micros(50);
const LONGEST_SLEEP: Duration = Duration::from_millis(250);

/// Nanoseconds on a clock that all of a machine's processes share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// Reads the clock.
    pub fn now() -> Timestamp {
        let time = clock_gettime(ClockId::Monotonic);
        Timestamp(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }
}

/// The link to imitate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Emulation {
    /// The latency, there and back.
    pub round_trip: Duration,
    /// In each direction; it may be infinite.
    pub bits_per_second: f64,
}

impl Emulation {
    pub(crate) const LONGEST_ROUND_TRIP: Duration = Duration::from_secs(10);
    pub(crate) const LEAST_BITS_PER_SECOND: f64 = 1e3;

    /// Whether a config file could have asked for it.
    pub fn is_within_limits(self) -> bool {
        self.round_trip <= Self::LONGEST_ROUND_TRIP
            && self.bits_per_second >= Self::LEAST_BITS_PER_SECOND
    }

    /// Slows a channel, if there is a link to imitate. Both ends must do the same.
    pub fn apply(link: Option<Emulation>, inner: Framed) -> Box<dyn Channel + Send> {
        let Some(link) = link else { return Box::new(inner) };
        let (free_at, now, head) = Default::default();
        Box::new(Emulator { inner, link, free_at, held_until: None, now, head })
    }

    /// When a frame that is sent `now` arrives, given when the link is free, which it updates.
    pub(crate) fn arrival(self, size: usize, now: Timestamp, free_at: &mut Timestamp) -> Timestamp {
        let sending = (size as f64 * 8e9 / self.bits_per_second).round() as u64;
        *free_at = Timestamp(now.max(*free_at).0.saturating_add(sending));
        Timestamp(free_at.0.saturating_add(self.round_trip.as_nanos() as u64 / 2))
    }
}

impl fmt::Display for Emulation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} µs round trip", self.round_trip.as_nanos() as f64 / 1e3)?;
        if self.bits_per_second.is_finite() {
            write!(out, " and {} Gbit/s", (self.bits_per_second / 1e3).round() / 1e6)?;
        }
        Ok(())
    }
}

struct Emulator {
    inner: Framed,
    link: Emulation,
    /// When the last bit sent so far will have left.
    free_at: Timestamp,
    /// When the inner channel's frame is due, if it has not been handed on.
    held_until: Option<Timestamp>,
    /// The clock's last reading, which is enough to pass most frames of a burst.
    now: Timestamp,
    head: Vec<u8>,
}

impl Channel for Emulator {
    fn send(&mut self, head: &[u8], body: &[u8]) -> Result<()> {
        let due = self.link.arrival(head.len() + body.len(), Timestamp::now(), &mut self.free_at);
        self.head.clear();
        self.head.extend_from_slice(&due.0.to_le_bytes());
        self.head.extend_from_slice(head);
        self.inner.send(&self.head, body)
    }

    fn flush(&mut self) -> Result<()> {
        self.inner.flush()
    }

    fn advance(&mut self, wait: Wait) -> Result<bool> {
        let due = match self.held_until.take() {
            Some(due) => due,
            None if !self.inner.advance(wait)? => return Ok(false),
            None => match self.inner.frame().first_chunk() {
                Some(&stamp) => Timestamp(u64::from_le_bytes(stamp)),
                None => return Err(LinkError::Garbled("a frame with no time on it".into())),
            },
        };
        while self.now < due {
            self.now = Timestamp::now();
            let left = Duration::from_nanos(due.0.saturating_sub(self.now.0));
            if wait == Wait::No && !left.is_zero() {
                self.held_until = Some(due);
                return Ok(false);
            } else if left > SLEEP_MARGIN {
                self.check_peer()?;
                std::thread::sleep((left - SLEEP_MARGIN).min(LONGEST_SLEEP));
            } else if left > YIELD_MARGIN {
                std::thread::yield_now();
            }
        }
        Ok(true)
    }

    fn frame(&self) -> &[u8] {
        &self.inner.frame()[size_of::<Timestamp>()..]
    }

    fn check_peer(&self) -> Result<()> {
        self.inner.check_peer()
    }
}
