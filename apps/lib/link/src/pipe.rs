//! A stream of bytes in each direction, which never blocks unless it is told to sleep.

use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;

use crate::{LinkError, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Awaited {
    Input = 1,
    Room = 2,
}

/// At most one thread may read, and one write, at a time.
pub trait Pipe: Send + Sync {
    /// Takes bytes that have arrived, and counts them. `into` is not empty.
    fn read(&self, into: &mut [u8]) -> Result<usize>;

    /// Sends bytes for which there is room, and counts them. `bytes` is not empty.
    fn write(&self, bytes: &[u8]) -> Result<usize>;

    /// Gives up the core until it is worth trying again, or for `limit` at most.
    fn sleep(&self, awaited: Awaited, limit: Duration) -> Result<()>;

    /// The socket that hangs up when the other end is gone.
    fn socket(&self) -> BorrowedFd<'_>;

    /// The file of the memory that the ends share, if they do.
    fn memory(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

/// The bytes that a non-blocking socket moved.
pub fn moved(outcome: io::Result<usize>) -> Result<usize> {
    match outcome {
        Ok(0) => Err(LinkError::Closed),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            Ok(0)
        }
        outcome => Ok(outcome?),
    }
}

/// Waits for something on a socket, or only for a hang-up, and says whether either came.
pub fn poll(socket: BorrowedFd, awaited: Option<Awaited>, limit: Duration) -> Result<bool> {
    let events = match awaited {
        Some(Awaited::Input) => PollFlags::IN,
        Some(Awaited::Room) => PollFlags::OUT,
        None => PollFlags::empty(),
    };
    let limit = Timespec::try_from(limit).ok();
    match rustix::event::poll(&mut [PollFd::new(&socket, events)], limit.as_ref()) {
        Err(Errno::INTR) => Ok(false),
        ready => Ok(ready.map_err(io::Error::from)? > 0),
    }
}
