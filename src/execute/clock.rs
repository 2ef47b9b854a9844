//! Keeping time across Ctrl-Z. A process cannot see itself stop, but it can see a gap in its own
//! time that ends in SIGCONT.

use std::time::{Duration, Instant};

use super::signals;

/// How often a running program is looked in on. Its exit is noticed at once.
pub(super) const WATCH_INTERVAL: Duration = Duration::from_millis(50);
/// With a shorter gap than this, a SIGCONT is taken for a stray one, which costs no attempt.
const GAP: Duration = Duration::from_millis(75);
/// Another thread handles the signal, and may wake later than ours.
const HANDLER_DELAY: Duration = Duration::from_millis(20);

/// To be advanced at least once in every `WATCH_INTERVAL`.
pub(super) struct Clock {
    pub start: Instant,
    /// How long xrun has been suspended since then.
    pub suspended: Duration,
    now: Instant,
    continuations: usize,
}

impl Clock {
    pub fn start() -> Self {
        let (continuations, now) = (signals::continuations(), Instant::now());
        Self { start: now, suspended: Duration::ZERO, now, continuations }
    }

    /// With `is_last`, the program has just ended, and even a short stop may have delayed the news.
    pub fn advance(&mut self, is_last: bool) {
        let now = Instant::now();
        if now - self.now > GAP && signals::continuations() == self.continuations {
            std::thread::sleep(HANDLER_DELAY);
        }
        let continuations = signals::continuations();
        let gap = self.now.elapsed();
        if continuations != self.continuations && (is_last || gap > GAP) {
            self.suspended += gap;
        }
        (self.now, self.continuations) = (now, continuations);
    }

    /// As of the last advance, and without the time for which xrun was suspended.
    pub fn elapsed(&self) -> Duration {
        (self.now - self.start).saturating_sub(self.suspended)
    }
}
