//! Chooses among the ways to run a kernel by trying them on scratch memory.

use cudarc::driver::result::event;
use cudarc::driver::sys::{CUevent, CUevent_flags};

use super::lane::{Lane, Launch, Routine};
use super::memory::Allocator;
use super::owned::Owned;
use crate::device::{ALIGNMENT, DeviceError, Kernel, Result};

const TIMED_RUNS: usize = 5;
/// As every byte of an f32 this gives 0.0115. Zeros can run faster than real data.
const FILLER: u8 = 0x3c;

/// The fastest candidate if `timed`, else the first that works. Either way it has run once, so the
/// library has done its lazy loading, which it could not do during a capture.
pub fn choose(
    kernel: &Kernel,
    candidates: Vec<Box<dyn Routine>>,
    timed: bool,
    lane: &Lane,
    allocator: &Allocator,
) -> Result<Box<dyn Routine>> {
    let views = || kernel.inputs.iter().chain(&kernel.outputs);
    let size = |end: usize| end.next_multiple_of(ALIGNMENT);
    let memory = allocator.allocate(views().map(|view| size(view.byte_range().end)).sum())?;
    memory.fill(FILLER)?;
    let (mut operands, mut next) = (Vec::new(), memory.start);
    for bytes in views().map(|view| view.byte_range()) {
        operands.push(next + bytes.start as u64);
        next += size(bytes.end) as u64;
    }
    let workspace = allocator.allocate(
        candidates.iter().map(|candidate| candidate.workspace_bytes()).max().unwrap_or(0),
    )?;
    let launch = Launch { lane, workspace: &workspace, operands: &operands };

    let mut best = Err(DeviceError::Failed(format!("no algorithm can run {kernel:?}")));
    for candidate in candidates {
        // SAFETY: the operands and the workspace were sized above.
        match unsafe { time(candidate.as_ref(), launch, if timed { TIMED_RUNS } else { 0 }) } {
            Ok(_) if !timed => return Ok(candidate),
            Ok(time) if best.as_ref().is_ok_and(|&(fastest, _)| fastest <= time) => {}
            Ok(time) => best = Ok((time, candidate)),
            Err(error) => best = best.or(Err(error)),
        }
    }
    best.map(|(_, routine)| routine)
}

pub fn new_event(flags: CUevent_flags) -> Result<Owned<CUevent>> {
    // SAFETY: the event is new, and paired with the function that frees it.
    Ok(unsafe { Owned::new(event::create(flags)?, event::destroy) })
}

/// Milliseconds for `runs` launches, after one that is not timed.
///
/// # Safety
/// As for [`Routine::launch`].
unsafe fn time(routine: &dyn Routine, launch: Launch, runs: usize) -> Result<f32> {
    let (start, end) =
        (new_event(CUevent_flags::CU_EVENT_DEFAULT)?, new_event(CUevent_flags::CU_EVENT_DEFAULT)?);
    // SAFETY: the events and the stream are alive, and the caller vouches for the launch.
    unsafe {
        routine.launch(launch)?;
        // Replayed as a graph, since launching a short kernel can take longer than running it.
        let graph = launch.lane.capture(|| (0..runs).try_for_each(|_| routine.launch(launch)))?;
        launch.lane.replay(&graph)?;
        event::record(start.raw, launch.lane.stream.raw)?;
        launch.lane.replay(&graph)?;
        event::record(end.raw, launch.lane.stream.raw)?;
        launch.lane.synchronize()?;
        Ok(event::elapsed(start.raw, end.raw)?)
    }
}
