//! Carries out one client's calls, in order.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use xrun_engine::device::{self, Address, Device, DeviceError, KernelLaunch};
use xrun_link::{Channel, Result, Wait};

use super::launch_queue::LaunchQueue;
use super::virtual_device::VirtualDevice;
use crate::message::{Answer, Call, PIECE_BYTES, Reply, Request, arguments, decode, post};

/// How often a backlog is interrupted to see whether its client is still there.
const PEER_CHECK: Duration = Duration::from_millis(500);

pub struct Session {
    device: VirtualDevice,
    launches: LaunchQueue,
    /// The first error since the last reply. Later ones are likely to be its effects.
    error: Option<DeviceError>,
    piece: Vec<u8>,
}

/// What is left to do for a client that waits.
enum Outcome {
    Answer(Answer),
    /// An answer that cannot carry an error.
    Fact(Answer),
    Read {
        from: Address,
        length: usize,
    },
}

impl Session {
    pub fn new(device: Box<dyn Device>) -> Session {
        let (device, piece) = (VirtualDevice::new(device), vec![0; PIECE_BYTES]);
        Session { device, launches: LaunchQueue::default(), error: None, piece }
    }

    /// Serves until the client is gone, or sends what is not a message.
    pub fn run(mut self, channel: &mut dyn Channel) -> Result<Infallible> {
        let mut checked = Instant::now();
        loop {
            let is_queueing = !self.launches.is_empty();
            if !is_queueing && checked.elapsed() > PEER_CHECK {
                channel.check_peer()?;
                checked = Instant::now();
            }
            if !channel.advance(if is_queueing { Wait::No } else { Wait::WhilePeerLives })? {
                self.flush_launches();
                continue;
            }
            let (Request { waits, call }, body) = decode(channel.frame())?;
            let outcome = self.carry_out(call, body);
            if waits || outcome.is_err() || self.launches.is_full() {
                self.flush_launches();
            }
            match outcome {
                outcome if waits => self.reply(outcome, channel)?,
                Err(error) => _ = self.error.get_or_insert(error),
                Ok(_) => {}
            }
        }
    }

    fn carry_out(&mut self, call: Call, body: &[u8]) -> device::Result<Outcome> {
        if !matches!(call, Call::Launch(_)) {
            self.flush_launches();
        }
        let (device, done) = (&mut self.device, |()| Answer::Done);
        let answer = match call {
            Call::Launch(kernel) => {
                let fill = |launch: &mut KernelLaunch| {
                    launch.kernel = kernel;
                    arguments::decode(body, &mut launch.arguments)?;
                    device.translate(launch)
                };
                self.launches.push(fill).map(done)
            }
            Call::Submit(commands) => {
                device.inner.submit(&device.translate_all(commands.into_owned())?).map(done)
            }
            Call::Allocate(bytes) => device.allocate(bytes).map(Answer::Number),
            Call::Free(buffer) => device.free(buffer).map(done),
            Call::Write(to) => device.inner.write(device.locate(to, body.len())?, body).map(done),
            Call::Fill { to, count, value } => {
                let to = device.locate(to, count.saturating_mul(size_of::<f32>()))?;
                device.inner.fill(to, count, value).map(done)
            }
            Call::Read { from, length } => {
                return Ok(Outcome::Read { from: device.locate(from, length)?, length });
            }
            Call::Prepare(kernels) => device.prepare(kernels).map(Answer::Number),
            Call::Capture(commands) => device.capture(commands.into_owned()).map(Answer::Number),
            Call::Replay(recording) => device.replay(recording).map(done),
            Call::Trace(commands) => {
                device.inner.trace(&device.translate_all(commands.into_owned())?).map(Answer::Spans)
            }
            Call::Synchronize => device.inner.synchronize().map(done),
            Call::FreeMemory => device.inner.free_memory().map(Answer::Number),
            Call::Ask(query) => return Ok(Outcome::Fact(device.answer(query))),
        };
        answer.map(Outcome::Answer)
    }

    fn flush_launches(&mut self) {
        if !self.launches.is_empty()
            && let Err(error) = self.device.inner.submit(self.launches.take())
        {
            self.error.get_or_insert(error);
        }
    }

    fn reply(&mut self, outcome: device::Result<Outcome>, channel: &mut dyn Channel) -> Result<()> {
        let earlier = self.error.take_if(|_| !matches!(outcome, Ok(Outcome::Fact(_))));
        match earlier.map_or(outcome, Err) {
            Ok(Outcome::Answer(answer) | Outcome::Fact(answer)) => {
                post(channel, &Reply::Ok(answer), &[])
            }
            Ok(Outcome::Read { from, length }) => self.send_pieces(from, length, channel),
            Err(error) => post(channel, &Reply::Err(error.into()), &[]),
        }
    }

    fn send_pieces(&mut self, from: Address, length: usize, to: &mut dyn Channel) -> Result<()> {
        for start in (0..length.max(1)).step_by(PIECE_BYTES) {
            let piece = &mut self.piece[..PIECE_BYTES.min(length - start)];
            match self.device.inner.read(Address { offset: from.offset + start, ..from }, piece) {
                Ok(()) => post(to, &Reply::Ok(Answer::Piece), piece)?,
                Err(error) => return post(to, &Reply::Err(error.into()), &[]),
            }
        }
        Ok(())
    }
}
