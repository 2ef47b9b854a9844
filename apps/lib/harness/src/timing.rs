//! The timing loop. It times rounds, each of one or more runs of some work.

use std::time::{Duration, Instant};

use anyhow::Result;
use xrun_mpi::World;

/// Waiting for the device this seldom costs nothing that can be measured.
const LONGEST_ROUND: Duration = Duration::from_millis(250);

/// How many times to run some work, and how to time it.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct TimingLoop<'w> {
    /// The most runs.
    pub runs: usize,
    /// No round starts after this long, except the first.
    pub time_limit: Option<Duration>,
    /// How the runs are grouped.
    pub rounds: Rounds,
    /// The ranks that run the loop together. All go by the clock of the first, and so decide alike.
    pub world: Option<&'w World>,
}

/// How a loop groups its runs into rounds.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Rounds {
    /// Each run is a round, which gives its latency.
    Single,
    /// Before each round the device rests, and the ranks wait for each other.
    Rested {
        /// The runs in a round.
        runs: usize,
        /// How long the device is left idle.
        rest: Duration,
    },
    /// As few rounds as keep to the time limit, which gives the throughput.
    Growing,
}

/// The runs to make next.
#[derive(Debug)]
pub struct Round {
    /// How many. The work may make fewer, and lower this.
    pub runs: usize,
    /// The runs of the earlier rounds.
    pub done: usize,
    /// How many runs there will be in all, as far as can be told yet.
    pub expected: usize,
    end: Option<Instant>,
}

/// What a loop measured.
#[derive(Debug)]
#[non_exhaustive]
pub struct Timings {
    /// For each round, the mean time of its runs.
    pub times: Vec<Duration>,
    /// The runs of all rounds.
    pub runs: usize,
    /// From the start of the loop until every rank had ended it.
    pub elapsed: Duration,
}

impl TimingLoop<'_> {
    /// So many runs, each timed by itself.
    pub fn new(runs: usize) -> Self {
        TimingLoop { runs, time_limit: None, rounds: Rounds::Single, world: None }
    }

    /// Times `work` on each round. It must wait for the device before it returns or stops the clock.
    pub fn run(self, mut work: impl FnMut(&mut Round) -> Result<()>) -> Result<Timings> {
        let (start, mut times, mut done) = (Instant::now(), Vec::new(), 0);
        while let Some(mut round) = self.next_round(start, done)? {
            if let Rounds::Rested { rest, .. } = self.rounds {
                std::thread::sleep(rest);
                self.barrier()?;
            }
            let round_start = Instant::now();
            work(&mut round)?;
            let mut time = round.end.unwrap_or_else(Instant::now) - round_start;
            if let Rounds::Rested { .. } = self.rounds {
                time = self.of_first_rank(time)?;
            }
            times.push(time / round.runs.max(1) as u32);
            done += round.runs;
        }
        self.barrier()?;
        Ok(Timings { times, runs: done, elapsed: start.elapsed() })
    }

    fn next_round(self, start: Instant, done: usize) -> Result<Option<Round>> {
        let mut left = self.runs.saturating_sub(done);
        let grown = match self.time_limit {
            None => left,
            Some(_) if done == 0 => 1,
            Some(limit) => {
                let elapsed = self.of_first_rank(start.elapsed())?;
                let runs_in =
                    |time: Duration| (time.div_duration_f64(elapsed) * done as f64).ceil() as usize;
                left = left.min(runs_in(limit.saturating_sub(elapsed)));
                runs_in(LONGEST_ROUND).min(4 * done)
            }
        };
        let runs = left.min(match self.rounds {
            Rounds::Single => 1,
            Rounds::Rested { runs, .. } => runs,
            Rounds::Growing => grown,
        });
        Ok((runs > 0).then_some(Round { runs, done, expected: done + left, end: None }))
    }

    fn barrier(self) -> Result<()> {
        Ok(self.world.map_or(Ok(()), World::barrier)?)
    }

    fn of_first_rank(self, time: Duration) -> Result<Duration> {
        let mut nanoseconds = (time.as_nanos() as u64).to_ne_bytes();
        self.world.map_or(Ok(()), |world| world.broadcast(0, &mut nanoseconds))?;
        Ok(Duration::from_nanos(u64::from_ne_bytes(nanoseconds)))
    }
}

impl Round {
    /// Leaves what follows out of the round's time.
    pub fn stop_clock(&mut self) {
        self.end = Some(Instant::now());
    }
}

/// The median of one time or more, which are left sorted.
pub fn median(times: &mut [Duration]) -> Duration {
    times.sort();
    (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rests_and_what_follows_a_stopped_clock_are_not_timed() {
        let (rest, mut timing) = (Duration::from_millis(20), TimingLoop::new(3));
        timing.rounds = Rounds::Rested { runs: 2, rest };
        let timings = timing.run(|round| {
            round.stop_clock();
            std::thread::sleep(rest);
            Ok(())
        });
        let Timings { times, runs, elapsed } = timings.unwrap();
        assert_eq!((times.len(), runs), (2, 3));
        assert!(elapsed >= times[0] * 2 + times[1] + 4 * rest, "{times:?} in {elapsed:?}");
    }
}
