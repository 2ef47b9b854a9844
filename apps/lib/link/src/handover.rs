//! Passes a server's end of a connection to a process that the server starts.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::io::{FdFlags, fcntl_setfd};

use crate::framed::Heartbeats;
use crate::ring::Rings;
use crate::tcp::Tcp;
use crate::{Framed, Result};

/// Holds the numbers of the socket and, for shared memory, of its file.
const VARIABLE: &str = "XRUN_LINK_DESCRIPTORS";

impl Framed {
    /// Starts a process that will [take the connection over](Framed::take_over). The client must
    /// send nothing between its greeting and that process's first frame.
    pub fn hand_over(self, command: &mut Command) -> io::Result<Child> {
        let pipe = self.pipe();
        let descriptors = [Some(pipe.socket()), pipe.memory()].into_iter().flatten();
        let numbers = Vec::from_iter(descriptors.map(|it| it.as_raw_fd()));
        command.env(VARIABLE, Vec::from_iter(numbers.iter().map(RawFd::to_string)).join(" "));
        // SAFETY: the descriptors are open until `self` is dropped, and fcntl may follow a fork.
        unsafe {
            command.pre_exec(move || {
                let inherit = |&it| fcntl_setfd(BorrowedFd::borrow_raw(it), FdFlags::empty());
                Ok(numbers.iter().try_for_each(inherit)?)
            });
        }
        command.spawn()
    }

    /// The connection that this process was [handed](Framed::hand_over), if any.
    ///
    /// # Safety
    ///
    /// It takes ownership of the inherited descriptors, so it may be called only once.
    pub unsafe fn take_over() -> Option<Result<Framed>> {
        let numbers = std::env::var(VARIABLE).ok()?;
        let mut descriptors = numbers.split(' ').map_while(|number| {
            // SAFETY: the parent left it open for this purpose alone.
            Some(unsafe { OwnedFd::from_raw_fd(number.parse().ok().filter(|&it| it >= 0)?) })
        });
        let socket = descriptors.next()?;
        Some(match descriptors.next() {
            Some(memory) => Rings::resume(memory.into(), socket.into())
                .map(|rings| Framed::new(rings, Heartbeats::None)),
            None => Tcp::new(socket.into())
                .map(|tcp| Framed::new(tcp, Heartbeats::Sent))
                .map_err(Into::into),
        })
    }
}
