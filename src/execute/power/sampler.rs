//! The threads that watch a sensor or the logs. Each has its own, as one reading can be slow.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use bytesize::ByteSize;

use super::Track;

/// The seconds between two changes of a GPU's power and energy.
pub const TICK: f64 = 0.1;
/// How long a counter is given to change, before the program and after it.
const PATIENCE: Duration = Duration::from_millis(500);
/// A slow sensor gets longer pauses, up to this, to leave the driver free for the program.
const LONGEST_PAUSE: f64 = 0.05;
const LOG_PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy)]
pub struct Reading {
    pub time: f64,
    /// The counter, whose zero means nothing.
    pub joules: Option<f64>,
    pub watts: Option<f64>,
    pub memory: Option<ByteSize>,
}

/// A log was first seen to have this length.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub time: f64,
    pub length: u64,
}

pub(super) trait Sensor: Send {
    /// The most seconds by which its counter is behind.
    const LAG: f64;
    /// The seconds between readings.
    const PAUSE: f64;

    fn name(&self) -> String;
    fn read(&mut self, origin: Instant) -> Reading;
}

pub(super) struct Sampler<'scope> {
    thread: ScopedJoinHandle<'scope, Track>,
    /// Each of these signals by closing.
    awaits_counter: Receiver<()>,
    running: Sender<()>,
}

impl<'scope> Sampler<'scope> {
    pub fn start(
        threads: &'scope Scope<'scope, '_>,
        sensor: impl Sensor + 'scope,
        origin: Instant,
    ) -> Self {
        let ((unchanged, awaits_counter), (running, ended)) = (mpsc::channel(), mpsc::channel());
        let thread = threads.spawn(move || sample(sensor, origin, unchanged, &ended));
        Self { thread, awaits_counter, running }
    }

    /// The energy at a moment is known only between two changes of the counter.
    pub fn await_counter(&self) {
        let _ = self.awaits_counter.recv_timeout(PATIENCE);
    }

    pub fn stop_all(samplers: Vec<Self>) -> Vec<Track> {
        let threads = samplers.into_iter().map(|Self { thread, running, .. }| {
            drop(running);
            thread
        });
        Vec::from_iter(threads).into_iter().map(joined).collect()
    }
}

pub(super) fn joined<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Keeps the readings that say something new, and goes on until the counter changes after the end.
fn sample<S: Sensor>(
    mut sensor: S,
    origin: Instant,
    unchanged: Sender<()>,
    ended: &Receiver<()>,
) -> Track {
    let now = || origin.elapsed().as_secs_f64();
    let mut last = sensor.read(origin);
    let (mut readings, mut kept, mut end) = (vec![last], last, None);
    let mut unchanged = Some(unchanged).filter(|_| last.joules.is_some());
    let mut pause = S::PAUSE;
    loop {
        if end.is_some() {
            std::thread::sleep(Duration::from_secs_f64(pause));
        } else if has_ended(ended, Duration::from_secs_f64(pause)) {
            end = Some(now());
        }
        let before = now();
        let mut reading = sensor.read(origin);
        pause = (4.0 * (now() - before)).clamp(S::PAUSE, LONGEST_PAUSE);
        let has_changed = reading.joules.is_some() && reading.joules != last.joules;
        let gap = reading.time - last.time;
        last = reading;
        if has_changed {
            reading.time -= gap.min(S::LAG) / 2.0;
            unchanged.take();
        }
        let is_new = has_changed || (reading.watts, reading.memory) != (kept.watts, kept.memory);
        if is_new || reading.time - kept.time > 2.0 * TICK {
            readings.push(reading);
            kept = reading;
        }
        let is_done = |end: f64| {
            (has_changed && reading.time >= end)
                || reading.joules.is_none()
                || reading.time > end + PATIENCE.as_secs_f64()
        };
        if end.is_some_and(is_done) {
            return Track { sensor: sensor.name(), readings };
        }
    }
}

fn has_ended(ended: &Receiver<()>, pause: Duration) -> bool {
    ended.recv_timeout(pause) != Err(RecvTimeoutError::Timeout)
}

/// Notes only the lengths, so it costs the same however much is printed.
pub(super) fn watch_logs(
    logs: [PathBuf; 2],
    origin: Instant,
    ended: &Receiver<()>,
) -> [Vec<Arrival>; 2] {
    let mut arrivals = [Vec::<Arrival>::new(), Vec::new()];
    loop {
        let is_last = has_ended(ended, LOG_PAUSE);
        let time = origin.elapsed().as_secs_f64();
        for (log, arrivals) in logs.iter().zip(&mut arrivals) {
            let length = log.metadata().map_or(0, |metadata| metadata.len());
            if length > arrivals.last().map_or(0, |last| last.length) {
                arrivals.push(Arrival { time, length });
            }
        }
        if is_last {
            return arrivals;
        }
    }
}
