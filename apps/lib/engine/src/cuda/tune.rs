//! Tries the ways to run a kernel on scratch memory.

use cudarc::driver::result::event;
use cudarc::driver::sys::{CUdeviceptr, CUevent_flags};

use super::lane::{Lane, Launch, Routine, new_event};
use super::memory::{Allocation, Allocator};
use crate::device::{ALIGNMENT, DeviceError, Kernel, Result};
use crate::random::{Random, noise};

/// Raise this when the way of timing changes, so that cached choices are made again.
pub const TUNER_VERSION: u8 = 2;
const TIMED_RUNS: usize = 4;
/// A run as long as this hides the time of its launch.
const LONG_RUN_MS: f32 = 0.7;
/// Runs as long as this are too dear to repeat.
const VERY_LONG_RUN_MS: f32 = 5.0;
/// A card that lowers its clock under load makes a kernel up to about this much slower.
const MOST_DRIFT: f32 = 1.5;
const RETRIALS: usize = 2;
/// A prime, so that the rows of a matrix differ.
const NOISE_WORDS: usize = 8191;

type Candidate = Result<Box<dyn Routine>>;

pub struct Bench<'a> {
    kernel: &'a Kernel,
    lane: &'a Lane,
    allocator: &'a Allocator,
    operands: Vec<CUdeviceptr>,
    workspace: Allocation,
    _memory: Allocation,
}

impl<'a> Bench<'a> {
    pub fn new(kernel: &'a Kernel, lane: &'a Lane, allocator: &'a Allocator) -> Result<Bench<'a>> {
        let extents = || kernel.inputs.iter().chain(&kernel.outputs).map(|view| view.byte_range());
        let memory = allocator
            .allocate(extents().map(|bytes| bytes.end.next_multiple_of(ALIGNMENT)).sum())?;
        memory.tile(&noise(kernel.inputs[0].dtype, NOISE_WORDS, bell), &lane.stream)?;
        let (mut operands, mut next) = (Vec::new(), memory.start);
        for bytes in extents() {
            operands.push(next + bytes.start as u64);
            next += bytes.end.next_multiple_of(ALIGNMENT) as u64;
        }
        Ok(Bench {
            kernel,
            lane,
            allocator,
            operands,
            workspace: allocator.allocate(0)?,
            _memory: memory,
        })
    }

    /// It has then run once, so its library has done the lazy loading that a capture would forbid.
    pub fn first_that_works(&mut self, candidates: impl Iterator<Item = Candidate>) -> Candidate {
        let mut failure = self.nothing_works();
        for candidate in candidates {
            match candidate.and_then(|routine| self.run(routine.as_ref(), 1).map(|()| routine)) {
                Ok(routine) => return self.lane.synchronize().map(|()| routine),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// The fastest candidate, and its place among them.
    pub fn fastest(
        &mut self,
        candidates: impl Iterator<Item = Candidate>,
    ) -> Result<(usize, Box<dyn Routine>)> {
        let nothing_works = self.nothing_works();
        race(candidates, |routine| self.time(routine.as_ref()), nothing_works)
    }

    /// The milliseconds of one run.
    fn time(&mut self, routine: &dyn Routine) -> Result<f32> {
        let lane = self.lane;
        self.run(routine, 1)?;
        let once = elapsed(lane, || self.run(routine, 1))?;
        if once > LONG_RUN_MS {
            return Ok(once);
        }
        // Replayed as a graph, since launching a short kernel can take longer than running it.
        let graph = lane.capture(|| self.run(routine, TIMED_RUNS))?;
        // SAFETY: the graph's memory is alive.
        let replay = || unsafe { lane.replay(&graph) };
        replay()?;
        Ok(elapsed(lane, replay)? / TIMED_RUNS as f32)
    }

    fn run(&mut self, routine: &dyn Routine, times: usize) -> Result<()> {
        if routine.workspace_bytes() > self.workspace.bytes {
            self.workspace = self.allocator.allocate(routine.workspace_bytes())?;
        }
        let launch =
            Launch { lane: self.lane, workspace: &self.workspace, operands: &self.operands };
        // SAFETY: the operands were sized for this kernel, and the workspace for this routine.
        (0..times).try_for_each(|_| unsafe { routine.launch(launch) })
    }

    fn nothing_works(&self) -> DeviceError {
        DeviceError::Failed(format!("no algorithm can run {:?}", self.kernel))
    }
}

/// Long kernels change the card's clock, so those with a chance take turns, and each keeps its best time.
fn race<T>(
    candidates: impl Iterator<Item = Result<T>>,
    mut time: impl FnMut(&T) -> Result<f32>,
    mut failure: DeviceError,
) -> Result<(usize, T)> {
    let mut field = Vec::new();
    for (index, candidate) in candidates.enumerate() {
        let candidate = candidate?;
        match time(&candidate) {
            Ok(taken) => field.push((taken, index, candidate)),
            Err(error) => failure = error,
        }
    }
    for _ in 0..RETRIALS {
        let best = field.iter().map(|entry| entry.0).fold(f32::INFINITY, f32::min);
        field.retain(|entry| entry.0 <= best * MOST_DRIFT);
        for (taken, _, candidate) in &mut field {
            if (LONG_RUN_MS..VERY_LONG_RUN_MS).contains(taken) {
                *taken = taken.min(time(candidate)?);
            }
        }
    }
    let winner = field.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
    winner.map(|(_, index, candidate)| (index, candidate)).ok_or(failure)
}

/// Near a standard normal value, as activations and gradients are.
fn bell(random: &mut Random) -> f32 {
    2.0 * (random.uniform() + random.uniform() + random.uniform()) - 3.0
}

fn elapsed(lane: &Lane, queue: impl FnOnce() -> Result<()>) -> Result<f32> {
    let [start, end] = [(); 2].map(|()| new_event(CUevent_flags::CU_EVENT_DEFAULT));
    let (start, end) = (start?, end?);
    // SAFETY: the events and the stream are alive.
    unsafe {
        event::record(start.raw, lane.stream.raw)?;
        queue()?;
        event::record(end.raw, lane.stream.raw)?;
        lane.synchronize()?;
        Ok(event::elapsed(start.raw, end.raw)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fastest_wins_whenever_the_clock_is_low_for_a_while() {
        let milliseconds = [1.10, 1.05, 1.53, 1.09, 4.0, 1.12];
        for low_from in 0..20 {
            let mut trials = 0;
            let time = |&milliseconds: &f32| {
                let is_low = (low_from..low_from + 6).contains(&trials);
                trials += 1;
                Ok(milliseconds * if is_low { 1.3 } else { 1.0 })
            };
            let winner =
                race(milliseconds.map(Ok).into_iter(), time, DeviceError::Failed("".into()));
            assert_eq!(winner.unwrap().0, 1, "low from trial {low_from}");
        }
    }
}
