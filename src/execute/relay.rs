//! A second pipe between a busy one and its file. A pipe is locked while it is copied from, but
//! its pages move to another in no time, so the program fills one while the other is stored.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::linux;

pub(super) struct Relay {
    reader: PipeReader,
    writer: PipeWriter,
}

static RELAYS: AtomicUsize = AtomicUsize::new(0);

impl Relay {
    /// Of each of the two pipes. It is the most that any user may ask for.
    pub const CAPACITY: u64 = 1 << 20;
    /// Past 64 MiB in all, every new pipe of the user's would be tiny.
    const MOST: usize = 16;

    /// Enlarges the pipe too.
    pub fn after(pipe: &PipeReader) -> Option<Self> {
        let (reader, writer) = io::pipe().ok()?;
        let (relay, others) = (Self { reader, writer }, RELAYS.fetch_add(1, Ordering::Relaxed));
        let enlarge = |pipe| linux::enlarge(pipe, Self::CAPACITY);
        (others < Self::MOST && enlarge(pipe) && enlarge(&relay.reader)).then_some(relay)
    }

    /// The pipe must hold this many bytes.
    pub fn copy(&self, pipe: &PipeReader, file: &mut File, mut bytes: u64) -> io::Result<()> {
        while let moved @ 1.. = linux::splice(pipe, &self.writer, bytes)? {
            bytes -= io::copy(&mut (&self.reader).take(moved), file)?;
        }
        Ok(())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        RELAYS.fetch_sub(1, Ordering::Relaxed);
    }
}
