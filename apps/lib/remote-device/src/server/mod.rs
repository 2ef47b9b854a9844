//! Lends a device to each client that connects.

mod launch_queue;
mod pending;
mod session;
mod virtual_device;

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use xrun_engine::device::{self, Device};
use xrun_link::{
    Channel, Config, Emulation, Framed, LinkError, ListenError, Listener, TOKEN_VARIABLE,
    Timestamp, Token, Wait,
};

use crate::message::greeting::{self, Facts, GreetingError, Hello, Opened, Verdict};
use crate::message::post;
use pending::{Pending, Slot};
use session::Session;

/// Keeps a lasting failure to accept, such as a lack of descriptors, from filling the log.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// As much as a local program's main thread has, since GPU libraries run on it.
const STACK_BYTES: usize = 8 << 20;

/// A socket that clients can connect to.
pub struct Server {
    pub(crate) listener: Listener,
    token: Option<Token>,
}

impl Server {
    /// Starts to listen. Clients that connect wait until [`Server::run`].
    pub fn bind(config: &Config) -> Result<Server, ListenError> {
        Ok(Server { listener: Listener::bind(config)?, token: config.token.clone() })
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
        let (open, log, pending) = (&open, &log, Pending::default());
        std::thread::scope(|scope| {
            let start = |number: u64| {
                let (channel, origin) = self.listener.accept()?;
                let slot = pending.enter(number, channel.closer());
                let thread = std::thread::Builder::new().name(format!("client {number}"));
                thread.stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                    log(&format!("client {number} connected from {origin}"));
                    let visit = AssertUnwindSafe(|| self.serve(channel, slot, open));
                    let end = match catch_unwind(visit) {
                        Ok(Err(GreetingError::Link(LinkError::Closed))) => "left".into(),
                        Ok(Err(error)) => format!("was dropped: {error}"),
                        Err(_) => "was dropped: its thread panicked".into(),
                    };
                    log(&format!("client {number} {end}"));
                })?;
                Ok::<_, LinkError>(())
            };
            let mut number = 0;
            loop {
                number += 1;
                if let Err(error) = start(number) {
                    log(&format!("client {number} was turned away: {error}"));
                    std::thread::sleep(ACCEPT_PAUSE);
                }
            }
        })
    }

    fn serve(
        &self,
        mut channel: Framed,
        slot: Slot,
        open: &dyn Fn() -> device::Result<Box<dyn Device>>,
    ) -> Result<Infallible, GreetingError> {
        let admission = self.admit(&mut channel);
        if !slot.release() {
            return Err(GreetingError::Refused(
                "it had yet to greet, and others were waiting".into(),
            ));
        }
        let emulation = admission?;
        let channel = &mut *Emulation::apply(emulation, channel.trust()?);
        match open() {
            Ok(device) => {
                let (name, overlaps_streams) = (device.name(), device.overlaps_streams());
                post(channel, &Opened::Ok(Facts { name, overlaps_streams }), &[])?;
                Ok(Session::new(device).run(channel)?)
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

    /// Hears a client's greeting and answers it. Gives the link that the client wants emulated.
    fn admit(&self, channel: &mut dyn Channel) -> Result<Option<Emulation>, GreetingError> {
        let outcome = greeting::receive(channel).and_then(|Hello { token, emulation }| {
            if self.token.as_ref().is_some_and(|own| !own.matches(token.as_deref())) {
                Err(GreetingError::Refused(format!("{TOKEN_VARIABLE} is missing or wrong")))
            } else if emulation.is_some_and(|link| !link.is_within_limits()) {
                Err(GreetingError::Refused("the link to emulate is too slow".into()))
            } else {
                Ok(emulation)
            }
        });
        let verdict: Verdict =
            outcome.as_ref().map(|_| Timestamp::now()).map_err(ToString::to_string);
        let answered = greeting::send(channel, &verdict);
        let emulation = outcome?;
        answered?;
        Ok(emulation)
    }
}
