//! From the readings of one attempt to its figures. What the sensors did not give stays missing.

mod region;

use std::ops::Range;

use crate::execute::Attempt;
use crate::execute::power::{Reading, TICK, Trace, Track};
use crate::manifest::PowerFigure::{self, *};
use crate::plan::Recipe;
use crate::record::{PowerCurve, PowerRecord};

/// A counter that changes less often than this in the region cannot place its ends.
const FEWEST_CHANGES: usize = 4;
/// With no reading for so many seconds, a peak may have been missed.
const LONGEST_SILENCE: f64 = 1.0;
/// A stored curve is cut into this many stretches, of which each keeps its extremes.
const STRETCHES: usize = 100;

pub struct Power {
    pub trace: Trace,
    /// Or why there is none to trust.
    pub region: Result<Range<f64>, String>,
}

impl Power {
    pub fn of(recipe: &Recipe, attempt: &Attempt, trace: Trace) -> Self {
        Self { region: region::find(recipe.checks.between.as_ref(), attempt, &trace), trace }
    }

    /// In the figure's own unit.
    pub fn figure(&self, figure: PowerFigure) -> Option<f64> {
        let (gpus, cpu) = (&self.trace.gpus[..], self.trace.cpu.as_slice());
        let region = self.region.as_ref().ok();
        let mean = |tracks| Some(energy(tracks, region?)? / (region?.end - region?.start));
        let value = match figure {
            MeanPower => mean(gpus),
            PeakPower => peak(gpus, region?),
            Energy => energy(gpus, region?),
            IdlePower => self.trace.idle,
            PeakGpuMemory => memory_growth(gpus),
            CpuMeanPower => mean(cpu),
            CpuEnergy => energy(cpu, region?),
        };
        value.filter(|value| *value > 0.0)
    }

    /// What a reader must know of the figures, and why any is missing.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.trace.notes.clone();
        notes.extend(self.region.as_ref().err().map(|why| format!("no power or energy: {why}")));
        let (has_gpus, has_region) = (!self.trace.gpus.is_empty(), self.region.is_ok());
        let (gpu_is_due, cpu_is_due) =
            (has_gpus && has_region, self.trace.cpu.is_some() && has_region);
        let causes = [
            (Energy, gpu_is_due, "no energy or mean_power: the GPU has no working energy counter"),
            (PeakPower, gpu_is_due, "no peak_power: the GPU did not report its power"),
            (IdlePower, has_gpus, "no idle_power: the GPU was not seen at rest"),
            (PeakGpuMemory, has_gpus, "no peak_gpu_memory: the GPU reported no memory taken"),
            (CpuEnergy, cpu_is_due, "no cpu_energy: the RAPL counters did not advance"),
        ];
        let missing =
            causes.iter().filter(|(figure, is_due, _)| *is_due && self.figure(*figure).is_none());
        notes.extend(missing.map(|(.., cause)| (*cause).to_owned()));
        notes
    }

    /// Enough to plot it. `missing` names the metrics that have no value.
    pub fn record(&self, missing: Vec<String>) -> PowerRecord {
        let curve = |tracks| outline(&summed(tracks, |reading| reading.watts));
        PowerRecord {
            region: self.region.as_ref().ok().map(|it| [it.start, it.end].map(rounded)),
            gpu: curve(&self.trace.gpus),
            cpu: curve(self.trace.cpu.as_slice()),
            missing,
        }
    }
}

fn energy(tracks: &[Track], region: &Range<f64>) -> Option<f64> {
    let of_track = |track: &Track| {
        let counts = track.readings.iter().filter_map(|it| Some((it.time, it.joules?)));
        let mut counts = Vec::from_iter(counts);
        counts.dedup_by_key(|(_, joules)| *joules);
        // Nothing tells when the counter took its first value.
        let changes = counts.get(1..)?;
        let inside = changes.iter().filter(|(time, _)| region.contains(time)).count();
        let is_sound = inside >= FEWEST_CHANGES && changes.is_sorted_by_key(|(_, joules)| *joules);
        is_sound
            .then_some(interpolated(changes, region.end)? - interpolated(changes, region.start)?)
    };
    tracks.iter().map(of_track).sum()
}

fn interpolated(points: &[(f64, f64)], time: f64) -> Option<f64> {
    let next = points.partition_point(|point| point.0 < time);
    let (before, after) = (points.get(next.checked_sub(1)?)?, points.get(next)?);
    Some(before.1 + (after.1 - before.1) * (time - before.0) / (after.0 - before.0))
}

fn peak(tracks: &[Track], region: &Range<f64>) -> Option<f64> {
    let is_watched = |track: &Track| {
        let times = track.readings.iter().filter(|it| it.watts.is_some()).map(|it| it.time);
        let times = times.filter(|time| region.contains(time));
        let times = Vec::from_iter([region.start].into_iter().chain(times).chain([region.end]));
        times.windows(2).all(|pair| pair[1] - pair[0] < LONGEST_SILENCE)
    };
    // A reading in the first tick tells of the time before, and one at the very end may be late.
    let region = region.start + TICK..region.end - TICK / 2.0;
    let sums = summed(tracks, |reading| reading.watts).into_iter();
    let peak = sums.filter(|(time, _)| region.contains(time)).map(|it| it.1).reduce(f64::max);
    peak.filter(|_| tracks.iter().all(is_watched))
}

/// In MiB, over the least that was in use before. It goes by the card, as NVML's list of processes
/// cannot be relied on in a container.
fn memory_growth(tracks: &[Track]) -> Option<f64> {
    let used = summed(tracks, |reading| Some(reading.memory?.as_mib()));
    let growth = used.iter().scan(f64::MAX, |least, &(_, used)| {
        *least = least.min(used);
        Some(used - *least)
    });
    growth.reduce(f64::max)
}

/// The sum of the latest values of all tracks, at each time at which one is read.
fn summed(tracks: &[Track], value: fn(&Reading) -> Option<f64>) -> Vec<(f64, f64)> {
    let readings = tracks.iter().enumerate().flat_map(|(index, track)| {
        track.readings.iter().filter_map(move |it| Some((it.time, index, value(it)?)))
    });
    let mut readings = Vec::from_iter(readings);
    readings.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut latest = vec![None; tracks.len()];
    let sums = readings.into_iter().filter_map(|(time, index, value)| {
        latest[index] = Some(value);
        Some((time, latest.iter().copied().sum::<Option<f64>>()?))
    });
    sums.collect()
}

fn outline(points: &[(f64, f64)]) -> Option<PowerCurve> {
    let by_watts = |a: &&(f64, f64), b: &&(f64, f64)| a.1.total_cmp(&b.1);
    let stretches = points.chunks(points.len().div_ceil(STRETCHES).max(1));
    let extremes =
        stretches.flat_map(|it| [it.iter().min_by(by_watts), it.iter().max_by(by_watts)]);
    let mut kept = Vec::from_iter(extremes.flatten());
    kept.sort_by(|a, b| a.0.total_cmp(&b.0));
    kept.dedup();
    let (seconds, watts) =
        kept.iter().map(|(time, watts)| (rounded(*time), rounded(*watts))).unzip();
    (kept.len() > 1).then_some(PowerCurve { seconds, watts })
}

fn rounded(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}
