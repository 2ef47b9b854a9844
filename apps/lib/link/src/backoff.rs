//! How to wait for another process: spin, then yield, then sleep.

use std::time::{Duration, Instant};

/// Covers a round trip to an idle server, and wastes little if that server needs this core.
const SPIN: Duration = Duration::from_micros(10);
/// Waking from sleep takes up to 0.1 ms or so, which is lost in a wait that has lasted this long.
const YIELD: Duration = Duration::from_millis(20);
/// A yield that takes this long gave the core to a thread that has work to do.
const CONTENDED: Duration = Duration::from_micros(500);

/// One wait, from its first failed try.
#[derive(Default)]
pub struct Backoff {
    start: Option<Instant>,
    is_sleepy: bool,
}

impl Backoff {
    /// Lets a moment pass, or says that it is time to sleep.
    pub fn should_sleep(&mut self) -> bool {
        if self.is_sleepy {
            return true;
        }
        let now = Instant::now();
        let waited = now - *self.start.get_or_insert(now);
        if waited < SPIN {
            std::hint::spin_loop();
        } else {
            std::thread::yield_now();
            self.is_sleepy = waited > YIELD || now.elapsed() > CONTENDED;
        }
        false
    }
}
