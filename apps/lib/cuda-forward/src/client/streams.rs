//! Streams, events and captures, and which waits are known to be over before they are asked for.

use std::cell::Cell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Client, Error, Outcome, devices, give, stubs};
use crate::call::Library::Runtime;
use crate::wire::Status;

/// `cudaStreamCaptureModeRelaxed`.
const RELAXED: i32 = 2;

thread_local! {
    static CAPTURE_MODE: Cell<i32> = const { Cell::new(0) };
}

/// A device and one of its streams, or all of them. Each device has its own default stream.
type Queue = (i32, Option<u64>);

/// Times are by the clock of requests.
#[derive(Default)]
pub struct Streams {
    /// Each is known to have done what it was given until then.
    done_until: FxHashMap<Queue, u64>,
    /// Where and when each event was last recorded. One that a graph may record has `None`.
    records: FxHashMap<u64, Option<(Queue, u64)>>,
    /// The streams on which a capture has begun. Others may have joined them.
    capturing: FxHashSet<u64>,
}

impl Client {
    pub fn note_idle(&mut self, stream: Option<u64>) {
        self.streams.done_until.insert((devices::current(), stream), self.requests.clock);
    }

    fn is_done(&self, queue: Queue, time: u64) -> bool {
        let done_until = self.streams.done_until.get(&queue);
        self.switches.local
            && self.connection.end.is_none()
            && done_until.is_some_and(|&it| it >= time)
    }

    /// Asks whether an event has happened, unless that is known. If it has, so has all before it.
    fn check_event(&mut self, event: u64, ask: impl FnOnce(&mut Client) -> Outcome) -> Outcome {
        let Some(&Some((queue, time))) = self.streams.records.get(&event) else { return ask(self) };
        // With several devices, a stream need not be that of the device which was current.
        let is_device_done = self.devices.opened.len() == 1 && self.is_done((queue.0, None), time);
        if !self.is_done(queue, time) && !is_device_done {
            ask(self)?;
            let done = self.streams.done_until.entry(queue).or_default();
            *done = time.max(*done);
        }
        Ok(())
    }

    /// PyTorch follows each download with this, when the download has waited already.
    pub fn synchronize_stream(&mut self, stream: u64) -> Outcome {
        if !self.is_done((devices::current(), Some(stream)), self.requests.clock) {
            // SAFETY: it takes no pointer.
            unsafe { stubs::cudaStreamSynchronize(self, stream)? };
            self.note_idle(Some(stream));
        }
        Ok(())
    }

    fn note_record(&mut self, event: u64, stream: u64) {
        let record = self.streams.records.entry(event).or_insert(Some(Default::default()));
        let is_certain = record.is_some() && self.streams.capturing.is_empty();
        *record = is_certain.then_some(((devices::current(), Some(stream)), self.requests.clock));
    }

    fn is_known_not_to_capture(&self) -> bool {
        self.switches.local && self.streams.capturing.is_empty()
    }

    pub fn is_capturing(&mut self, stream: u64) -> Outcome<bool> {
        let mut status = 0;
        if !self.streams.capturing.is_empty() {
            // SAFETY: there is room for the status.
            unsafe { stubs::cudaStreamIsCapturing(self, stream, &mut status)? };
        }
        Ok(status != 0)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceSynchronize() -> Status {
    // SAFETY: it takes no pointer.
    Runtime.enter(|it| unsafe { stubs::cudaDeviceSynchronize(it) }.map(|()| it.note_idle(None)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamSynchronize(stream: u64) -> Status {
    Runtime.enter(|client| client.synchronize_stream(stream))
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamQuery(stream: u64) -> Status {
    Runtime.enter(|client| {
        // SAFETY: it takes no pointer.
        unsafe { stubs::cudaStreamQuery(client, stream) }.map(|()| client.note_idle(Some(stream)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventRecord(event: u64, stream: u64) -> Status {
    Runtime.enter(|client| {
        // SAFETY: it takes no pointer.
        unsafe { stubs::cudaEventRecord(client, event, stream)? };
        client.note_record(event, stream);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventRecordWithFlags(event: u64, stream: u64, flags: u32) -> Status {
    Runtime.enter(|client| {
        // SAFETY: it takes no pointer.
        unsafe { stubs::cudaEventRecordWithFlags(client, event, stream, flags)? };
        client.note_record(event, stream);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventQuery(event: u64) -> Status {
    // SAFETY: it takes no pointer.
    Runtime
        .enter(|client| client.check_event(event, |it| unsafe { stubs::cudaEventQuery(it, event) }))
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventSynchronize(event: u64) -> Status {
    // SAFETY: it takes no pointer.
    let wait = |client: &mut Client| unsafe { stubs::cudaEventSynchronize(client, event) };
    Runtime.enter(|client| client.check_event(event, wait))
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventDestroy(event: u64) -> Status {
    Runtime.enter(|client| {
        client.streams.records.remove(&event);
        // SAFETY: it takes no pointer.
        unsafe { stubs::cudaEventDestroy(client, event) }
    })
}

/// The stricter modes forbid certain calls to certain threads. The server's one thread makes those of
/// all the program's, and loads kernels besides, so it always captures in the relaxed mode.
#[unsafe(no_mangle)]
extern "C" fn cudaStreamBeginCapture(stream: u64, _mode: i32) -> Status {
    Runtime.enter(|client| {
        // The server would otherwise wait for them once their stream is being captured.
        client.collect_downloads()?;
        // SAFETY: it takes no pointer.
        unsafe { stubs::cudaStreamBeginCapture(client, stream, RELAXED)? };
        client.streams.capturing.insert(stream);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaThreadExchangeStreamCaptureMode(mode: Option<&mut i32>) -> Status {
    Runtime.report(mode.map(|mode| *mode = CAPTURE_MODE.replace(*mode)).ok_or(Error::Invalid))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaStreamEndCapture(stream: u64, graph: *mut u64) -> Status {
    Runtime.enter(|client| {
        // SAFETY: the caller vouches for it.
        let outcome = unsafe { stubs::cudaStreamEndCapture(client, stream, graph) };
        if outcome.is_ok() || matches!(client.is_capturing(stream), Ok(false)) {
            client.streams.capturing.remove(&stream);
        }
        outcome
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaStreamIsCapturing(stream: u64, status: *mut i32) -> Status {
    // SAFETY: the caller vouches for it.
    Runtime.enter(|client| unsafe {
        if client.is_known_not_to_capture() {
            return give(status.as_mut(), 0);
        }
        stubs::cudaStreamIsCapturing(client, stream, status)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaStreamGetCaptureInfo(
    stream: u64,
    status: *mut i32,
    id: *mut u64,
    graph: u64,
    nodes: u64,
    edges: u64,
    count: *mut usize,
) -> Status {
    // SAFETY: the caller vouches for it.
    Runtime.enter(|client| unsafe {
        if client.is_known_not_to_capture() {
            return give(status.as_mut(), 0);
        }
        stubs::cudaStreamGetCaptureInfo(client, stream, status, id, graph, nodes, edges, count)
    })
}

/// CUDA 12's.
#[unsafe(no_mangle)]
unsafe extern "C" fn cudaStreamGetCaptureInfo_v2(
    stream: u64,
    status: *mut i32,
    id: *mut u64,
    graph: u64,
    nodes: u64,
    count: *mut usize,
) -> Status {
    // SAFETY: the caller vouches for it.
    Runtime.enter(|client| unsafe {
        if client.is_known_not_to_capture() {
            return give(status.as_mut(), 0);
        }
        stubs::cudaStreamGetCaptureInfo_v2(client, stream, status, id, graph, nodes, count)
    })
}
