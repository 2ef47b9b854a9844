//! What xrun itself prints.

use std::fmt;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// How long in all an impatient xrun waits for the reader of a stream.
const PATIENCE: Duration = Duration::from_secs(1);
const LOOK: Duration = Duration::from_millis(50);

static IS_IMPATIENT: OnceLock<fn() -> bool> = OnceLock::new();

/// From then on, a reader that has stalled loses output and does not keep xrun from ending.
pub fn be_impatient_when(condition: fn() -> bool) {
    let _ = IS_IMPATIENT.set(condition);
}

/// A line on stderr, which may have gone with the terminal.
pub fn say(message: impl fmt::Display) {
    static PATIENCE_LEFT: Mutex<Duration> = Mutex::new(PATIENCE);
    let _ = write(io::stderr(), &format!("{message}\n"), &PATIENCE_LEFT);
}

pub fn warn(message: impl fmt::Display) {
    say(format_args!("warning: {message}"));
}

pub fn say_error(error: impl fmt::Display) {
    say(format_args!("error: {error}"));
}

/// Writes to stdout. A reader that has left, as `head` does, is no error.
pub fn print(text: &str) -> io::Result<()> {
    static PATIENCE_LEFT: Mutex<Duration> = Mutex::new(PATIENCE);
    match write(io::stdout(), text, &PATIENCE_LEFT) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// In pieces that a pipe with any room takes at once, as nothing would end a write that blocks.
fn write(mut stream: impl Write + AsFd, text: &str, patience: &Mutex<Duration>) -> io::Result<()> {
    let mut patience = patience.lock().unwrap_or_else(PoisonError::into_inner);
    for piece in text.as_bytes().chunks(libc::PIPE_BUF) {
        await_room(&stream, &mut patience)?;
        stream.write_all(piece).and_then(|()| stream.flush())?;
    }
    Ok(())
}

fn await_room(stream: impl AsFd, patience: &mut Duration) -> io::Result<()> {
    loop {
        let (start, look) = (Instant::now(), Timespec::try_from(LOOK.min(*patience)).ok());
        let polled = poll(&mut [PollFd::new(&stream, PollFlags::OUT)], look.as_ref());
        if IS_IMPATIENT.get().is_some_and(|is_impatient| is_impatient()) {
            *patience = patience.saturating_sub(start.elapsed());
        }
        match polled {
            Ok(0) if patience.is_zero() => return Err(io::ErrorKind::TimedOut.into()),
            Ok(0) | Err(rustix::io::Errno::INTR) => {}
            _ => return Ok(()),
        }
    }
}
