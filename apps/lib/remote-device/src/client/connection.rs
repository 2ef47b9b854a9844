//! The client's end of a connection: requests out, replies in.

use bytesize::ByteSize;
use xrun_engine::device::{DeviceError, Result};
use xrun_link::greeting::GreetingError;
use xrun_link::{Channel, Config, Emulation, LinkError, MOST_FRAME_BYTES, Timestamp, Wait};

use super::Meter;
use crate::message::greeting::{Facts, Opened, PROTOCOL};
use crate::message::{Answer, Call, Reply, Request, decode, encode};

/// Leaves room in a frame for the emulator's stamp.
const MOST_MESSAGE_BYTES: usize = MOST_FRAME_BYTES - size_of::<Timestamp>();

pub struct Connection {
    channel: Box<dyn Channel>,
    server: String,
    /// Why the channel failed. Every later call fails in the same words.
    loss: Option<String>,
    encoded: Vec<u8>,
    pub meter: Meter,
}

impl Connection {
    pub fn open(config: &Config) -> Result<(Connection, Facts)> {
        let server = config.endpoint.to_string();
        let (channel, opened) = greet(config).map_err(|error| {
            DeviceError::Unavailable(PROTOCOL.explain(&error, &config.endpoint))
        })?;
        let (encoded, meter) = Default::default();
        Ok((Connection { channel, server, loss: None, encoded, meter }, opened?))
    }

    /// Makes a call, and gives its answer if it `waits`.
    pub fn call(&mut self, call: Call, body: &[u8], waits: bool) -> Result<Option<Answer>> {
        self.queue(call, body, waits)?;
        self.flush()?;
        waits.then(|| Ok(self.reply()?.0)).transpose()
    }

    /// Queues a call, or the last message of one.
    pub fn queue(&mut self, call: Call, body: &[u8], waits: bool) -> Result<()> {
        self.queue_part(call, body, waits)?;
        self.meter.count(|traffic| {
            traffic.calls += 1;
            traffic.round_trips += u64::from(waits);
        });
        Ok(())
    }

    pub fn queue_part(&mut self, call: Call, body: &[u8], waits: bool) -> Result<()> {
        self.encoded.clear();
        self.encoded = encode(&Request { waits, call }, std::mem::take(&mut self.encoded));
        let bytes = self.encoded.len() + body.len();
        if bytes > MOST_MESSAGE_BYTES {
            let [size, limit] = [bytes, MOST_FRAME_BYTES].map(|bytes| ByteSize(bytes as u64));
            let problem =
                format!("a call of {size} cannot be sent to a server; the limit is {limit}");
            return Err(DeviceError::Invalid(problem));
        }
        self.meter.count(|traffic| traffic.sent += bytes as u64);
        self.attempt(|this| this.channel.send(&this.encoded, body))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.attempt(|this| this.channel.flush())
    }

    /// The next answer, and the bytes that follow it.
    pub fn reply(&mut self) -> Result<(Answer, &[u8])> {
        let (reply, head) = self.attempt(|this| {
            let frame = this.channel.receive(Wait::WhilePeerLives)?;
            this.meter.count(|traffic| traffic.received += frame.len() as u64);
            decode::<Reply>(frame).map(|(reply, body)| (reply, frame.len() - body.len()))
        })?;
        Ok((reply?, &self.channel.frame()[head..]))
    }

    /// Gives up on a server whose reply does not fit the call.
    pub fn bad_reply(&mut self) -> DeviceError {
        self.lose(LinkError::Garbled("a reply that does not fit the call".into()))
    }

    fn attempt<T>(&mut self, step: impl FnOnce(&mut Self) -> xrun_link::Result<T>) -> Result<T> {
        match &self.loss {
            Some(loss) => Err(DeviceError::Failed(loss.clone())),
            None => step(self).map_err(|error| self.lose(error)),
        }
    }

    fn lose(&mut self, error: LinkError) -> DeviceError {
        let loss = format!("lost the server on {}: {error}", self.server);
        DeviceError::Failed(self.loss.get_or_insert(loss).clone())
    }
}

pub fn greet(config: &Config) -> std::result::Result<(Box<dyn Channel>, Opened), GreetingError> {
    let mut channel = Emulation::apply(config.emulation, PROTOCOL.connect(config)?.trust()?);
    let (opened, _) = decode(channel.receive(Wait::WhilePeerLives)?)?;
    Ok((channel, opened))
}
