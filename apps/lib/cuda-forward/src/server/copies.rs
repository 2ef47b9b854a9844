//! Copies between the link and the device.

use std::ops::Range;
use std::slice::from_raw_parts;

use super::decode::Request;
use super::libraries::Libraries;
use super::session::{Fault, Outcome, Session};
use crate::kinds::Object;
use crate::wire::{DOWNLOAD, MOST_DOWNLOAD_BYTES, PIECE_BYTES};

const HOST_TO_DEVICE: i32 = 1;
const DEVICE_TO_HOST: i32 = 2;
/// `cudaHostRegisterPortable`: the memory is pinned for every device.
const PORTABLE: u32 = 1;
/// `cudaEventDisableTiming`.
const UNTIMED: u32 = 2;

/// What the client will get when it next waits. Until then its later calls go ahead.
#[derive(Default)]
pub struct Downloads {
    /// Where the GPU puts the bytes. It is made for the first download, and never moves.
    staging: Vec<u8>,
    /// The part of it that each has, and the event that follows its copy, unless that is over.
    due: Vec<(Range<usize>, Option<u64>)>,
}

impl Downloads {
    /// Waits for the copies, but for nothing that followed them on their streams, and gives frames.
    pub fn collect(&mut self, libraries: &mut Libraries) -> Outcome<Vec<Vec<u8>>> {
        let frame = |(part, event): (Range<usize>, _)| {
            if let Some(event) = event {
                // SAFETY: the event is this download's own.
                unsafe {
                    libraries.cudaEventSynchronize(event)?;
                    libraries.cudaEventDestroy(event)?;
                }
            }
            // SAFETY: the part is within the staging area, and the GPU has finished with it.
            let bytes =
                unsafe { from_raw_parts(self.staging.as_ptr().add(part.start), part.len()) };
            Ok([&[DOWNLOAD], bytes].concat())
        };
        self.due.drain(..).map(frame).collect()
    }
}

pub fn upload(session: &mut Session, request: &mut Request) -> Outcome {
    let (to, stream) = (request.reader.value()?, request.object(session, Object::Stream)?);
    let bytes = request.reader.rest();
    session.check_span(to, bytes.len())?;
    let from = bytes.as_ptr() as u64;
    // SAFETY: both ranges are valid, and CUDA has staged pageable memory by the time it returns.
    unsafe { session.libraries.cudaMemcpyAsync(to, from, bytes.len(), HOST_TO_DEVICE, stream) }
}

pub fn download(session: &mut Session, request: &mut Request) -> Outcome {
    let (from, stream) = (request.reader.value()?, request.object(session, Object::Stream)?);
    let size: usize = request.reader.value()?;
    request.reader.end()?;
    let start = session.downloads.due.last().map_or(0, |(part, _)| part.end);
    if !(1..=PIECE_BYTES).contains(&size) || start + size > MOST_DOWNLOAD_BYTES {
        return Err(Fault::Garbled);
    }
    session.check_span(from, size)?;
    let Session { libraries, downloads: Downloads { staging, due }, .. } = session;
    if staging.is_empty() {
        *staging = vec![0; MOST_DOWNLOAD_BYTES];
        let memory = staging.as_mut_ptr().cast();
        // SAFETY: the memory is ours. If it cannot be pinned, copies still work, and only block.
        _ = unsafe { libraries.cudaHostRegister(memory, staging.len(), PORTABLE) };
    }
    let to = (staging.as_mut_ptr() as usize + start) as u64;
    // SAFETY: both ranges are valid, and nothing reads this part before the copy is over.
    let event = unsafe {
        libraries.cudaMemcpyAsync(to, from, size, DEVICE_TO_HOST, stream)?;
        mark_or_wait(libraries, stream)?
    };
    due.push((start..start + size, event));
    Ok(())
}

/// An event at the end of a stream. Another device's stream takes none, and is waited for instead.
unsafe fn mark_or_wait(libraries: &mut Libraries, stream: u64) -> Outcome<Option<u64>> {
    let mut event = 0;
    // SAFETY: the caller vouches for the stream, and there is room for the event.
    unsafe {
        libraries.cudaEventCreateWithFlags(&mut event, UNTIMED)?;
        if libraries.cudaEventRecord(event, stream).is_ok() {
            return Ok(Some(event));
        }
        libraries.cudaEventDestroy(event)?;
        libraries.cudaStreamSynchronize(stream).map(|()| None)
    }
}
