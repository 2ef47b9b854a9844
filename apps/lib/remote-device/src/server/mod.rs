//! Lends a device to each client that connects.

mod launch_queue;
mod session;
mod virtual_device;

use xrun_engine::device::{self, Device};
use xrun_link::greeting::GreetingError;
use xrun_link::{Channel, Config, Emulation, Framed, ListenError, Listener, Wait};

use crate::message::greeting::{Facts, Opened, PROTOCOL};
use crate::message::post;
use session::Session;

/// A socket that clients can connect to.
pub struct Server {
    pub(crate) listener: Listener,
}

impl Server {
    /// Starts to listen. Clients that connect wait until [`Server::run`].
    pub fn bind(config: &Config) -> Result<Server, ListenError> {
        Ok(Server { listener: Listener::bind(config)? })
    }

    /// Where it listens, in words.
    pub fn place(&self) -> String {
        self.listener.endpoint.to_string()
    }

    /// Serves each client on a thread of its own, with a device that `open` makes on that thread.
    /// `log` hears when a client comes, and when it has gone and its memory is free.
    pub fn run(
        &self,
        open: impl Fn() -> device::Result<Box<dyn Device>> + Sync,
        log: impl Fn(&str) + Sync,
    ) -> ! {
        let visit = |channel: Framed, emulation| {
            serve(&mut *Emulation::apply(emulation, channel.trust()?), open())
        };
        self.listener.serve(PROTOCOL, visit, log)
    }
}

fn serve(
    channel: &mut dyn Channel,
    device: device::Result<Box<dyn Device>>,
) -> Result<(), GreetingError> {
    match device {
        Ok(device) => {
            let (name, overlaps_streams) = (device.name(), device.overlaps_streams());
            post(channel, &Opened::Ok(Facts { name, overlaps_streams }), &[])?;
            match Session::new(device).run(channel)? {}
        }
        Err(error) => {
            let reason = error.to_string();
            post(channel, &Opened::Err(error.into()), &[])?;
            // An emulated link would lose the news if this end hung up first.
            let _ = channel.advance(Wait::WhilePeerLives);
            Err(GreetingError::Refused(reason))
        }
    }
}
