//! How a connection starts.
//!
//! The client sends a [`Hello`] and the server a [`Verdict`], each behind magic bytes and a version
//! whose form never changes. The emulator, if any, starts there. The server then opens a device and
//! sends [`Opened`].

use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xrun_link::{Channel, Emulation, LinkError, Timestamp, Wait};

use super::{Fault, decode, post};

/// Raised whenever the encoding or the meaning of a message changes. A new operation needs none:
/// it takes a new number, which an older server refuses.
pub const VERSION: u32 = 5;
pub const MAGIC: [u8; 4] = *b"xrun";
/// How long each end has to greet the other.
const LIMIT: Duration = Duration::from_secs(5);

#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    pub token: Option<String>,
    pub emulation: Option<Emulation>,
}

/// The server's clock as it let the client in, or why it did not.
pub type Verdict = Result<Timestamp, String>;

pub type Opened = Result<Facts, Fault>;

/// What never changes about a device.
#[derive(Debug, Serialize, Deserialize)]
pub struct Facts {
    pub name: String,
    pub overlaps_streams: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum GreetingError {
    #[error("it speaks version {0} of the protocol, and this program version {VERSION}")]
    Version(u32),
    #[error("it does not speak xrun-remoting's protocol")]
    Foreign,
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Link(#[from] LinkError),
}

pub fn send(channel: &mut dyn Channel, greeting: &impl Serialize) -> Result<(), LinkError> {
    post(channel, &(MAGIC, VERSION, greeting), &[])
}

pub fn receive<T: DeserializeOwned>(channel: &mut dyn Channel) -> Result<T, GreetingError> {
    let frame = channel.receive(Wait::Until(Instant::now() + LIMIT));
    match frame.and_then(decode::<([u8; 4], u32)>) {
        Ok(((MAGIC, VERSION), greeting)) => Ok(decode(greeting)?.0),
        Ok(((MAGIC, version), _)) => Err(GreetingError::Version(version)),
        Ok(_) | Err(LinkError::Garbled(_)) => Err(GreetingError::Foreign),
        Err(error) => Err(error.into()),
    }
}
