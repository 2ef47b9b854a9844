//! The connections that have yet to greet the server.
//!
//! When they are too many, the oldest goes. If the newest did, silent ones could shut clients out.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::Closer;

const MOST: usize = 64;
/// However many follow it, a connection has this long to greet.
const GRACE: Duration = Duration::from_millis(500);
const PAUSE: Duration = Duration::from_millis(10);

/// When each came, by its number.
#[derive(Default)]
pub struct Pending(Mutex<BTreeMap<u64, (Instant, Closer)>>);

/// A connection's place among them, which it keeps until this is dropped or it is displaced.
pub struct Slot<'a> {
    pending: &'a Pending,
    number: u64,
}

impl Pending {
    /// Waits until there is room, or until the oldest can be closed to make some.
    pub fn enter(&self, number: u64, closer: Closer) -> Slot<'_> {
        while !self.make_room() {
            std::thread::sleep(PAUSE);
        }
        self.lock().insert(number, (Instant::now(), closer));
        Slot { pending: self, number }
    }

    fn make_room(&self) -> bool {
        let mut waiting = self.lock();
        if waiting.len() == MOST
            && let Some(oldest) = waiting.first_entry().filter(|it| it.get().0.elapsed() >= GRACE)
        {
            oldest.remove().1.close();
        }
        waiting.len() < MOST
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<u64, (Instant, Closer)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Slot<'_> {
    /// Gives the place up, and says whether the connection still had it.
    pub fn release(&self) -> bool {
        self.pending.lock().remove(&self.number).is_some()
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.release();
    }
}
