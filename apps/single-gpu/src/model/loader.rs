//! Reads the next few batches, each on a thread of its own, while the device works.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use xrun_train::Shuffle;

use super::column::Values;
use super::set::Set;

/// The most batches that are being read, or wait in memory.
const AHEAD: usize = 4;
/// An order of so many takes 2 GiB.
const MOST_SHUFFLED: usize = 1 << 28;

/// Goes round a set: after the last sample comes the first, also within a batch.
pub struct Loader {
    set: Arc<Set>,
    shuffle: Option<Shuffle>,
    /// The steps whose batches have not been started.
    steps: Range<usize>,
    started: VecDeque<JoinHandle<Result<Vec<Values>>>>,
    /// For batches that were not ready.
    pub waited: Duration,
}

impl Loader {
    /// With a seed, each pass has an order of its own. Nothing is read yet.
    pub fn new(set: Set, steps: usize, seed: Option<u64>) -> Result<Loader> {
        ensure!(
            seed.is_none() || set.samples <= MOST_SHUFFLED,
            "--shuffle takes at most {MOST_SHUFFLED} samples, not {}; shuffle the files instead",
            set.samples
        );
        let shuffle = seed.map(|seed| Shuffle::new(set.samples, seed));
        let (started, waited) = Default::default();
        Ok(Loader { set: set.into(), shuffle, steps: 0..steps, started, waited })
    }

    pub fn next(&mut self) -> Result<Vec<Values>> {
        while self.started.len() < AHEAD
            && let Some(step) = self.steps.next()
        {
            let (set, Set { batch, samples, .. }) = (self.set.clone(), &*self.set);
            let places = step * batch..(step + 1) * batch;
            let chosen: Vec<usize> = match &mut self.shuffle {
                Some(shuffle) => places.map(|place| shuffle.at(place as u64)).collect(),
                None => places.map(|place| place % samples).collect(),
            };
            let thread = std::thread::Builder::new().spawn(move || set.read(&chosen));
            self.started.push_back(thread.context("cannot start a thread to read the data")?);
        }
        let start = Instant::now();
        let batch =
            self.started.pop_front().context("there is no batch after the last step")?.join();
        self.waited += start.elapsed();
        batch.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
