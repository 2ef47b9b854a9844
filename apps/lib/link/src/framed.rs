//! A channel over a pipe.
//!
//! TCP does not tell a busy server from one whose machine is gone, and its own timeouts also end a
//! connection whose reader is merely slow. So a server sends heartbeats while it has work, and a
//! client gives up when they stop. Over shared memory, where they tell of a server that is
//! suspended, a protocol may ask for them.

use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use crate::backoff::Backoff;
use crate::inbox::{HEARTBEAT, Inbox};
use crate::pipe::{Awaited, Pipe, poll};
use crate::{Channel, LinkError, MOST_FRAME_BYTES, Result, Wait};

const MOST_GREETING_BYTES: usize = 1 << 10;
/// A body of this size goes straight to the pipe.
const LARGE_BYTES: usize = 16 << 10;
const NAP: Duration = Duration::from_millis(250);
/// Silence is counted in naps, not by the clock, so that a client that was suspended does not blame
/// the server.
const NAPS_UNTIL_SILENT: usize = 20;
const NAPS_UNTIL_IDLE: usize = 4;
const BEAT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
pub enum Heartbeats {
    None,
    Sent,
    Expected,
}

/// A channel that takes only small frames until it is [trusted](Framed::trust).
pub struct Framed {
    shared: Arc<Shared>,
    heartbeats: Heartbeats,
    inbox: Inbox,
    outbox: Vec<u8>,
    /// Dropping it stops the heart.
    _heart: Option<mpsc::Sender<()>>,
}

/// Lets another thread end a [`Framed`]'s connection.
pub struct Closer(Weak<Shared>);

/// What the thread that sends heartbeats also uses.
struct Shared {
    pipe: Box<dyn Pipe>,
    /// Held while a frame is partly written.
    writing: Mutex<()>,
    /// An idle client reads nothing, so heartbeats would only pile up.
    is_idle: AtomicBool,
}

/// A time in which the pipe has moved nothing.
#[derive(Default)]
struct Stall {
    backoff: Backoff,
    naps: usize,
}

impl Framed {
    pub(crate) fn new(pipe: impl Pipe + 'static, heartbeats: Heartbeats) -> Framed {
        let (writing, is_idle) = Default::default();
        Framed {
            shared: Arc::new(Shared { pipe: Box::new(pipe), writing, is_idle }),
            heartbeats,
            inbox: Inbox::new(MOST_GREETING_BYTES),
            outbox: Vec::new(),
            _heart: None,
        }
    }

    /// Takes frames of any size from here on, and starts a server's heartbeats.
    pub fn trust(mut self) -> Result<Framed> {
        self.inbox.most_frame_bytes = MOST_FRAME_BYTES;
        if self.heartbeats == Heartbeats::Sent {
            let (shared, (heart, stopped)) = (self.shared.clone(), mpsc::channel());
            std::thread::Builder::new().name("xrun-heartbeat".into()).spawn(move || {
                while stopped.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) {
                    shared.beat();
                }
            })?;
            self._heart = Some(heart);
        }
        Ok(self)
    }

    /// Makes a client's end expect heartbeats, on any transport.
    pub fn expecting_heartbeats(self) -> Framed {
        Framed { heartbeats: Heartbeats::Expected, ..self }
    }

    /// Makes a server's end send them, once it is trusted.
    pub fn sending_heartbeats(self) -> Framed {
        Framed { heartbeats: Heartbeats::Sent, ..self }
    }

    /// The socket that hangs up when the other end is gone, and stays open as long as `self`.
    pub fn socket(&self) -> BorrowedFd<'_> {
        self.pipe().socket()
    }

    pub(crate) fn pipe(&self) -> &dyn Pipe {
        &*self.shared.pipe
    }

    /// A way to end the connection while another thread waits on it.
    pub fn closer(&self) -> Closer {
        Closer(Arc::downgrade(&self.shared))
    }

    /// Writes the outbox and then `body`, which together end with a whole frame.
    fn write(&mut self, body: &[u8]) -> Result<()> {
        let Shared { pipe, writing, .. } = &*self.shared;
        let _turn = writing.lock().unwrap_or_else(PoisonError::into_inner);
        for mut bytes in [&self.outbox[..], body] {
            let mut stall = Stall::default();
            while !bytes.is_empty() {
                let count = pipe.write(bytes)?;
                bytes = &bytes[count..];
                if count > 0
                    || (self.heartbeats == Heartbeats::Expected && self.inbox.fill(&**pipe)?)
                {
                    stall = Stall::default();
                } else {
                    stall.pass(&**pipe, Awaited::Room, self.heartbeats)?;
                }
            }
        }
        self.outbox.clear();
        Ok(())
    }
}

impl Channel for Framed {
    fn send(&mut self, head: &[u8], body: &[u8]) -> Result<()> {
        let mut length = [0; 10];
        let length = postcard::to_slice(&(head.len() + body.len()), &mut length)
            .expect("ten bytes hold any length");
        self.outbox.extend_from_slice(length);
        self.outbox.extend_from_slice(head);
        if body.len() >= LARGE_BYTES {
            return self.write(body);
        }
        self.outbox.extend_from_slice(body);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.write(&[])
    }

    fn advance(&mut self, wait: Wait) -> Result<bool> {
        let Shared { pipe, is_idle, .. } = &*self.shared;
        let mut stall = Stall::default();
        while !self.inbox.advance()? {
            if matches!(wait, Wait::Until(deadline) if Instant::now() > deadline) {
                return Err(LinkError::Silent);
            }
            if self.inbox.fill(&**pipe)? {
                stall = Stall::default();
            } else if wait == Wait::No {
                return Ok(false);
            } else {
                stall.pass(&**pipe, Awaited::Input, self.heartbeats)?;
            }
            is_idle.store(stall.naps > NAPS_UNTIL_IDLE, Relaxed);
        }
        Ok(true)
    }

    fn frame(&self) -> &[u8] {
        self.inbox.frame()
    }

    fn check_peer(&self) -> Result<()> {
        let hung_up = poll(self.shared.pipe.socket(), None, Duration::ZERO)?;
        if hung_up { Err(LinkError::Closed) } else { Ok(()) }
    }
}

impl Closer {
    /// Both ends then find the connection [closed](LinkError::Closed).
    pub fn close(self) {
        if let Some(shared) = self.0.upgrade() {
            // It fails only if the connection has ended already.
            let _ = rustix::net::shutdown(shared.pipe.socket(), rustix::net::Shutdown::Both);
        }
    }
}

impl Shared {
    fn beat(&self) {
        if !self.is_idle.load(Relaxed)
            && let Ok(_turn) = self.writing.try_lock()
        {
            // The channel's own thread meets any error soon enough.
            let _ = self.pipe.write(&HEARTBEAT);
        }
    }
}

impl Stall {
    fn pass(&mut self, pipe: &dyn Pipe, awaited: Awaited, heartbeats: Heartbeats) -> Result<()> {
        if !self.backoff.should_sleep() {
            return Ok(());
        }
        if heartbeats == Heartbeats::Expected && self.naps == NAPS_UNTIL_SILENT {
            return Err(LinkError::Silent);
        }
        let start = Instant::now();
        pipe.sleep(awaited, NAP)?;
        // A signal can cut a nap short.
        self.naps += usize::from(start.elapsed() >= NAP);
        Ok(())
    }
}
