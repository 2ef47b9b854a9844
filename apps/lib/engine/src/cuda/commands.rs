//! Puts lists of commands on the GPU's streams.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use cudarc::driver::result::{event, stream::wait_event};
use cudarc::driver::sys::CUevent_flags::{CU_EVENT_DEFAULT, CU_EVENT_DISABLE_TIMING};
use cudarc::driver::sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
use cudarc::driver::sys::{self, CUevent_record_flags};

use super::driver::{LaunchContext, new_event};
use super::{Cuda, Prepared};
use crate::device::{ALIGNMENT, Action, Command, DeviceError, KernelLaunch, Result, Stream};

impl Cuda {
    /// Creates the streams, events and workspace that commands need, which a capture could not.
    pub(super) fn provide_for(&mut self, commands: &[Command]) -> Result<()> {
        self.enter()?;
        let invalid = DeviceError::Invalid;
        let mut workspace_bytes = [0; Stream::COUNT];
        let mut recorded = HashSet::new();
        for Command { stream, action } in commands {
            let missing = || invalid(format!("there is no {stream:?}"));
            let bytes = workspace_bytes.get_mut(stream.0).ok_or_else(missing)?;
            for id in (self.streams.len()..=stream.0).map(Stream) {
                self.streams.push(self.streams[0].beside(id, &self.allocator)?);
            }
            match action {
                Action::Launch(launch) => {
                    *bytes = self.prepared(launch)?.routine.workspace_bytes().max(*bytes)
                }
                Action::Record(event) => {
                    recorded.insert(event);
                    if !self.events.contains_key(event) {
                        self.events.insert(*event, new_event(CU_EVENT_DISABLE_TIMING)?);
                    }
                }
                Action::Wait(event) if recorded.contains(event) => {}
                Action::Wait(event) => {
                    return Err(invalid(format!("{event:?} is awaited before it is recorded")));
                }
            }
        }
        let mut streams = self.streams.iter_mut().zip(workspace_bytes);
        streams.try_for_each(|(stream, bytes)| stream.reserve_workspace(bytes, &self.allocator))
    }

    /// Queues a command that `provide_for` has seen.
    pub(super) fn issue(&self, Command { stream, action }: &Command) -> Result<()> {
        let stream = &self.streams[stream.0];
        // SAFETY: events and streams are alive, operands are within their buffers, and the
        // workspace was reserved.
        unsafe {
            match action {
                Action::Record(event) => Ok(event::record(self.events[event].raw, stream.raw())?),
                Action::Wait(event) => {
                    Ok(wait_event(stream.raw(), self.events[event].raw, CU_EVENT_WAIT_DEFAULT)?)
                }
                Action::Launch(launch) => {
                    let Prepared { routine, extents } = &self.kernels[launch.kernel.0];
                    let places = launch.arguments.iter().zip(extents);
                    let operands = places.map(|(&address, bytes)| self.resolve(address, bytes));
                    let operands = &operands.collect::<Result<Vec<_>>>()?;
                    routine.launch(LaunchContext { stream, workspace: &stream.workspace, operands })
                }
            }
        }
    }

    /// Runs commands as a graph with a timed event after each launch and each wait. A launch
    /// starts at the event before it on its stream.
    pub(super) fn time_launches(&self, commands: &[Command]) -> Result<Vec<Range<Duration>>> {
        let (mut marks, mut spans) = (Vec::new(), Vec::new());
        let main = &self.streams[Stream::MAIN.0];
        let graph = main.capture(|| {
            let mut mark = |stream: Stream| -> Result<usize> {
                let (event, stream) = (new_event(CU_EVENT_DEFAULT)?, self.streams[stream.0].raw());
                let flags = CUevent_record_flags::CU_EVENT_RECORD_EXTERNAL as u32;
                // SAFETY: the event and the stream are alive.
                unsafe { sys::cuEventRecordWithFlags(event.raw, stream, flags) }.result()?;
                marks.push(event);
                Ok(marks.len() - 1)
            };
            let mut latest = [None; Stream::COUNT];
            latest[Stream::MAIN.0] = Some(mark(Stream::MAIN)?);
            for command in commands {
                let latest = &mut latest[command.stream.0];
                let start = match command.action {
                    Action::Launch(_) => Some(latest.map_or_else(|| mark(command.stream), Ok)?),
                    Action::Wait(_) => latest.take().and(None),
                    Action::Record(_) => None,
                };
                self.issue(command)?;
                if let Some(start) = start {
                    spans.push(start..*latest.insert(mark(command.stream)?));
                }
            }
            Ok(())
        })?;
        // SAFETY: the graph's memory and events are alive, and the events are read once it has run.
        unsafe {
            main.replay(&graph)?;
            main.synchronize()?;
            let time = |mark: usize| -> Result<Duration> {
                let milliseconds = event::elapsed(marks[0].raw, marks[mark].raw)?;
                Ok(Duration::from_secs_f32(milliseconds.max(0.0) / 1e3))
            };
            spans.iter().map(|span| Ok(time(span.start)?..time(span.end)?)).collect()
        }
    }

    fn prepared(&self, launch: &KernelLaunch) -> Result<&Prepared> {
        let aligned = launch.arguments.iter().all(|address| address.offset % ALIGNMENT == 0);
        match self.kernels.get(launch.kernel.0) {
            Some(kernel) if aligned && kernel.extents.len() == launch.arguments.len() => Ok(kernel),
            _ => Err(DeviceError::Invalid(format!("{launch:?} does not match a prepared kernel"))),
        }
    }
}
