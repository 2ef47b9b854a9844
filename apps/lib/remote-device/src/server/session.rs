//! Carries out one client's calls, in order.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use xrun_engine::device::{self, Address, Device, DeviceError, KernelLaunch};

use super::gathered::Gathered;
use super::lease::Lease;
use crate::message::{Answer, Call, PIECE_BYTES, Reply, Request, arguments, decode, post};
use crate::transport::{Channel, Result, Wait};

/// How often a backlog is interrupted to see whether its client is still there.
const PEER_CHECK: Duration = Duration::from_millis(500);

pub struct Session {
    lease: Lease,
    gathered: Gathered,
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
        let (lease, piece) = (Lease::new(device), vec![0; PIECE_BYTES]);
        Session { lease, gathered: Gathered::default(), error: None, piece }
    }

    /// Serves until the client is gone, or sends what is not a message.
    pub fn run(mut self, channel: &mut dyn Channel) -> Result<Infallible> {
        let mut checked = Instant::now();
        loop {
            let is_gathering = !self.gathered.is_empty();
            if !is_gathering && checked.elapsed() > PEER_CHECK {
                channel.check_peer()?;
                checked = Instant::now();
            }
            if !channel.advance(if is_gathering { Wait::No } else { Wait::WhilePeerLives })? {
                self.submit_gathered();
                continue;
            }
            let (Request { waits, call }, body) = decode(channel.frame())?;
            let outcome = self.carry_out(call, body);
            if waits || outcome.is_err() || self.gathered.is_full() {
                self.submit_gathered();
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
            self.submit_gathered();
        }
        let (lease, done) = (&mut self.lease, |()| Answer::Done);
        let answer = match call {
            Call::Launch(kernel) => {
                let fill = |launch: &mut KernelLaunch| {
                    launch.kernel = kernel;
                    arguments::decode(body, &mut launch.arguments)?;
                    lease.translate(launch)
                };
                self.gathered.push(fill).map(done)
            }
            Call::Submit(commands) => {
                lease.device.submit(&lease.translate_all(commands.into_owned())?).map(done)
            }
            Call::Allocate(bytes) => lease.allocate(bytes).map(Answer::Number),
            Call::Free(buffer) => lease.free(buffer).map(done),
            Call::Write(to) => lease.device.write(lease.locate(to, body.len())?, body).map(done),
            Call::Fill { to, count, value } => {
                let to = lease.locate(to, count.saturating_mul(size_of::<f32>()))?;
                lease.device.fill(to, count, value).map(done)
            }
            Call::Read { from, length } => {
                return Ok(Outcome::Read { from: lease.locate(from, length)?, length });
            }
            Call::Prepare(kernels) => lease.prepare(kernels).map(Answer::Number),
            Call::Capture(commands) => lease.capture(commands.into_owned()).map(Answer::Number),
            Call::Replay(recording) => lease.replay(recording).map(done),
            Call::Trace(commands) => {
                lease.device.trace(&lease.translate_all(commands.into_owned())?).map(Answer::Spans)
            }
            Call::Synchronize => lease.device.synchronize().map(done),
            Call::FreeMemory => lease.device.free_memory().map(Answer::Number),
            Call::Ask(query) => return Ok(Outcome::Fact(lease.answer(query))),
        };
        answer.map(Outcome::Answer)
    }

    fn submit_gathered(&mut self) {
        if !self.gathered.is_empty()
            && let Err(error) = self.lease.device.submit(self.gathered.take())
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
            match self.lease.device.read(Address { offset: from.offset + start, ..from }, piece) {
                Ok(()) => post(to, &Reply::Ok(Answer::Piece), piece)?,
                Err(error) => return post(to, &Reply::Err(error.into()), &[]),
            }
        }
        Ok(())
    }
}
