//! Draining a program's output into its logs. It writes to pipes and not to the files themselves,
//! which `echo > /dev/stderr` would empty, and whose failed writes few programs notice.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytesize::ByteSize;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::relay::Relay;
use super::threads;
use crate::paths::shown;

/// How often the thread asks whether to go on, while a pipe is held open and silent.
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// Waking the thread costs a program more than its write does, so small writes are left to gather.
const NAP: Duration = Duration::from_micros(200);
/// What a pipe holds unless it is enlarged.
const USUAL_PIPE: u64 = 64 << 10;
/// A stream that has carried this much gets a relay.
const BUSY: u64 = 4 * USUAL_PIPE;

pub(super) struct Log {
    pub path: PathBuf,
    pub file: File,
}

impl Log {
    pub fn create(path: PathBuf) -> io::Result<Self> {
        Ok(Self { file: File::create(&path)?, path })
    }
}

/// The thread that copies. It waits for nothing but the disk.
pub(super) struct Capture {
    /// The inode numbers of the pipes, by which the processes that hold them are known.
    pub pipes: Vec<u64>,
    limit: ByteSize,
    shared: Arc<Shared>,
    drained: Option<Receiver<()>>,
}

#[derive(Default)]
struct Shared {
    is_over: AtomicBool,
    loss: OnceLock<Loss>,
}

/// Why the logs end early. What comes after is thrown away, so that the program does not block.
enum Loss {
    OverLimit,
    Unwritten(PathBuf, io::Error),
}

struct Stream {
    pipe: PipeReader,
    log: Log,
    relay: Option<Relay>,
    carried: u64,
}

impl Capture {
    /// Gives the command a pipe for stdout and one for stderr, or with a single log one for both.
    /// Drop the command once it has been started, as it holds them open.
    pub fn start(command: &mut Command, logs: Vec<Log>, limit: ByteSize) -> io::Result<Self> {
        let (mut streams, mut pipes, count) = (Vec::new(), Vec::new(), logs.len());
        for (index, log) in logs.into_iter().enumerate() {
            let (pipe, writer) = io::pipe()?;
            match index {
                0 if count == 1 => command.stdout(writer.try_clone()?).stderr(writer),
                0 => command.stdout(writer),
                _ => command.stderr(writer),
            };
            pipes.push(rustix::fs::fstat(&pipe)?.st_ino);
            streams.push(Stream { pipe, log, relay: None, carried: 0 });
        }
        let shared = Arc::<Shared>::default();
        let (theirs, (done, drained)) = (shared.clone(), mpsc::channel());
        threads::spawn(move || {
            drain(streams, limit, &theirs);
            let _ = done.send(());
        })?;
        Ok(Self { pipes, limit, shared, drained: Some(drained) })
    }

    /// Stores what the pipes still hold, without waiting for whoever else may have them open.
    pub fn finish(&mut self) {
        self.shared.is_over.store(true, Ordering::Release);
        if let Some(drained) = self.drained.take() {
            drained.recv().expect("the thread that drains the pipes does not panic");
        }
    }

    /// Why the logs lack some of the output, if they do. The message puts `table` before the key.
    pub fn loss(&self, table: &str) -> Option<String> {
        Some(match self.shared.loss.get()? {
            Loss::OverLimit => format!("printed more than {} ({table}max_output)", self.limit),
            Loss::Unwritten(log, error) if is_full_disk(error) => {
                no_room(log.parent().unwrap_or(log))
            }
            Loss::Unwritten(log, error) => {
                format!("lost output, as {} cannot be written: {error}", shown(log))
            }
        })
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.shared.is_over.store(true, Ordering::Release);
    }
}

pub fn is_full_disk(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

pub fn no_room(dir: &Path) -> String {
    format!(
        "may have lost output, as no room is left in {}; free some, as with `xrun prune`, then add --resume",
        shown(dir)
    )
}

fn drain(mut streams: Vec<Stream>, limit: ByteSize, shared: &Shared) {
    let mut room = limit.as_u64();
    while !streams.is_empty() {
        // Asked first, so that the last round sees all that was written before it.
        let is_last = shared.is_over.load(Ordering::Acquire);
        let mut pipes =
            Vec::from_iter(streams.iter().map(|it| PollFd::new(&it.pipe, PollFlags::IN)));
        if !is_last {
            let _ = poll(&mut pipes, Some(&PATIENCE));
        }
        let mut events = Vec::from_iter(pipes.iter().map(PollFd::revents)).into_iter();
        let (mut has_trickle, mut has_flood) = (false, false);
        streams.retain_mut(|stream| {
            let events = events.next().unwrap_or(PollFlags::empty());
            if events.is_empty() && !is_last {
                return true;
            }
            let is_first = stream.carried == 0;
            match stream.take_in(&mut room, &shared.loss) {
                0 => return !is_last && !events.contains(PollFlags::HUP),
                bytes if bytes < stream.capacity() / 16 => has_trickle |= !is_first,
                _ => has_flood = true,
            }
            !is_last
        });
        if has_trickle && !has_flood && !is_last {
            std::thread::sleep(NAP);
        }
    }
}

impl Stream {
    fn capacity(&self) -> u64 {
        if self.relay.is_some() { Relay::CAPACITY } else { USUAL_PIPE }
    }

    /// Empties the pipe of what it holds now, and says how much that was.
    fn take_in(&mut self, room: &mut u64, loss: &OnceLock<Loss>) -> u64 {
        let held = rustix::io::ioctl_fionread(&self.pipe).unwrap_or(0);
        if held == 0 {
            return 0;
        }
        if loss.get().is_some() {
            let _ = io::copy(&mut (&self.pipe).take(held), &mut io::sink());
        } else if let Err(error) = self.store(held.min(*room)) {
            let _ = loss.set(Loss::Unwritten(self.log.path.clone(), error));
        } else if held > *room {
            let _ = loss.set(Loss::OverLimit);
        }
        *room = room.saturating_sub(held);
        if (self.carried..self.carried + held).contains(&BUSY) {
            self.relay = Relay::after(&self.pipe);
        }
        self.carried += held;
        held
    }

    fn store(&mut self, bytes: u64) -> io::Result<()> {
        match &self.relay {
            Some(relay) => relay.copy(&self.pipe, &mut self.log.file, bytes),
            None => io::copy(&mut (&self.pipe).take(bytes), &mut self.log.file).map(drop),
        }
    }
}
