//! Hears each client's greeting on a thread of its own, and lets it in or turns it away.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use super::Listener;
use super::pending::{Pending, Slot};
use crate::greeting::{GreetingError, Hello, Protocol, Verdict};
use crate::{Emulation, Framed, LinkError, TOKEN_VARIABLE, Timestamp};

/// Keeps a lasting failure to accept, such as a lack of descriptors, from filling the log.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// As much as a local program's main thread has, since GPU libraries run on it.
const STACK_BYTES: usize = 8 << 20;

impl Listener {
    /// Gives `visit` each client that is admitted, with the link that it wants emulated. `log` hears
    /// when a client comes, and when its visit has ended.
    pub fn serve(
        &self,
        protocol: Protocol,
        visit: impl Fn(Framed, Option<Emulation>) -> Result<(), GreetingError> + Sync,
        log: impl Fn(&str) + Sync,
    ) -> ! {
        let (visit, log, pending) = (&visit, &log, Pending::default());
        std::thread::scope(|scope| {
            let start = |number: u64| {
                let (mut channel, origin) = self.accept()?;
                let slot = pending.enter(number, channel.closer());
                let thread = std::thread::Builder::new().name(format!("client {number}"));
                thread.stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                    log(&format!("client {number} connected from {origin}"));
                    let serve = AssertUnwindSafe(|| {
                        let emulation = self.admit(protocol, &mut channel, slot)?;
                        visit(channel, emulation)
                    });
                    let end = match catch_unwind(serve) {
                        Ok(Ok(()) | Err(GreetingError::Link(LinkError::Closed))) => "left".into(),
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

    /// Hears a client's greeting and answers it.
    fn admit(
        &self,
        protocol: Protocol,
        channel: &mut Framed,
        slot: Slot,
    ) -> Result<Option<Emulation>, GreetingError> {
        let refuse = |reason: &str| Err(GreetingError::Refused(reason.into()));
        let outcome = protocol.receive(channel).and_then(|Hello(token, emulation)| {
            if self.token.as_ref().is_some_and(|own| !own.matches(token.as_deref())) {
                refuse(&format!("{TOKEN_VARIABLE} is missing or wrong"))
            } else if emulation.is_some_and(|link| !link.is_within_limits()) {
                refuse("the link to emulate is too slow")
            } else {
                Ok(emulation)
            }
        });
        let verdict: Verdict =
            outcome.as_ref().map(|_| Timestamp::now()).map_err(ToString::to_string);
        let answered = protocol.send(channel, &verdict);
        if !slot.release() {
            return refuse("it had yet to greet, and others were waiting");
        }
        let emulation = outcome?;
        answered?;
        Ok(emulation)
    }
}
