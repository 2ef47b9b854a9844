//! Reading the power sensors while a program runs.

mod card;
mod idle;
mod rapl;
mod sampler;

use std::path::Path;
use std::sync::mpsc;
use std::time::{Instant, SystemTime};

pub use self::idle::measure_idle;
pub use self::sampler::{Arrival, Reading, TICK};

use self::card::Card;
use self::rapl::Packages;
use self::sampler::{Sampler, watch_logs};
use super::attempt::Attempt;
use super::pool::Lease;

/// All that was sensed of one attempt. Times are in seconds from the start of the program.
pub struct Trace {
    pub start: SystemTime,
    pub gpus: Vec<Track>,
    pub cpu: Option<Track>,
    /// Of all its GPUs together, in watts.
    pub idle: Option<f64>,
    /// How its stdout and its stderr grew.
    pub arrivals: [Vec<Arrival>; 2],
    /// Why a sensor is missing, or what else its readings hold.
    pub notes: Vec<String>,
}

pub struct Track {
    /// A GPU's UUID, or `cpu`.
    pub sensor: String,
    pub readings: Vec<Reading>,
}

/// The sensors of one attempt.
#[derive(Default)]
pub struct Meter {
    cards: Vec<Card>,
    packages: Option<Packages>,
    idle: Option<f64>,
    notes: Vec<String>,
}

impl Meter {
    /// For a case that needs this many GPUs.
    pub fn open(gpus: usize, lease: &Lease) -> Self {
        let mut meter = Self::default();
        let nodes = std::env::var("SLURM_JOB_NUM_NODES").ok().and_then(|it| it.parse().ok());
        if lease.is_from_slurm() && nodes.is_some_and(|nodes: usize| nodes > 1) {
            meter.notes.push("no power figures: only one of the job's nodes can be read".into());
            return meter;
        }
        match Packages::find() {
            Ok(packages) => meter.packages = Some(packages),
            Err(why) if gpus == 0 => {
                meter.notes.push(format!("no power figures: needs.gpus is 0, and {why}"));
            }
            Err(_) => {}
        }
        match own_cards(gpus, lease) {
            Ok(cards) => meter.cards = cards,
            Err(why) => meter.notes.push(format!("no GPU figures: {why}")),
        }
        if !meter.cards.is_empty() {
            meter.idle = idle::of(&meter.cards);
            if meter.cards.iter().any(Card::has_processes) {
                meter.notes.push("the GPU figures include another process on the card".into());
            }
        }
        meter
    }

    /// Samples from just before the attempt, whose folder is `dir`, until just after it.
    pub fn record(self, dir: &Path, attempt: impl FnOnce() -> Attempt) -> (Attempt, Trace) {
        let (origin, clock) = (Instant::now(), SystemTime::now());
        let (attempt, mut gpus, mut cpu, mut arrivals) = std::thread::scope(|threads| {
            let gpus = self.cards.into_iter().map(|card| Sampler::start(threads, card, origin));
            let gpus = Vec::from_iter(gpus);
            let cpu = self.packages.map(|packages| Sampler::start(threads, packages, origin));
            gpus.iter().chain(&cpu).for_each(Sampler::await_counter);
            let (running, ended) = mpsc::channel();
            let logs = threads.spawn(move || watch_logs(Attempt::logs_in(dir), origin, &ended));
            let attempt = attempt();
            drop(running);
            let (gpus, cpu) =
                (Sampler::stop_all(gpus), Sampler::stop_all(Vec::from_iter(cpu)).pop());
            (attempt, gpus, cpu, sampler::joined(logs))
        });
        let lead = attempt.usage.start.map(|start| start - origin).unwrap_or_default();
        let readings = gpus.iter_mut().chain(&mut cpu).flat_map(|track| &mut track.readings);
        let times = readings.map(|reading| &mut reading.time);
        let times = times.chain(arrivals.iter_mut().flatten().map(|arrival| &mut arrival.time));
        times.for_each(|time| *time -= lead.as_secs_f64());
        let (idle, notes) = (self.idle, self.notes);
        (attempt, Trace { start: clock + lead, gpus, cpu, idle, arrivals, notes })
    }
}

fn own_cards(wanted: usize, lease: &Lease) -> Result<Vec<Card>, String> {
    let uuids = if wanted > 0 { lease.own_gpus()? } else { Vec::new() };
    if uuids.len() != wanted {
        return Err(format!("needs.gpus is {wanted}, but the job sees {}", uuids.len()));
    }
    let open = |uuid: &String| Card::open(uuid).map_err(|error| format!("{uuid}: {error}"));
    uuids.iter().map(open).collect()
}
