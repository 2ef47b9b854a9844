//! How a connection starts: after the link's own greeting, the server opens a device and sends
//! [`Opened`].

use serde::{Deserialize, Serialize};
use xrun_link::greeting::{Protocol, Service};

use super::Fault;

/// Raised whenever the encoding or the meaning of a message changes. A new operation needs none:
/// it takes a new number, which an older server refuses.
pub const VERSION: u32 = 6;
pub const PROTOCOL: Protocol = Protocol::new(Service::Device, VERSION);

pub type Opened = Result<Facts, Fault>;

/// What never changes about a device.
#[derive(Debug, Serialize, Deserialize)]
pub struct Facts {
    pub name: String,
    pub overlaps_streams: bool,
}
