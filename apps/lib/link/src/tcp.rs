//! A pipe over TCP.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use crate::Result;
use crate::pipe::{Awaited, Pipe, moved, poll};

pub struct Tcp(TcpStream);

impl Tcp {
    pub fn new(stream: TcpStream) -> io::Result<Tcp> {
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        Ok(Tcp(stream))
    }
}

impl Pipe for Tcp {
    fn read(&self, into: &mut [u8]) -> Result<usize> {
        moved((&self.0).read(into))
    }

    fn write(&self, bytes: &[u8]) -> Result<usize> {
        moved((&self.0).write(bytes))
    }

    fn sleep(&self, awaited: Awaited, limit: Duration) -> Result<()> {
        poll(self.socket(), Some(awaited), limit).map(drop)
    }

    fn socket(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
