//! Tries the ways to run a kernel on scratch memory.

use cudarc::driver::result::event;
use cudarc::driver::sys::{CUdeviceptr, CUevent_flags};

use super::lane::{Lane, Launch, Routine, new_event};
use super::memory::{Allocation, Allocator};
use crate::device::{ALIGNMENT, DeviceError, Kernel, Result};

const TIMED_RUNS: usize = 4;
/// A run as long as this hides the time of its launch.
const LONG_RUN_MS: f32 = 0.7;
/// A run as long as this hides a disturbance too, so one is measure enough.
const VERY_LONG_RUN_MS: f32 = 5.0;
/// As every byte of an f32 this gives 0.0115. Zeros can run faster than real data.
const FILLER: u8 = 0x3c;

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
        memory.fill(FILLER, &lane.stream)?;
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
        let mut best = Err(self.nothing_works());
        for (index, candidate) in candidates.enumerate() {
            let routine = candidate?;
            match self.time(routine.as_ref()) {
                Ok(time) if best.as_ref().is_ok_and(|&(fastest, _)| fastest <= time) => {}
                Ok(time) => best = Ok((time, (index, routine))),
                Err(error) => best = best.or(Err(error)),
            }
        }
        best.map(|(_, choice)| choice)
    }

    /// The milliseconds of one run.
    fn time(&mut self, routine: &dyn Routine) -> Result<f32> {
        let lane = self.lane;
        let mut trial = || {
            self.run(routine, 1)?;
            elapsed(lane, || self.run(routine, 1))
        };
        let once = trial()?;
        if once > VERY_LONG_RUN_MS {
            return Ok(once);
        }
        if once > LONG_RUN_MS {
            // The choice is cached, so one disturbed run must not make it.
            return Ok(once.min(trial()?).min(trial()?));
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
