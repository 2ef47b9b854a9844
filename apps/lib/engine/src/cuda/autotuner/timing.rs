//! Times candidates, and ranks them.

use cudarc::driver::result::event;
use cudarc::driver::sys::CUevent_flags;

use super::buffers::TrialBuffers;
use crate::cuda::driver::{CudaStream, Routine, new_event};
use crate::device::{DeviceError, Result};

const TIMED_RUNS: usize = 4;
/// A run as long as this hides the time of its launch.
const LONG_RUN_MS: f32 = 0.7;
/// Runs as long as this are too dear to repeat.
const VERY_LONG_RUN_MS: f32 = 5.0;
/// A card that lowers its clock under load makes a kernel up to about this much slower.
const MOST_DRIFT: f32 = 1.5;
const RETRIALS: usize = 2;

/// The milliseconds of one run.
pub fn time(buffers: &mut TrialBuffers, routine: &dyn Routine) -> Result<f32> {
    let stream = buffers.stream();
    buffers.run(routine)?;
    let once = elapsed(stream, || buffers.run(routine))?;
    if once > LONG_RUN_MS {
        return Ok(once);
    }
    // Replayed as a graph, since launching a short kernel can take longer than running it.
    let graph = stream.capture(|| (0..TIMED_RUNS).try_for_each(|_| buffers.run(routine)))?;
    // SAFETY: the graph's memory is alive.
    let replay = || unsafe { stream.replay(&graph) };
    replay()?;
    Ok(elapsed(stream, replay)? / TIMED_RUNS as f32)
}

/// The candidates that can run and their times, the fastest first; if none can, the last failure. Long
/// kernels change the card's clock, so those with a chance take turns, and each keeps its best time.
pub fn rank<T>(
    candidates: impl Iterator<Item = Result<T>>,
    mut time: impl FnMut(&T) -> Result<f32>,
    mut failure: DeviceError,
) -> Result<Vec<(f32, T)>> {
    let mut timed = Vec::new();
    for candidate in candidates {
        let candidate = candidate?;
        match time(&candidate) {
            Ok(taken) => timed.push((taken, candidate)),
            Err(error) => failure = error,
        }
    }
    for _ in 0..RETRIALS {
        let best = timed.iter().map(|entry| entry.0).fold(f32::INFINITY, f32::min);
        for (taken, candidate) in &mut timed {
            if *taken <= best * MOST_DRIFT && (LONG_RUN_MS..VERY_LONG_RUN_MS).contains(taken) {
                *taken = taken.min(time(candidate)?);
            }
        }
    }
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    if timed.is_empty() { Err(failure) } else { Ok(timed) }
}

fn elapsed(stream: &CudaStream, queue: impl FnOnce() -> Result<()>) -> Result<f32> {
    let [start, end] = [(); 2].map(|()| new_event(CUevent_flags::CU_EVENT_DEFAULT));
    let (start, end) = (start?, end?);
    // SAFETY: the events and the stream are alive.
    unsafe {
        event::record(start.raw, stream.raw())?;
        queue()?;
        event::record(end.raw, stream.raw())?;
        stream.synchronize()?;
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
            let ranking =
                rank(milliseconds.map(Ok).into_iter(), time, DeviceError::Failed("".into()));
            assert_eq!(ranking.unwrap()[0].1, 1.05, "low from trial {low_from}");
        }
    }
}
