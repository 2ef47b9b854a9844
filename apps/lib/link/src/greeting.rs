//! How a connection starts, whatever it goes on to carry.
//!
//! The client sends a [`Hello`] and the server a [`Verdict`], each behind magic bytes and a version
//! whose form never changes. The emulator, if any, starts there.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Channel, Config, Emulation, Endpoint, Framed, LinkError, Timestamp, Wait};

/// How long each end has to greet the other.
const LIMIT: Duration = Duration::from_secs(5);

/// What a server offers.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Service {
    /// The engine's `Device`.
    Device,
    /// CUDA's own calls.
    CudaApi,
}

impl Service {
    /// The first bytes of each greeting.
    pub const fn magic(self) -> [u8; 4] {
        match self {
            Service::Device => *b"xrun",
            Service::CudaApi => *b"xcud",
        }
    }
}

/// A service and the version of its messages.
#[derive(Clone, Copy)]
pub struct Protocol {
    service: Service,
    version: u32,
}

/// A client's token, and the link that it wants imitated.
#[derive(Debug, Serialize, Deserialize)]
pub struct Hello(pub Option<String>, pub Option<Emulation>);

/// The server's clock as it let the client in, or why it did not.
pub type Verdict = Result<Timestamp, String>;

/// Why two ends cannot work together.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says it, of the other end")]
pub enum GreetingError {
    #[error("it speaks version {0} of the protocol, and this program version {1}")]
    Version(u32, u32),
    #[error("`xrun-remoting run` needs a server with --cuda-api, and the other apps one without")]
    OtherService,
    #[error("it does not speak xrun-remoting's protocol")]
    Foreign,
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Link(#[from] LinkError),
}

impl Protocol {
    /// Both ends must have the same.
    pub const fn new(service: Service, version: u32) -> Protocol {
        Protocol { service, version }
    }

    /// Connects as a client. The channel has yet to be [trusted](Framed::trust) and emulated.
    pub fn connect(self, config: &Config) -> Result<Framed, GreetingError> {
        let mut channel = config.endpoint.connect()?;
        let asked = Timestamp::now();
        let token = config.token.clone().map(|token| token.0);
        self.send(&mut channel, &Hello(token, config.emulation))?;
        let admitted = self.receive::<Verdict>(&mut channel)?.map_err(GreetingError::Refused)?;
        if config.emulation.is_some() && !(asked..=Timestamp::now()).contains(&admitted) {
            let problem = "its clock is not this machine's, and the emulator needs both ends on \
                           one machine; set `emulator = false`";
            return Err(GreetingError::Refused(problem.into()));
        }
        Ok(channel)
    }

    /// What to tell a user whose client could not connect.
    pub fn explain(self, error: &GreetingError, server: &Endpoint) -> String {
        match error {
            GreetingError::Link(LinkError::System(error))
                if error.kind() == ErrorKind::ConnectionRefused =>
            {
                let flag = if self.service == Service::CudaApi { " --cuda-api" } else { "" };
                format!(
                    "no server listens on {server}; \
                     start `xrun-remoting server{flag}` with the same NETWORK_CONFIG"
                )
            }
            error => format!("cannot use the server on {server}: {error}"),
        }
    }

    pub(crate) fn send(
        self,
        channel: &mut dyn Channel,
        greeting: &impl Serialize,
    ) -> Result<(), LinkError> {
        let bytes = postcard::to_allocvec(&(self.service.magic(), self.version, greeting));
        channel.send(&bytes.expect("every greeting has an encoding"), &[])?;
        channel.flush()
    }

    /// Reads the other end's greeting.
    pub fn receive<T: DeserializeOwned>(
        self,
        channel: &mut dyn Channel,
    ) -> Result<T, GreetingError> {
        let frame = match channel.receive(Wait::Until(Instant::now() + LIMIT)) {
            Err(LinkError::Garbled(_)) => return Err(GreetingError::Foreign),
            frame => frame?,
        };
        let ((magic, version), greeting) = postcard::take_from_bytes::<([u8; 4], u32)>(frame)
            .map_err(|_| GreetingError::Foreign)?;
        if magic != self.service.magic() {
            let is_ours = [Service::Device, Service::CudaApi].map(Service::magic).contains(&magic);
            return Err(if is_ours { GreetingError::OtherService } else { GreetingError::Foreign });
        }
        if version != self.version {
            return Err(GreetingError::Version(version, self.version));
        }
        postcard::from_bytes(greeting).map_err(|error| {
            LinkError::Garbled(format!("a message that makes no sense ({error})")).into()
        })
    }
}
