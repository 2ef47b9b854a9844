//! Copies between the link and the device.

use super::decode::Request;
use super::session::{Fault, Outcome, Session};
use crate::kinds::Object;
use crate::wire::{DOWNLOAD, MOST_DOWNLOAD_BYTES, PIECE_BYTES};

const HOST_TO_DEVICE: i32 = 1;
const DEVICE_TO_HOST: i32 = 2;

/// The frames that the client will get when it next waits.
#[derive(Default)]
pub struct Downloads {
    frames: Vec<Vec<u8>>,
    bytes: usize,
}

impl Downloads {
    pub fn take(&mut self) -> Vec<Vec<u8>> {
        std::mem::take(self).frames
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
    if !(1..=PIECE_BYTES).contains(&size) || session.downloads.bytes + size > MOST_DOWNLOAD_BYTES {
        return Err(Fault::Garbled);
    }
    session.check_span(from, size)?;
    let mut frame = vec![0; 1 + size];
    frame[0] = DOWNLOAD;
    let to = frame[1..].as_mut_ptr() as u64;
    // SAFETY: both ranges are valid, and the copy is over before the frame moves.
    unsafe {
        session.libraries.cudaMemcpyAsync(to, from, size, DEVICE_TO_HOST, stream)?;
        session.libraries.cudaStreamSynchronize(stream)?;
    }
    session.downloads.frames.push(frame);
    session.downloads.bytes += size;
    Ok(())
}
