//! The timed region, as rounds of steps between which the host waits for the device.

use std::time::{Duration, Instant};

use anyhow::Result;
use xrun_mpi::World;

use super::arguments::Common;
use crate::first_rank;

/// The device counts steps in f32.
pub const MOST_STEPS: usize = 16_000_000;
const DEFAULT_TIME: Duration = Duration::from_secs(5);
/// Waiting this seldom costs nothing that can be measured.
const LONGEST_ROUND: Duration = Duration::from_millis(250);

pub struct Stopwatch {
    steps: usize,
    limit: Option<Duration>,
    start: Instant,
    pub done: usize,
}

/// The steps to run next.
pub struct Round {
    pub steps: usize,
    /// How many timed steps there will be in all, as far as can be told yet.
    pub expected: usize,
}

impl Stopwatch {
    pub fn start(arguments: &Common) -> Stopwatch {
        let limit = arguments.seconds.or(arguments.steps.is_none().then_some(DEFAULT_TIME));
        let steps = arguments.steps.unwrap_or(MOST_STEPS);
        Stopwatch { steps, limit, start: Instant::now(), done: 0 }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// Call it once the steps so far have ended. All ranks go by the clock of the first.
    pub fn next(&self, world: &World) -> Result<Option<Round>> {
        let left = self.steps - self.done;
        let (steps, left) = match self.limit {
            None => (left, left),
            Some(_) if self.done == 0 => (1, left),
            Some(limit) => {
                let elapsed = first_rank::elapsed(world, self.start)?.as_secs_f64();
                let steps_in =
                    |seconds: f64| (seconds * self.done as f64 / elapsed).ceil() as usize;
                let left = left.min(steps_in(limit.as_secs_f64() - elapsed));
                (left.min(4 * self.done).min(steps_in(LONGEST_ROUND.as_secs_f64())), left)
            }
        };
        Ok((steps > 0).then_some(Round { steps, expected: self.done + left }))
    }
}
