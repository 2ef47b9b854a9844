//! `xrun.power.json`: an attempt's readings as they were taken, which `pow.txt` rounds.

use std::path::Path;

use bytesize::ByteSize;

use super::file::{Result, read};
use super::runs::write_json;
use crate::execute::power::{Arrival, Reading, Trace, Track};

const NAME: &str = "xrun.power.json";

type Row = (f64, Option<f64>, Option<f64>, Option<u64>);

#[derive(serde::Serialize, serde::Deserialize)]
struct Stored {
    start: std::time::SystemTime,
    gpus: Vec<(String, Vec<Row>)>,
    cpu: Option<(String, Vec<Row>)>,
    idle: Option<f64>,
    arrivals: [Vec<(f64, u64)>; 2],
    notes: Vec<String>,
}

pub(super) fn store_trace(dir: &Path, trace: &Trace) -> Result<()> {
    let row = |it: &Reading| (it.time, it.joules, it.watts, it.memory.map(|memory| memory.0));
    let track = |it: &Track| (it.sensor.clone(), it.readings.iter().map(row).collect());
    let arrivals = |log: &Vec<Arrival>| log.iter().map(|it| (it.time, it.length)).collect();
    let stored = Stored {
        start: trace.start,
        gpus: trace.gpus.iter().map(track).collect(),
        cpu: trace.cpu.as_ref().map(track),
        idle: trace.idle,
        arrivals: trace.arrivals.each_ref().map(arrivals),
        notes: trace.notes.clone(),
    };
    write_json(&dir.join(NAME), &stored, serde_json::to_vec)
}

pub fn load_trace(dir: &Path) -> Option<Trace> {
    let Stored { start, gpus, cpu, idle, arrivals, notes } =
        serde_json::from_slice(&read(&dir.join(NAME)).ok()??).ok()?;
    let reading = |(time, joules, watts, memory): Row| Reading {
        time,
        joules,
        watts,
        memory: memory.map(ByteSize),
    };
    let track = |(sensor, rows): (String, Vec<Row>)| Track {
        sensor,
        readings: rows.into_iter().map(reading).collect(),
    };
    let arrivals = arrivals
        .map(|log| log.into_iter().map(|(time, length)| Arrival { time, length }).collect());
    let (gpus, cpu) = (gpus.into_iter().map(track).collect(), cpu.map(track));
    Some(Trace { start, gpus, cpu, idle, arrivals, notes })
}
