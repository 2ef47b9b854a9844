//! The order in which tasks are issued, and the stream of each.

use super::critical_path::{CriticalPath, Gap, Role};
use crate::device::Stream;
use crate::lower::{Program, Storage};

/// For how many critical kernels the fixed order lets its side stream fall behind.
const FIXED_LAG: usize = 24;

/// How a step's kernels are arranged.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Order {
    /// Forward pass, backward pass and updates, on one stream.
    #[default]
    Usual,
    /// Weight gradients and updates run on a second stream, as soon as their inputs are ready.
    TwoStreams {
        /// The variables whose gradients and updates are instead deferred to the next step, and run
        /// beside its forward pass.
        #[doc(alias = "deferred")]
        put_off: Vec<String>,
    },
    /// Compiling times the kernels, and puts each weight gradient beside those that leave the
    /// device partly idle. With [tuned](crate::Math::tuned) kernels on a device whose streams overlap,
    /// the result is then timed, and the usual order stays unless it is beaten.
    Profiled {
        /// The most memory to use, as a multiple of what the usual order needs.
        memory_cap: f64,
    },
}

/// Where a task goes.
#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    pub stream: Stream,
    /// It starts once the critical path has come this far.
    pub gap: Gap,
    /// Its memory stays reserved up to here. Reusing it sooner would still be right, as the
    /// critical path would wait, but the streams would then take turns.
    pub until: Gap,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Slot {
    pub task: usize,
    pub stream: Stream,
    /// Whether it belongs to the step before.
    pub is_deferred: bool,
    /// Whether it waits for the critical path to reach it, even if its inputs are ready sooner.
    pub is_held_back: bool,
    /// The first slot that may reuse its memory.
    pub until: usize,
}

/// The body of a plan, without its events.
pub type Schedule = Vec<Slot>;

pub fn usual(program: &Program) -> Schedule {
    let stream = Stream::MAIN;
    let slot =
        |task| Slot { task, stream, is_deferred: false, is_held_back: false, until: task + 1 };
    (0..program.tasks.len()).map(slot).collect()
}

pub fn two_streams(program: &Program, deferred: &[String]) -> Schedule {
    let path = CriticalPath::new(program, false);
    let named = |&at: &Storage| program.variable(at).is_some_and(|it| deferred.contains(&it.name));
    let mut waits: Vec<bool> =
        program.tasks.iter().map(|task| task.outputs().iter().any(named)).collect();
    for task in (0..waits.len()).rev().filter(|&task| path.roles[task] == Role::Deferrable) {
        for earlier in path.dependencies[task].iter().filter(|earlier| earlier.carries_data) {
            waits[earlier.task] |= waits[task];
        }
    }
    let next_step = path.next_step();
    arrange(&path, |task, ready, _| {
        let is_deferred = waits[task] && path.latest[task] >= next_step;
        let gap = if is_deferred { ready.max(next_step) } else { ready };
        let until = if gap >= next_step { path.latest[task] } else { gap + FIXED_LAG };
        Place { stream: Stream(1), gap, until }
    })
}

/// Asks `place` where each task off the critical path goes, telling it the first gap that the task
/// can have and the places so far.
pub fn arrange(
    path: &CriticalPath,
    mut place: impl FnMut(usize, Gap, &[Place]) -> Place,
) -> Schedule {
    let (mut places, mut gaps): (Vec<Place>, Vec<Gap>) = Default::default();
    for (task, &earliest) in path.earliest.iter().enumerate() {
        places.push(match path.roles[task] {
            Role::Critical => Place { stream: Stream::MAIN, gap: earliest, until: earliest + 1 },
            Role::Early | Role::Deferrable => {
                place(task, earliest.max(path.ready(task, &gaps)), &places)
            }
        });
        gaps.push(places[task].gap);
    }

    let next_step = path.next_step();
    let mut tasks: Vec<usize> = (0..places.len()).collect();
    tasks.sort_by_key(|&task| {
        (gaps[task] % next_step, path.roles[task] == Role::Critical, gaps[task] < next_step)
    });
    let critical_slots: Vec<usize> =
        (0..tasks.len()).filter(|&slot| path.roles[tasks[slot]] == Role::Critical).collect();
    let slot = |(position, &task): (usize, &usize)| {
        let Place { stream, gap, until } = places[task];
        let is_deferred = gap >= next_step;
        let last_gap = until.max(gap) - if is_deferred { next_step } else { 0 };
        let reused_from = critical_slots.get(last_gap).copied().unwrap_or(tasks.len());
        let until = if stream == Stream::MAIN { position + 1 } else { reused_from };
        let is_held_back = path.roles[task] == Role::Deferrable && gap > path.ready(task, &gaps);
        Slot { task, stream, is_deferred, is_held_back, until }
    };
    tasks.iter().enumerate().map(slot).collect()
}
