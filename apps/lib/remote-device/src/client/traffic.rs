//! Counts what crosses a connection.

use std::cell::Cell;
use std::ops::Sub;
use std::rc::Rc;

/// What has crossed a connection since the greetings. Bytes are those of messages, without framing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Calls that went to the server. Each launch is one, and so is a copy of any size.
    pub calls: u64,
    /// Calls whose reply the client waited for.
    pub round_trips: u64,
    /// Bytes to the server.
    pub sent: u64,
    /// Bytes from the server.
    pub received: u64,
}

impl Sub for Traffic {
    type Output = Traffic;

    fn sub(self, earlier: Traffic) -> Traffic {
        Traffic {
            calls: self.calls - earlier.calls,
            round_trips: self.round_trips - earlier.round_trips,
            sent: self.sent - earlier.sent,
            received: self.received - earlier.received,
        }
    }
}

/// Reads a [`Remote`](super::Remote)'s traffic, also after an engine has taken the device.
#[derive(Clone, Default)]
pub struct Meter(Rc<Cell<Traffic>>);

impl Meter {
    /// The totals so far.
    pub fn read(&self) -> Traffic {
        self.0.get()
    }

    pub(super) fn count(&self, change: impl FnOnce(&mut Traffic)) {
        let mut traffic = self.0.get();
        change(&mut traffic);
        self.0.set(traffic);
    }
}
