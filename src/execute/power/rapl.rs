//! The energy counters of the processor packages, which Linux offers as files.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::sampler::{Reading, Sensor};

const FOLDER: &str = "/sys/class/powercap";
/// Lets tests put a folder of their own in its place.
const FOLDER_VARIABLE: &str = "XRUN_POWERCAP_DIR";

pub struct Packages {
    counters: Vec<Counter>,
    microjoules: u64,
    /// The time and the joules of the last reading.
    last: Option<(f64, f64)>,
}

struct Counter {
    path: PathBuf,
    /// After this it starts again from zero.
    range: u64,
    last: u64,
}

impl Packages {
    /// The error says why there are none to read.
    pub fn find() -> Result<Self, String> {
        let folder = std::env::var_os(FOLDER_VARIABLE).unwrap_or_else(|| FOLDER.into());
        let zones = fs::read_dir(folder).into_iter().flatten().flatten();
        // AMD's have this name too. `intel-rapl-mmio` repeats a package, and `psys` includes them.
        let zones =
            zones.filter(|zone| zone.file_name().to_string_lossy().starts_with("intel-rapl:"));
        let packages = zones.map(|zone| zone.path()).filter(|zone| {
            fs::read_to_string(zone.join("name")).is_ok_and(|name| name.starts_with("package"))
        });
        let counters = packages.map(|zone| {
            let (path, range) =
                (zone.join("energy_uj"), number(&zone.join("max_energy_range_uj"))?);
            Ok(Counter { last: number(&path)?, range, path })
        });
        match counters.collect::<Result<Vec<_>, String>>()? {
            counters if counters.is_empty() => Err("the CPU has no RAPL counters".to_owned()),
            counters => Ok(Self { counters, microjoules: 0, last: None }),
        }
    }

    fn joules(&mut self) -> Option<f64> {
        for counter in &mut self.counters {
            let now = number(&counter.path).ok()?;
            let wrapped = || Some(counter.range.checked_sub(counter.last)? + now);
            self.microjoules += now.checked_sub(counter.last).or_else(wrapped)?;
            counter.last = now;
        }
        Some(self.microjoules as f64 / 1e6)
    }
}

fn number(path: &Path) -> Result<u64, String> {
    let name = path.display();
    let text = fs::read_to_string(path).map_err(|error| match error.kind() {
        ErrorKind::PermissionDenied => format!("only root may read {name}"),
        _ => format!("{name} cannot be read: {error}"),
    })?;
    text.trim().parse().map_err(|_| format!("{name} holds no number"))
}

impl Sensor for Packages {
    const LAG: f64 = 0.001;
    const PAUSE: f64 = 0.05;

    fn name(&self) -> String {
        "cpu".to_owned()
    }

    fn read(&mut self, origin: Instant) -> Reading {
        let (joules, time) = (self.joules(), origin.elapsed().as_secs_f64());
        let last = joules.and_then(|joules| self.last.replace((time, joules)));
        let watts = last.zip(joules).map(|((then, before), now)| (now - before) / (time - then));
        Reading { time, joules, watts: watts.filter(|watts| *watts > 0.0), memory: None }
    }
}
