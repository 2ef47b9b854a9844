//! What a GPU draws when nothing uses it. Each is measured once in a run.

use std::collections::{HashMap, VecDeque};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::card::Card;
use super::sampler::TICK;
use crate::execute::signals;

/// So many readings in a row must be within `SPREAD` of the lowest, or within a watt.
const STEADY_READINGS: usize = 6;
const SPREAD: f64 = 0.03;
const MOST_READINGS: usize = 30;

/// Watts by UUID; `None` for a card that did not come to rest even for its own case.
fn known() -> MutexGuard<'static, HashMap<String, Option<f64>>> {
    static KNOWN: LazyLock<Mutex<HashMap<String, Option<f64>>>> = LazyLock::new(Mutex::default);
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// To be called before any case has warmed these cards. Those in use by others are left for later.
pub fn measure_idle(uuids: &[String]) {
    let cards = uuids.iter().filter_map(|uuid| Card::open(uuid).ok());
    let cards = Vec::from_iter(cards.filter(|card| !card.has_processes()));
    let resting = at_rest(&Vec::from_iter(&cards)).into_iter().filter(|(_, watts)| watts.is_some());
    known().extend(resting);
}

/// The sum for the cards of a case that is about to start.
pub fn of(cards: &[Card]) -> Option<f64> {
    let unknown = Vec::from_iter(cards.iter().filter(|card| !known().contains_key(&card.uuid)));
    let measured = at_rest(&unknown);
    let mut known = known();
    known.extend(measured);
    cards.iter().map(|card| known[&card.uuid]).sum()
}

/// Waits until each card has nothing to do and its power has stopped falling.
fn at_rest(cards: &[&Card]) -> HashMap<String, Option<f64>> {
    let mut found = HashMap::from_iter(cards.iter().map(|card| (card.uuid.clone(), None)));
    let readable = cards.iter().filter(|card| card.watts().is_some());
    let mut watched = Vec::from_iter(readable.map(|card| (card, VecDeque::new())));
    for _ in 0..MOST_READINGS {
        watched.retain_mut(|(card, latest)| {
            match card.watts().filter(|_| !card.is_busy()) {
                Some(watts) => latest.push_back(watts),
                None => latest.clear(),
            }
            latest.drain(..latest.len().saturating_sub(STEADY_READINGS));
            let lowest = latest.iter().copied().fold(f64::MAX, f64::min);
            let is_steady = latest.len() == STEADY_READINGS
                && latest.iter().all(|watts| *watts <= lowest + (lowest * SPREAD).max(1.0));
            if is_steady {
                let mean = latest.iter().sum::<f64>() / latest.len() as f64;
                found.insert(card.uuid.clone(), Some(mean));
            }
            !is_steady
        });
        if watched.is_empty() || signals::interrupted() {
            break;
        }
        std::thread::sleep(Duration::from_secs_f64(TICK));
    }
    found
}
