//! One end of a connection, as a protocol sees it.

use std::io;
use std::time::Instant;

/// The most bytes in a frame.
pub const MOST_FRAME_BYTES: usize = 32 << 20;

/// Why a channel can no longer be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says it, of the other end")]
pub enum LinkError {
    #[error("it closed the connection")]
    Closed,
    #[error("it has stopped answering")]
    Silent,
    #[error("it sent {0}")]
    Garbled(String),
    #[error("it belongs to another user")]
    OtherUser,
    #[error("{0}")]
    System(io::Error),
}

impl From<io::Error> for LinkError {
    fn from(error: io::Error) -> LinkError {
        match error.kind() {
            io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset => LinkError::Closed,
            io::ErrorKind::TimedOut => LinkError::Silent,
            _ => LinkError::System(error),
        }
    }
}

/// The result of using a channel.
pub type Result<T> = std::result::Result<T, LinkError>;

/// How long to wait for a frame.
#[derive(Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Wait {
    /// Not at all.
    No,
    /// After this the other end counts as [silent](LinkError::Silent).
    Until(Instant),
    /// For as long as the other end is there.
    WhilePeerLives,
}

/// One end of a connection.
pub trait Channel {
    /// Queues a frame, which is not empty. It comes in two parts so that a large body need not be
    /// copied to join its head.
    fn send(&mut self, head: &[u8], body: &[u8]) -> Result<()>;

    /// Sends what is queued.
    fn flush(&mut self) -> Result<()>;

    /// Moves on to the next frame. Only with [`Wait::No`] can it say that there is none.
    fn advance(&mut self, wait: Wait) -> Result<bool>;

    /// The frame that [`Channel::advance`] has just reached, in memory that is this process's alone.
    fn frame(&self) -> &[u8];

    /// Fails if the other end is known to be gone, even if frames of its are still unread.
    fn check_peer(&self) -> Result<()>;

    /// Moves on to the next frame, and gives it.
    fn receive(&mut self, wait: Wait) -> Result<&[u8]> {
        if self.advance(wait)? { Ok(self.frame()) } else { Err(LinkError::Silent) }
    }
}
