//! Copies. Host memory travels as bytes, and its address never does.
//!
//! An upload reads its source at once. A download into pinned memory does not wait: the server holds
//! its bytes until the client next waits for anything, which is before the program can know it done.

use super::encode::bytes_at;
use super::{Client, Error, Outcome, refusal, stubs};
use crate::call::Library::Runtime;
use crate::call::{Call, Class};
use crate::wire::{MOST_DOWNLOAD_BYTES, PIECE_BYTES, Put, Status};

/// Each copy looks through those that are due.
const MOST_DOWNLOADS: usize = 1024;
/// `cudaMemcpyKind`.
const HOST_TO_HOST: i32 = 0;
const HOST_TO_DEVICE: i32 = 1;
const DEVICE_TO_HOST: i32 = 2;
const DEVICE_TO_DEVICE: i32 = 3;
const BY_ADDRESS: i32 = 4;
const INVALID_DIRECTION: Error = Error::Status(21);
const INVALID_PITCH: Error = Error::Status(12);

impl Client {
    pub fn collect_downloads(&mut self) -> Outcome {
        if !self.connection.downloads.is_empty() {
            let request = self.request(Call::Ping);
            self.ask(request, Class::Wait)?;
        }
        Ok(())
    }

    unsafe fn copy(&mut self, to: u64, from: u64, size: usize, kind: i32, stream: u64) -> Outcome {
        if size == 0 {
            return Ok(());
        }
        let kind = match kind {
            _ if to == 0 || from == 0 => return Err(Error::Invalid),
            BY_ADDRESS => i32::from(self.is_on_device(to)) + 2 * i32::from(self.is_on_device(from)),
            HOST_TO_HOST..=DEVICE_TO_DEVICE => kind,
            _ => return Err(INVALID_DIRECTION),
        };
        if kind != DEVICE_TO_DEVICE && self.is_capturing(stream)? {
            refusal::refuse("cudaMemcpyAsync to or from the host while a graph is captured");
        }
        // SAFETY: the caller vouches for the host's memory.
        unsafe {
            match kind {
                HOST_TO_HOST => self
                    .synchronize_stream(stream)
                    .map(|()| (to as *mut u8).copy_from(from as *const u8, size)),
                HOST_TO_DEVICE => self.upload(to, from, size, stream),
                DEVICE_TO_HOST => self.download(to, from, size, stream),
                _ => stubs::cudaMemcpyAsync(self, to, from, size, kind, stream),
            }
        }
    }

    /// Device addresses are another process's, so by chance one may be in use here too.
    fn is_on_device(&self, address: u64) -> bool {
        let is_on_device = self.memory.device.holding(address, 1).is_some();
        // SAFETY: these only ask about the system and about a page.
        let is_mapped = || unsafe {
            let page = address & !(libc::sysconf(libc::_SC_PAGESIZE) as u64 - 1);
            libc::msync(page as *mut _, 1, libc::MS_ASYNC) == 0
        };
        if is_on_device && is_mapped() {
            refusal::refuse(
                "cudaMemcpyDefault with an address that is both the host's and a device's",
            );
        }
        is_on_device
    }

    unsafe fn upload(&mut self, to: u64, from: u64, size: usize, stream: u64) -> Outcome {
        self.memory.check_span(to, size)?;
        let mut downloads = self.connection.downloads.iter();
        if downloads.any(|range| range.start < from + size as u64 && from < range.end) {
            self.collect_downloads()?;
        }
        // SAFETY: the caller vouches for it.
        let pieces = unsafe { bytes_at(from as *const u8, size) }.chunks(PIECE_BYTES);
        for (piece, to) in pieces.zip((to..).step_by(PIECE_BYTES)) {
            let mut request = self.request(Call::Upload);
            request.bytes.put(to).put(stream);
            self.submit(request, Class::Send, piece)?.check()?;
        }
        Ok(())
    }

    unsafe fn download(&mut self, to: u64, from: u64, size: usize, stream: u64) -> Outcome {
        self.memory.check_span(from, size)?;
        self.select_device()?;
        let is_pinned = self.memory.pinned.holding(to, size).is_some();
        let mut due: u64 = self.connection.downloads.iter().map(|it| it.end - it.start).sum();
        for offset in (0..size as u64).step_by(PIECE_BYTES) {
            let length = (size as u64 - offset).min(PIECE_BYTES as u64);
            if self.connection.downloads.len() == MOST_DOWNLOADS
                || due + length > MOST_DOWNLOAD_BYTES as u64
            {
                self.collect_downloads()?;
                due = 0;
            }
            due += length;
            let waits = !is_pinned && offset + length == size as u64;
            let mut request = self.request(Call::Download);
            request.bytes.put(from + offset).put(stream).put(length);
            self.connection.downloads.push_back(to + offset..to + offset + length);
            self.ask(request, if waits { Class::Wait } else { Class::Send })?;
        }
        if self.connection.downloads.is_empty() {
            self.note_idle(Some(stream));
        }
        Ok(())
    }

    /// As `cudaMemcpy`, which waits if the host has a part in it.
    unsafe fn copy_and_wait(&mut self, to: u64, from: u64, size: usize, kind: i32) -> Outcome {
        // SAFETY: the caller vouches for the host's memory.
        unsafe { self.copy(to, from, size, kind, 0)? };
        if kind == DEVICE_TO_DEVICE { Ok(()) } else { self.synchronize_stream(0) }
    }

    fn within_variable(&mut self, symbol: u64, offset: usize, size: usize) -> Outcome<u64> {
        let (address, room) = self.variable(symbol)?;
        let fits = offset.checked_add(size).is_some_and(|end| end <= room);
        if fits { Ok(address + offset as u64) } else { Err(Error::Invalid) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaMemcpy(to: u64, from: u64, size: usize, kind: i32) -> Status {
    // SAFETY: the caller vouches for the host's memory.
    Runtime.enter(|client| unsafe { client.copy_and_wait(to, from, size, kind) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaMemcpyAsync(
    to: u64,
    from: u64,
    size: usize,
    kind: i32,
    stream: u64,
) -> Status {
    // SAFETY: the caller vouches for the host's memory.
    Runtime.enter(|client| unsafe { client.copy(to, from, size, kind, stream) })
}

/// Row by row.
#[unsafe(no_mangle)]
unsafe extern "C" fn cudaMemcpy2DAsync(
    to: u64,
    to_pitch: u64,
    from: u64,
    from_pitch: u64,
    width: usize,
    height: u64,
    kind: i32,
    stream: u64,
) -> Status {
    Runtime.enter(|client| {
        if width as u64 > to_pitch.min(from_pitch) {
            return Err(INVALID_PITCH);
        }
        // SAFETY: the caller vouches for the host's memory.
        (0..height).try_for_each(|row| unsafe {
            client.copy(to + row * to_pitch, from + row * from_pitch, width, kind, stream)
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaMemcpyToSymbol(
    symbol: u64,
    from: u64,
    size: usize,
    offset: usize,
    kind: i32,
) -> Status {
    Runtime.enter(|client| {
        let to = client.within_variable(symbol, offset, size)?;
        // SAFETY: the caller vouches for the host's memory.
        unsafe { client.copy_and_wait(to, from, size, kind) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaMemcpyFromSymbol(
    to: u64,
    symbol: u64,
    size: usize,
    offset: usize,
    kind: i32,
) -> Status {
    Runtime.enter(|client| {
        let from = client.within_variable(symbol, offset, size)?;
        // SAFETY: the caller vouches for the host's memory.
        unsafe { client.copy_and_wait(to, from, size, kind) }
    })
}
