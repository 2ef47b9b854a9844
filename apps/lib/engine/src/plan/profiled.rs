//! Derives a schedule from the measured time of each kernel.
//!
//! A kernel's load is how near it comes to the best bandwidth or arithmetic rate that any kernel
//! of the step reached. A chain kernel with a low load leaves idle time, and each weight gradient
//! takes the first stretch of that which holds it, in this backward pass or the next forward pass.

use super::chain::{Chain, Gap, Role};
use super::schedule::{Place, Schedule, arrange};
use crate::device::Stream;
use crate::lower::Program;

/// Above this load a kernel is taken to fill the device.
const FULL: f64 = 0.5;
/// For short kernels on weights. Streams after it are for weight gradients.
const ERRANDS: Stream = Stream(1);
/// How many chain kernels a task gets beyond its predicted end, since predictions are rough.
const MARGIN: usize = 12;

/// How freely a schedule may spend memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Freedom {
    /// For how many chain kernels a task may keep its inputs alive.
    pub patience: usize,
    /// The streams for weight gradients, each of which needs a workspace.
    pub streams: usize,
    /// Whether work may wait for the next step.
    pub may_put_off: bool,
}

pub fn schedule(program: &Program, seconds: &[f64], freedom: Freedom) -> Schedule {
    let chain = Chain::new(program, true);
    let loads = loads(program, seconds);
    let idle =
        |&link: &usize| if loads[link] < FULL { seconds[link] * (1.0 - loads[link]) } else { 0.0 };
    let mut timeline = Timeline {
        seconds: chain.links.iter().map(|&link| seconds[link]).collect(),
        idle: chain.links.iter().map(idle).collect(),
    };
    let mut gradients = 0;
    arrange(&chain, |task, ready, places| {
        let (next_step, limit) = (chain.next_step(), ready.saturating_add(freedom.patience));
        let sequels = chain.dependencies[task]
            .iter()
            .filter(|earlier| chain.roles[earlier.task] == Role::Sequel);
        let before = sequels
            .map(|earlier| places[earlier.task])
            .max_by_key(|place| (place.gap, place.stream));
        if !program.tasks[task].is_weight_gradient {
            let errand = Place { stream: ERRANDS, gap: ready, until: limit.min(ready + MARGIN) };
            return before.filter(|before| before.gap == ready).unwrap_or(errand);
        }
        let last = chain.latest[task].min(limit);
        let this_step = ready..last.min(next_step - 1);
        let following =
            ready.max(next_step)..if freedom.may_put_off { last.saturating_sub(MARGIN) } else { 0 };
        let mut stretches = [this_step, following].into_iter();
        let (gap, end) = stretches
            .find_map(|gaps| timeline.take(gaps, seconds[task], loads[task]))
            .unwrap_or((ready, ready));
        gradients += 1;
        Place {
            stream: Stream(ERRANDS.0 + 1 + gradients % freedom.streams),
            gap,
            until: limit.min(end + MARGIN),
        }
    })
}

fn loads(program: &Program, seconds: &[f64]) -> Vec<f64> {
    let rates = program.tasks.iter().zip(seconds).map(|(task, seconds)| {
        [task.kernel.bytes(), task.kernel.operations()].map(|work| work as f64 / seconds.max(1e-9))
    });
    let best =
        rates.clone().fold([1f64; 2], |best, rates| [best[0].max(rates[0]), best[1].max(rates[1])]);
    rates.map(|rates| (rates[0] / best[0]).max(rates[1] / best[1])).collect()
}

/// For each chain kernel, how long it takes and how much of the device's time it still leaves.
struct Timeline {
    seconds: Vec<f64>,
    idle: Vec<f64>,
}

impl Timeline {
    /// Books the first stretch among `gaps` that holds a task, and gives its start and end.
    fn take(&mut self, gaps: std::ops::Range<Gap>, seconds: f64, load: f64) -> Option<(Gap, Gap)> {
        let link = |gap: Gap| gap % (self.seconds.len() + 1);
        let start = gaps.clone().find(|&gap| self.idle[link(gap)] > 0.0)?;
        let (mut elapsed, mut found) = (0.0, 0.0);
        let end = (start..gaps.end).find(|&gap| {
            (elapsed, found) = (elapsed + self.seconds[link(gap)], found + self.idle[link(gap)]);
            elapsed >= seconds && found >= seconds * load
        })?;
        let mut needed = seconds * load;
        for idle in &mut self.idle[link(start)..=link(end)] {
            let taken = idle.min(needed);
            (*idle, needed) = (*idle - taken, needed - taken);
        }
        Some((start, end + 1))
    }
}
