//! How busy the machine is with other work while a program runs.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::linux;
use super::pool::Lease;
use crate::plan::{LauncherKind, Recipe};
use crate::record::Load;

/// The kernel counts idle time in steps of 10 ms, so less than this cannot be measured.
const SHORTEST: Duration = Duration::from_millis(50);

/// The cores' worth of time that xrun's container may use, if that is limited.
static QUOTA: LazyLock<Option<f64>> = LazyLock::new(linux::cpu_quota);

/// Counters of CPU time, in seconds.
struct Reading {
    /// Of the cores that are watched. Time that a hypervisor steals from a program is not idle.
    idle: f64,
    /// By the whole container, if it has a quota.
    used: Option<f64>,
}

pub(super) struct Gauge {
    /// Those on which the program may run.
    cpus: Vec<usize>,
    start: Instant,
    first: Reading,
}

impl Gauge {
    /// Only for a recipe with a performance metric, and only if xrun will learn all its CPU time.
    pub fn start(recipe: &Recipe, lease: &Lease) -> Option<Self> {
        let is_judged = recipe.checks.metrics.iter().any(|metric| metric.spec.better.is_some());
        let has_srun =
            recipe.launch.as_ref().is_some_and(|it| it.launcher.kind == LauncherKind::Srun);
        if !is_judged || has_srun || recipe.is_under_oci() || !recipe.services.is_empty() {
            return None;
        }
        let cpus = lease.pinned_cpus(recipe).map_or_else(linux::allowed_cpus, Vec::from);
        Some(Self { first: Reading::of(&cpus)?, start: Instant::now(), cpus })
    }

    /// `own` is the CPU time that the program has had.
    pub fn stop(self, own: Duration) -> Option<Load> {
        let seconds = Some(self.start.elapsed()).filter(|time| *time >= SHORTEST)?.as_secs_f64();
        let last = Reading::of(&self.cpus)?;
        let busy =
            last.busy_since(&self.first, seconds, own.as_secs_f64(), self.cpus.len(), *QUOTA);
        Some(Load { busy, seconds })
    }
}

impl Reading {
    fn of(cpus: &[usize]) -> Option<Self> {
        Some(Self { idle: linux::idle_time(cpus)?, used: QUOTA.and_then(|_| linux::cpu_used()) })
    }

    /// The share that other work took of the cores, or of the quota if that is more.
    fn busy_since(
        &self,
        old: &Self,
        seconds: f64,
        own: f64,
        cores: usize,
        quota: Option<f64>,
    ) -> f64 {
        let of_cores = 1.0 - (self.idle - old.idle + own) / (cores as f64 * seconds);
        let of_quota = || Some((self.used? - old.used? - own) / (quota? * seconds));
        of_cores.max(of_quota().unwrap_or(0.0)).clamp(0.0, 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_work_is_what_is_neither_idle_nor_the_programs_own() {
        let old = Reading { idle: 100.0, used: Some(10.0) };
        // Two seconds on eight cores, of which the program had one second.
        for (idle, used, quota, busy) in [
            (15.0, 1.0, None, 0.0),
            (7.0, 1.0, None, 0.5),
            (12.0, 4.0, Some(2.0), 0.75),
            (3.0, 1.0, Some(2.0), 0.75),
        ] {
            let new = Reading { idle: 100.0 + idle, used: Some(10.0 + used) };
            assert_eq!(new.busy_since(&old, 2.0, 1.0, 8, quota), busy);
        }
    }
}
