//! Derives a schedule from the measured time of each kernel.
//!
//! A kernel's load is how near it comes to the best bandwidth or arithmetic rate that any kernel
//! of the step reached. A critical kernel with a low load leaves idle time, and each weight gradient
//! takes the first stretch of that which holds it, in this backward pass or the next forward pass.

use super::critical_path::{CriticalPath, Gap, Role};
use super::schedule::{Place, Schedule, arrange};
use crate::device::Stream;
use crate::lower::Program;

/// Above this load a kernel is taken to fill the device.
const FULL: f64 = 0.5;
/// For short kernels on weights. Streams after it are for weight gradients.
const WEIGHT_STREAM: Stream = Stream(1);
/// How many critical kernels a task gets beyond its predicted end, since predictions are rough.
const MARGIN: usize = 12;

/// How much memory a schedule may spend.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    /// For how many critical kernels a task may keep its inputs alive.
    pub lag: usize,
    /// The streams for weight gradients, each of which needs a workspace.
    pub streams: usize,
    /// Whether work may wait for the next step.
    pub may_defer: bool,
}

pub fn schedule(program: &Program, seconds: &[f64], budget: Budget) -> Schedule {
    let path = CriticalPath::new(program, true);
    let loads = loads(program, seconds);
    let idle =
        |&task: &usize| if loads[task] < FULL { seconds[task] * (1.0 - loads[task]) } else { 0.0 };
    let mut timeline = Timeline {
        seconds: path.tasks.iter().map(|&task| seconds[task]).collect(),
        idle: path.tasks.iter().map(idle).collect(),
    };
    let mut gradients = 0;
    arrange(&path, |task, ready, places| {
        let (next_step, limit) = (path.next_step(), ready.saturating_add(budget.lag));
        let earlier = path.dependencies[task].iter().map(|earlier| earlier.task);
        let movable = earlier.filter(|&task| path.roles[task] == Role::Deferrable);
        let before = movable.map(|task| places[task]).max_by_key(|place| (place.gap, place.stream));
        if !program.tasks[task].is_weight_gradient {
            let own = Place { stream: WEIGHT_STREAM, gap: ready, until: limit.min(ready + MARGIN) };
            return before.filter(|before| before.gap == ready).unwrap_or(own);
        }
        let last = path.latest[task].min(limit);
        let this_step = ready..last.min(next_step - 1);
        let following =
            ready.max(next_step)..if budget.may_defer { last.saturating_sub(MARGIN) } else { 0 };
        let take = |gaps| timeline.take(gaps, seconds[task], loads[task]);
        let (gap, end) =
            [this_step, following].into_iter().find_map(take).unwrap_or((ready, ready));
        gradients += 1;
        let stream = Stream(WEIGHT_STREAM.0 + 1 + gradients % budget.streams);
        Place { stream, gap, until: limit.min(end + MARGIN) }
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

/// For each critical kernel, how long it takes and how much of the device's time it still leaves.
struct Timeline {
    seconds: Vec<f64>,
    idle: Vec<f64>,
}

impl Timeline {
    /// Books the first stretch among `gaps` that holds a task, and gives its start and end.
    fn take(&mut self, gaps: std::ops::Range<Gap>, seconds: f64, load: f64) -> Option<(Gap, Gap)> {
        let at = |gap: Gap| gap % (self.seconds.len() + 1);
        let start = gaps.clone().find(|&gap| self.idle[at(gap)] > 0.0)?;
        let (mut elapsed, mut found) = (0.0, 0.0);
        let end = (start..gaps.end).find(|&gap| {
            (elapsed, found) = (elapsed + self.seconds[at(gap)], found + self.idle[at(gap)]);
            elapsed >= seconds && found >= seconds * load
        })?;
        let mut needed = seconds * load;
        for idle in &mut self.idle[at(start)..=at(end)] {
            let taken = idle.min(needed);
            (*idle, needed) = (*idle - taken, needed - taken);
        }
        Some((start, end + 1))
    }
}
