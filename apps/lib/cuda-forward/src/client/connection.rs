//! Frames out and in, when to send them, and the end of the connection.

use std::collections::VecDeque;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::Thread;
use std::time::{Duration, Instant};

use xrun_link::{Channel, Closer, Config, Emulation, LinkError, Transport, Wait};

use super::traffic::Traffic;
use super::{Client, Error, Outcome, process, refusal};
use crate::wire::{ANSWER, DOWNLOAD, FAILURE, PROTOCOL, Reader, Status, UNAVAILABLE};

/// A write to a socket costs more than a launch, so over TCP calls gather for this long.
const BATCH: Duration = Duration::from_micros(200);
const MOST_UNSENT_BYTES: usize = 64 << 10;

pub struct Connection {
    channel: Box<dyn Channel + Send>,
    closer: Option<Closer>,
    server: String,
    unsent_bytes: usize,
    batches: Option<Batches>,
    /// Where the downloads go that the server has yet to deliver, in order.
    pub downloads: VecDeque<Range<u64>>,
    /// The runtime's status for why the connection is over, and the reason in words.
    pub end: Option<(Status, String)>,
    pub traffic: Traffic,
}

struct Batches {
    last_sent: Instant,
    /// Sends a batch that no later call does.
    sender: Thread,
    is_sender_awake: bool,
}

impl Connection {
    /// Gives the UUIDs of the server's devices as well.
    pub fn open(config: &Config) -> Result<(Connection, Vec<[u8; 16]>), String> {
        let explain = |error| PROTOCOL.explain(&error, &config.endpoint);
        let framed = PROTOCOL.connect(config).map_err(explain)?;
        let framed = framed.expecting_heartbeats().trust().map_err(|it| explain(it.into()))?;
        process::SOCKET.store(framed.socket().as_raw_fd(), Relaxed);
        let batches = (config.endpoint.transport == Transport::Tcp).then(Batches::start);
        let mut connection = Connection {
            closer: Some(framed.closer()),
            channel: Emulation::apply(config.emulation, framed),
            server: config.endpoint.to_string(),
            unsent_bytes: 0,
            batches: batches.transpose().map_err(|it| format!("cannot start a thread: {it}"))?,
            downloads: VecDeque::new(),
            end: None,
            traffic: Traffic::default(),
        };
        let (_, welcome) = connection.receive().map_err(|(_, reason)| reason)?;
        let uuids = Reader(&welcome).list().map_err(|_| "the server's welcome is malformed")?;
        Ok((connection, uuids))
    }

    pub fn check(&self) -> Outcome {
        self.end.as_ref().map_or(Ok(()), |&(status, _)| Err(Error::Broken(status)))
    }

    pub fn queue(&mut self, head: &[u8], body: &[u8]) -> Outcome {
        self.check()?;
        self.traffic.calls += 1;
        self.traffic.sent += head.len() + body.len();
        self.unsent_bytes += head.len() + body.len();
        self.channel.send(head, body).map_err(|error| self.close(self.loss(error)))?;
        if self.unsent_bytes > MOST_UNSENT_BYTES { self.flush() } else { Ok(()) }
    }

    /// Sends what is queued, now or very soon.
    pub fn hurry(&mut self) -> Outcome {
        match &mut self.batches {
            Some(batches) if batches.last_sent.elapsed() < BATCH => {
                if !std::mem::replace(&mut batches.is_sender_awake, true) {
                    batches.sender.unpark();
                }
                Ok(())
            }
            _ => self.flush(),
        }
    }

    fn flush(&mut self) -> Outcome {
        self.unsent_bytes = 0;
        self.channel.flush().map_err(|error| self.close(self.loss(error)))?;
        if let Some(batches) = &mut self.batches {
            batches.last_sent = Instant::now();
        }
        Ok(())
    }

    /// Waits for the status and the results of the last call.
    pub fn answer(&mut self) -> Outcome<(Status, Vec<u8>)> {
        self.flush()?;
        self.receive().map_err(|end| self.close(end))
    }

    fn receive(&mut self) -> Result<(Status, Vec<u8>), (Status, String)> {
        loop {
            let frame = match self.channel.receive(Wait::WhilePeerLives) {
                Ok(frame) => frame,
                Err(error) => return Err(self.loss(error)),
            };
            self.traffic.received += frame.len();
            let mut reader = Reader(frame);
            match (reader.value(), self.downloads.pop_front()) {
                (Ok(DOWNLOAD), Some(to)) if to.end - to.start == reader.0.len() as u64 => {
                    // SAFETY: the program gave this memory for the copy, and must keep it until then.
                    unsafe { (to.start as *mut u8).copy_from(reader.0.as_ptr(), reader.0.len()) };
                }
                // Only a download that failed is left over, and its status is this answer's.
                (Ok(tag @ (ANSWER | FAILURE)), left_over) => match reader.value() {
                    Ok(status) if tag == FAILURE => {
                        return Err((status, String::from_utf8_lossy(reader.0).into()));
                    }
                    Ok(status) if status != 0 || left_over.is_none() => {
                        self.downloads.clear();
                        return Ok((status, reader.0.to_vec()));
                    }
                    _ => break,
                },
                _ => break,
            }
        }
        Err(self.loss(LinkError::Garbled("a reply that does not fit the call".into())))
    }

    fn loss(&self, error: LinkError) -> (Status, String) {
        (UNAVAILABLE, format!("lost the server on {}: {error}", self.server))
    }

    /// The reason is also printed, since cuBLAS and cuDNN have no way to pass it on.
    #[cold]
    fn close(&mut self, (status, reason): (Status, String)) -> Error {
        refusal::say(format_args!("xrun-remoting: {reason}"));
        self.closer.take().into_iter().for_each(Closer::close);
        self.downloads.clear();
        self.end = Some((status, reason));
        Error::Broken(status)
    }
}

impl Batches {
    fn start() -> std::io::Result<Batches> {
        let thread =
            std::thread::Builder::new().name("xrun-sender".into()).spawn(send_late_batches)?;
        let sender = thread.thread().clone();
        Ok(Batches { last_sent: Instant::now(), sender, is_sender_awake: false })
    }
}

fn send_late_batches() {
    loop {
        std::thread::park();
        std::thread::sleep(BATCH);
        if let Some(Client { connection, .. }) = &mut *process::lock() {
            connection.batches.iter_mut().for_each(|batches| batches.is_sender_awake = false);
            if connection.unsent_bytes > 0 && connection.end.is_none() {
                // The program's next call meets any error.
                let _ = connection.hurry();
            }
        }
    }
}
