//! RAPL, from a folder laid out as /sys/class/powercap is.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::*;

/// The first package wraps round every 0.7 seconds.
const RANGE: u128 = 70_000_000;
const ZONES: [(&str, &str, u128); 5] = [
    ("intel-rapl:0", "package-0", 100),
    ("intel-rapl:0:0", "core", 60),
    ("intel-rapl:1", "package-1", 30),
    ("intel-rapl:2", "psys", 90),
    ("intel-rapl-mmio:0", "package-0", 100),
];

/// Runs `work` while the zones draw their watts.
pub fn while_counting<T>(project: &Project, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let count = || {
        for (zone, _, watts) in ZONES {
            project.write("next", format!("{}\n", start.elapsed().as_micros() * watts % RANGE));
            let counter = project.path(&format!("powercap/{zone}/energy_uj"));
            std::fs::rename(project.path("next"), counter).unwrap();
        }
    };
    for (zone, name, _) in ZONES {
        project.write(&format!("powercap/{zone}/name"), format!("{name}\n"));
        project.write(&format!("powercap/{zone}/max_energy_range_uj"), format!("{RANGE}\n"));
    }
    count();
    std::thread::scope(|threads| {
        let (_working, done) = mpsc::channel::<()>();
        threads.spawn(move || {
            while done.recv_timeout(Duration::from_millis(5)) == Err(RecvTimeoutError::Timeout) {
                count();
            }
        });
        work()
    })
}

#[test]
fn cpu_energy_is_the_sum_of_the_packages_across_wrap_arounds() {
    let project = loading("sleep 0.5; echo start; sleep 2; echo end", MARKERS);
    let case = while_counting(&project, || measure(&project, &[]));
    assert_near(&case, "cpu_mean_power", 130.0, 8.0);
    assert_near(&case, "cpu_energy", 130.0 * seconds_measured(&case), 8.0);
    assert_eq!(value(&case, "energy"), None);
}

#[test]
fn counters_that_stand_still_or_cannot_be_read_give_nothing() {
    let project = loading("sleep 1", "[power]");
    while_counting(&project, || ());
    let case = measure(&project, &[]);
    assert_eq!(value(&case, "cpu_energy"), None);
    assert_noted(&case, "the RAPL counters did not advance");
    std::fs::remove_file(project.path("powercap/intel-rapl:1/energy_uj")).unwrap();
    assert_noted(&measure(&project, &[]), "intel-rapl:1/energy_uj cannot be read");
}
