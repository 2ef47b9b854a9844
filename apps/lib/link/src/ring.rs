//! A pipe made of two rings in shared memory. A Unix socket beside them wakes an end that sleeps,
//! and hangs up when one dies.
//!
//! The other process can write any of this memory at any time. So each end keeps its own positions,
//! checks the other's, and only ever copies bytes in or out.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::ptr::copy_nonoverlapping;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use memmap2::MmapRaw;

use crate::pipe::{Awaited, Pipe, moved, poll};
use crate::{LinkError, Result, system};

/// A larger ring would be no faster, and would fall out of the cache.
const MOST_RING_BYTES: usize = 4 << 20;
/// Bytes are published in steps of this size, so that the reader copies while the writer does.
const STEP_BYTES: usize = 16 << 10;
const HEADER_BYTES: usize = size_of::<[Header; 2]>();
const AWAKE: u64 = 0;

/// A number with a pair of cache lines to itself.
#[repr(align(128))]
struct CachePadded(AtomicU64);

/// What one end tells the other.
#[repr(C)]
struct Header {
    written: CachePadded,
    taken: CachePadded,
    /// [`AWAKE`], or the [`Awaited`] for which it sleeps.
    sleeps_for: CachePadded,
}

#[derive(Clone, Copy)]
enum End {
    Server,
    Client,
}

pub struct Rings {
    file: File,
    memory: MmapRaw,
    capacity: usize,
    own: End,
    other: End,
    written: AtomicU64,
    taken: AtomicU64,
    socket: UnixStream,
}

impl Rings {
    /// Makes the memory and hands it to the client.
    pub fn offer(socket: UnixStream, ring_bytes: u64) -> Result<Rings> {
        check_owner(&socket)?;
        let capacity = ring_bytes.min(MOST_RING_BYTES as u64) as usize;
        let file = system::send_sealed_memory(&socket, HEADER_BYTES + 2 * capacity)?;
        Rings::map(file, socket, [End::Server, End::Client])
    }

    /// Takes the memory that the server offers.
    pub fn join(socket: UnixStream, limit: Duration) -> Result<Rings> {
        check_owner(&socket)?;
        if !poll(socket.as_fd(), Some(Awaited::Input), limit)? {
            return Err(LinkError::Silent);
        }
        let file = system::receive_sealed_memory(&socket)?.ok_or(LinkError::Closed)?;
        Rings::map(file, socket, [End::Client, End::Server])
    }

    /// Carries on from where the server's end had got to in another process.
    pub fn resume(file: File, socket: UnixStream) -> Result<Rings> {
        let rings = Rings::map(file, socket, [End::Server, End::Client])?;
        let Header { written, taken, .. } = rings.header(End::Server);
        // The client could have changed these. Any position stays within the ring.
        rings.written.store(written.0.load(SeqCst), Relaxed);
        rings.taken.store(taken.0.load(SeqCst), Relaxed);
        Ok(rings)
    }

    fn map(file: File, socket: UnixStream, [own, other]: [End; 2]) -> Result<Rings> {
        let capacity = (file.metadata()?.len() as usize).saturating_sub(HEADER_BYTES) / 2;
        if !(1..=MOST_RING_BYTES).contains(&capacity) {
            return Err(LinkError::Garbled(format!("rings of {capacity} bytes")));
        }
        socket.set_nonblocking(true)?;
        let memory = MmapRaw::map_raw(&file)?;
        // Page faults would otherwise slow the first lap, which may be many iterations long.
        for offset in (HEADER_BYTES..memory.len()).step_by(4096) {
            // SAFETY: the byte is within the mapping.
            unsafe { memory.as_ptr().add(offset).read_volatile() };
        }
        let (written, taken) = Default::default();
        Ok(Rings { file, memory, capacity, own, other, written, taken, socket })
    }

    fn header(&self, end: End) -> &Header {
        // SAFETY: the mapping starts on a page with room for both, and any bits are valid atomics.
        unsafe { &*self.memory.as_ptr().cast::<Header>().add(end as usize) }
    }

    /// Where `count` bytes, at most a ring's, lie from a position in what `writer` sends: a start and
    /// a length before the ring wraps round, and another after.
    fn spans(&self, writer: End, position: u64, count: usize) -> [(*mut u8, usize); 2] {
        let start = HEADER_BYTES + writer as usize * self.capacity;
        let ring = self.memory.as_mut_ptr().wrapping_add(start);
        let offset = (position % self.capacity as u64) as usize;
        let before = count.min(self.capacity - offset);
        [(ring.wrapping_add(offset), before), (ring, count - before)]
    }

    fn unread(&self, written: u64, taken: u64) -> Result<usize> {
        match written.wrapping_sub(taken) {
            bytes if bytes <= self.capacity as u64 => Ok(bytes as usize),
            _ => Err(LinkError::Garbled("a position outside the ring".into())),
        }
    }

    fn available(&self, what: Awaited) -> Result<usize> {
        let Header { written, taken, .. } = self.header(self.other);
        Ok(match what {
            Awaited::Input => self.unread(written.0.load(SeqCst), self.taken.load(Relaxed))?,
            Awaited::Room => {
                self.capacity - self.unread(self.written.load(Relaxed), taken.0.load(SeqCst))?
            }
        })
    }

    /// An end says that it sleeps and then looks at the ring; the other changes the ring and then
    /// looks here. All four are sequentially consistent, so one of the two sees the other.
    fn wake(&self, reason: Awaited) -> Result<()> {
        let sleeps_for = &self.header(self.other).sleeps_for.0;
        if sleeps_for.load(SeqCst) == reason as u64 && sleeps_for.swap(AWAKE, SeqCst) != AWAKE {
            moved(system::send_byte(&self.socket))?;
        }
        Ok(())
    }
}

impl Pipe for Rings {
    fn read(&self, into: &mut [u8]) -> Result<usize> {
        let count = self.available(Awaited::Input)?.min(into.len());
        if count > 0 {
            let position = self.taken.load(Relaxed);
            let [(first, before), (second, after)] = self.spans(self.other, position, count);
            // SAFETY: the spans are within the mapping, and together no longer than `into`.
            unsafe {
                copy_nonoverlapping(first, into.as_mut_ptr(), before);
                copy_nonoverlapping(second, into.as_mut_ptr().add(before), after);
            }
            self.taken.store(position.wrapping_add(count as u64), Relaxed);
            self.header(self.own).taken.0.store(position.wrapping_add(count as u64), SeqCst);
            self.wake(Awaited::Room)?;
        }
        Ok(count)
    }

    fn write(&self, bytes: &[u8]) -> Result<usize> {
        let count = self.available(Awaited::Room)?.min(bytes.len()).min(STEP_BYTES);
        if count > 0 {
            let position = self.written.load(Relaxed);
            let [(first, before), (second, after)] = self.spans(self.own, position, count);
            // SAFETY: the spans are within the mapping, and together no longer than `bytes`.
            unsafe {
                copy_nonoverlapping(bytes.as_ptr(), first, before);
                copy_nonoverlapping(bytes.as_ptr().add(before), second, after);
            }
            self.written.store(position.wrapping_add(count as u64), Relaxed);
            self.header(self.own).written.0.store(position.wrapping_add(count as u64), SeqCst);
            self.wake(Awaited::Input)?;
        }
        Ok(count)
    }

    fn sleep(&self, awaited: Awaited, limit: Duration) -> Result<()> {
        let sleeps_for = &self.header(self.own).sleeps_for.0;
        sleeps_for.store(awaited as u64, SeqCst);
        let rang =
            self.available(awaited)? == 0 && poll(self.socket(), Some(Awaited::Input), limit)?;
        sleeps_for.store(AWAKE, SeqCst);
        match rang.then(|| moved((&self.socket).read(&mut [0; 64]))) {
            // What the other end wrote before it left is still to be read.
            Some(Err(error)) if self.available(awaited)? == 0 => Err(error),
            _ => Ok(()),
        }
    }

    fn socket(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    fn memory(&self) -> Option<BorrowedFd<'_>> {
        Some(self.file.as_fd())
    }
}

fn check_owner(socket: &UnixStream) -> Result<()> {
    if system::peer_is_same_user(socket)? { Ok(()) } else { Err(LinkError::OtherUser) }
}
