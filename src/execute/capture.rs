//! Draining a program's output into its logs. It writes to pipes and not to the files themselves,
//! which `echo > /dev/stderr` would empty, and whose failed writes few programs notice.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytesize::ByteSize;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::ranks::{Sorter, shortcut};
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
    shortcut: Option<PipeWriter>,
}

#[derive(Default)]
struct Shared {
    is_over: AtomicBool,
    loss: OnceLock<Loss>,
}

/// Why the logs end early. What comes after is thrown away, so that the program does not block.
enum Loss {
    OverLimit,
    Garbled,
    Unwritten(PathBuf, io::Error),
}

struct Stream {
    pipe: PipeReader,
    /// Which of the logs is its own. The ranks' shortcut comes after those.
    index: usize,
    relay: Option<Relay>,
    carried: u64,
}

struct Store<'a> {
    logs: Vec<Log>,
    sorter: Option<Sorter>,
    room: u64,
    loss: &'a OnceLock<Loss>,
}

impl Capture {
    /// Gives the command a pipe for stdout and one for stderr, or with a single log one for both.
    /// Drop the command once it has been started, as it holds them open.
    ///
    /// With a sorter, the command is a launcher whose ranks send their output in frames.
    pub fn start(
        command: &mut Command,
        logs: Vec<Log>,
        limit: ByteSize,
        sorter: Option<Sorter>,
    ) -> io::Result<Self> {
        let (mut streams, mut pipes, count) = (Vec::new(), Vec::new(), logs.len());
        for index in 0..count {
            let (pipe, writer) = io::pipe()?;
            match index {
                0 if count == 1 => command.stdout(writer.try_clone()?).stderr(writer),
                0 => command.stdout(writer),
                _ => command.stderr(writer),
            };
            pipes.push(rustix::fs::fstat(&pipe)?.st_ino);
            streams.push(Stream { pipe, index, relay: None, carried: 0 });
        }
        let shortcut = sorter.is_some().then(|| shortcut::offer(command)).transpose()?;
        let (pipe, shortcut) = shortcut.unzip();
        streams.extend(pipe.map(|pipe| Stream { pipe, index: count, relay: None, carried: 0 }));
        let shared = Arc::<Shared>::default();
        let (theirs, (done, drained)) = (shared.clone(), mpsc::channel());
        threads::spawn(move || {
            let store = Store { logs, sorter, room: limit.as_u64(), loss: &theirs.loss };
            drain(streams, store, &theirs.is_over);
            let _ = done.send(());
        })?;
        Ok(Self { pipes, limit, shared, drained: Some(drained), shortcut })
    }

    /// Stores what the pipes still hold, without waiting for whoever else may have them open.
    pub fn finish(&mut self) {
        self.shared.is_over.store(true, Ordering::Release);
        self.shortcut = None;
        if let Some(drained) = self.drained.take() {
            drained.recv().expect("the thread that drains the pipes does not panic");
        }
    }

    /// Why the logs lack some of the output, if they do. The message puts `table` before the key.
    pub fn loss(&self, table: &str) -> Option<String> {
        Some(match self.shared.loss.get()? {
            Loss::OverLimit => format!("printed more than {} ({table}max_output)", self.limit),
            Loss::Garbled => "lost output, as the launcher cut up what the ranks sent; give it an \
                option that labels their output, and xrun leaves that alone"
                .to_owned(),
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

fn drain(mut streams: Vec<Stream>, mut store: Store, is_over: &AtomicBool) {
    while !streams.is_empty() {
        // Asked first, so that the last round sees all that was written before it.
        let is_last = is_over.load(Ordering::Acquire);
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
            match stream.take_in(&mut store) {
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
    if let Some(Err(error)) = store.sorter.take().map(|sorter| sorter.finish(&mut store.logs)) {
        store.fail(0, error);
    }
}

impl Store<'_> {
    fn fail(&self, index: usize, error: io::Error) {
        let log = self.logs.get(index).unwrap_or(&self.logs[0]);
        let _ = self.loss.set(Loss::Unwritten(log.path.clone(), error));
    }

    /// Counts these bytes towards the limit.
    fn spend(&mut self, bytes: u64) {
        if bytes > self.room {
            let _ = self.loss.set(Loss::OverLimit);
        }
        self.room = self.room.saturating_sub(bytes);
    }
}

impl Stream {
    fn capacity(&self) -> u64 {
        if self.relay.is_some() { Relay::CAPACITY } else { USUAL_PIPE }
    }

    /// Empties the pipe of what it holds now, and says how much that was.
    fn take_in(&mut self, store: &mut Store) -> u64 {
        let held = rustix::io::ioctl_fionread(&self.pipe).unwrap_or(0);
        if held == 0 {
            return 0;
        }
        if store.loss.get().is_some() {
            let _ = io::copy(&mut (&self.pipe).take(held), &mut io::sink());
        } else if let Err(error) = self.store(held, store) {
            store.fail(self.index, error);
        }
        if (self.carried..self.carried + held).contains(&BUSY) {
            self.relay = Relay::after(&self.pipe);
        }
        self.carried += held;
        held
    }

    fn store(&mut self, held: u64, store: &mut Store) -> io::Result<()> {
        let Some(sorter) = &mut store.sorter else {
            let (file, bytes) = (&mut store.logs[self.index].file, held.min(store.room));
            match &self.relay {
                Some(relay) => relay.copy(&self.pipe, file, bytes)?,
                None => _ = io::copy(&mut (&self.pipe).take(bytes), file)?,
            }
            store.spend(held);
            return Ok(());
        };
        let (mut framed, mut printed) = (vec![0; held as usize], 0);
        self.pipe.read_exact(&mut framed)?;
        for mut piece in sorter.sort(self.index, &framed) {
            let room = store.room.saturating_sub(printed);
            printed += piece.bytes.len() as u64;
            piece.bytes.truncate(room.try_into().unwrap_or(usize::MAX));
            sorter.store(piece, &mut store.logs)?;
        }
        if sorter.is_garbled {
            let _ = store.loss.set(Loss::Garbled);
        }
        store.spend(printed);
        Ok(())
    }
}
