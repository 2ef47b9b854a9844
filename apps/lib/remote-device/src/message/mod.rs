//! What a client and a server say to each other, one message to a frame.
//!
//! A message is encoded with postcard, and the bytes of a copy follow it as they are. Buffers, kernels
//! and recordings are each numbered from zero in the order in which the client asked for them,
//! whether or not they could be made. A client can thus tell a handle without asking.

pub mod arguments;
pub mod greeting;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;
use std::time::Duration;

use bytesize::ByteSize;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xrun_engine::device::{Address, Buffer, Command, DeviceError, KernelId, Recording};
use xrun_engine::kernel::{Kernel, Operation, Recurrence};
use xrun_link::{Channel, LinkError, Result};

/// Copies travel in pieces of this many bytes.
pub const PIECE_BYTES: usize = 1 << 20;
/// An error may quote a kernel of any size.
const MOST_FAULT_CHARS: usize = 4000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request<'a> {
    /// Whether the client waits for a [`Reply`]. If not, the server keeps any error for the next one.
    pub waits: bool,
    pub call: Call<'a>,
}

/// A method of a device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Call<'a> {
    /// One launch on the main stream. Its [`arguments`] follow.
    Launch(KernelId),
    /// Commands that cannot be taken apart.
    Submit(Cow<'a, [Command]>),
    Allocate(usize),
    Free(Buffer),
    /// The bytes follow.
    Write(Address),
    Fill {
        to: Address,
        count: usize,
        value: f32,
    },
    /// It gets a reply for each piece, and at least one.
    Read {
        from: Address,
        length: usize,
    },
    Prepare(Vec<Kernel>),
    Capture(Cow<'a, [Command]>),
    Replay(Recording),
    Trace(Cow<'a, [Command]>),
    Synchronize,
    FreeMemory,
    Ask(Query),
}

impl Call<'_> {
    /// Refuses kernels that the server could not decode, which would end the connection.
    pub fn prepare(kernels: &[Kernel]) -> std::result::Result<Self, DeviceError> {
        let is_fused = |kernel: &Kernel| matches!(kernel.operation, Operation::Pair(_));
        for kernel in kernels {
            if let Operation::Pair(fused) = &kernel.operation
                && (is_fused(&fused.first) || is_fused(&fused.second))
            {
                return Err(DeviceError::Invalid("a pair cannot hold a pair".into()));
            }
        }
        Ok(Call::Prepare(kernels.into()))
    }
}

/// A method that cannot fail, and so leaves an earlier error for a later reply.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Query {
    Name,
    OverlapsStreams,
    Workspace(KernelId),
    RunsWhole(Recurrence),
    PeakMemory,
}

pub type Reply = std::result::Result<Answer, Fault>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Done,
    /// The bytes follow.
    Piece,
    /// A size, a handle, or the first of several handles.
    Number(usize),
    Flag(bool),
    Name(String),
    Spans(Vec<Range<Duration>>),
}

/// A [`DeviceError`] on the wire.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    OutOfMemory { needed: u64, free: u64 },
    Exhausted(String),
    Unavailable(String),
    Invalid(String),
    Failed(String),
}

impl From<DeviceError> for Fault {
    fn from(error: DeviceError) -> Fault {
        let cut = |text: String| text.chars().take(MOST_FAULT_CHARS).collect();
        match error {
            DeviceError::OutOfMemory { needed, free } => {
                Fault::OutOfMemory { needed: needed.0, free: free.0 }
            }
            DeviceError::Exhausted(text) => Fault::Exhausted(cut(text)),
            DeviceError::Unavailable(text) => Fault::Unavailable(cut(text)),
            DeviceError::Invalid(text) => Fault::Invalid(cut(text)),
            DeviceError::Failed(text) => Fault::Failed(cut(text)),
        }
    }
}

impl From<Fault> for DeviceError {
    fn from(fault: Fault) -> DeviceError {
        match fault {
            Fault::OutOfMemory { needed, free } => {
                DeviceError::OutOfMemory { needed: ByteSize(needed), free: ByteSize(free) }
            }
            Fault::Exhausted(text) => DeviceError::Exhausted(text),
            Fault::Unavailable(text) => DeviceError::Unavailable(text),
            Fault::Invalid(text) => DeviceError::Invalid(text),
            Fault::Failed(text) => DeviceError::Failed(text),
        }
    }
}

/// Adds a message to the end of `bytes`.
pub fn encode(message: &impl Serialize, bytes: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(message, bytes).expect("every message has an encoding")
}

/// A message and the bytes that follow it. No type nests without limit, and a list grows only as its
/// elements are read, so the work and the memory are in proportion to the frame.
pub fn decode<T: DeserializeOwned>(frame: &[u8]) -> Result<(T, &[u8])> {
    postcard::take_from_bytes(frame)
        .map_err(|error| LinkError::Garbled(format!("a message that makes no sense ({error})")))
}

/// Sends a message at once.
pub fn post(channel: &mut dyn Channel, message: &impl Serialize, body: &[u8]) -> Result<()> {
    channel.send(&encode(message, Vec::new()), body)?;
    channel.flush()
}
