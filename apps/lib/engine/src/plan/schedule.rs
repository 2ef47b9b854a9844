//! The order in which tasks are issued, and the stream of each.

use super::chain::{Chain, Gap, Role};
use crate::device::Stream;
use crate::lower::{Program, Storage};

/// For how many chain kernels the fixed order lets its side stream fall behind.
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
        /// The variables whose gradients and updates instead wait for the next step, and run
        /// beside its forward pass.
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
    /// It starts once the chain has come this far.
    pub gap: Gap,
    /// Its memory stays reserved up to here. Reusing it sooner would still be right, as the chain
    /// would wait, but the streams would then take turns.
    pub until: Gap,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Slot {
    pub task: usize,
    pub stream: Stream,
    /// Whether it belongs to the step before.
    pub is_late: bool,
    /// Whether it waits for the chain to reach it, even if its inputs are ready sooner.
    pub is_held_back: bool,
    /// The first slot that may reuse its memory.
    pub until: usize,
}

/// The body of a plan, without its events.
pub type Schedule = Vec<Slot>;

pub fn usual(program: &Program) -> Schedule {
    let slot = |task| Slot {
        task,
        stream: Stream::MAIN,
        is_late: false,
        is_held_back: false,
        until: task + 1,
    };
    (0..program.tasks.len()).map(slot).collect()
}

pub fn two_streams(program: &Program, put_off: &[String]) -> Schedule {
    let chain = Chain::new(program, false);
    let named = |storage: &Storage| matches!(*storage, Storage::Variable(index) if put_off.contains(&program.variables[index].name));
    let mut waits: Vec<bool> =
        program.tasks.iter().map(|task| task.outputs().iter().any(named)).collect();
    for task in (0..waits.len()).rev().filter(|&task| chain.roles[task] == Role::Sequel) {
        for earlier in chain.dependencies[task].iter().filter(|earlier| earlier.carries_data) {
            waits[earlier.task] |= waits[task];
        }
    }
    let next_step = chain.next_step();
    arrange(&chain, |task, ready, _| {
        let gap = if waits[task] && chain.latest[task] >= next_step {
            ready.max(next_step)
        } else {
            ready
        };
        Place {
            stream: Stream(1),
            gap,
            until: if gap >= next_step { chain.latest[task] } else { gap + FIXED_LAG },
        }
    })
}

/// Asks `place` where each task off the chain goes, telling it the first gap that the task can have
/// and the places so far.
pub fn arrange(chain: &Chain, mut place: impl FnMut(usize, Gap, &[Place]) -> Place) -> Schedule {
    let (mut places, mut gaps): (Vec<Place>, Vec<Gap>) = Default::default();
    for (task, &earliest) in chain.earliest.iter().enumerate() {
        places.push(match chain.roles[task] {
            Role::Link => Place { stream: Stream::MAIN, gap: earliest, until: earliest + 1 },
            _ => place(task, earliest.max(chain.ready(task, &gaps)), &places),
        });
        gaps.push(places[task].gap);
    }

    let next_step = chain.next_step();
    let mut tasks: Vec<usize> = (0..places.len()).collect();
    tasks.sort_by_key(|&task| {
        (gaps[task] % next_step, chain.roles[task] == Role::Link, gaps[task] < next_step)
    });
    let link_slots: Vec<usize> =
        (0..tasks.len()).filter(|&slot| chain.roles[tasks[slot]] == Role::Link).collect();
    let slot = |(position, &task): (usize, &usize)| {
        let Place { stream, gap, until } = places[task];
        let is_late = gap >= next_step;
        let until = link_slots
            .get(until.max(gap) - if is_late { next_step } else { 0 })
            .copied()
            .unwrap_or(tasks.len());
        let is_held_back = chain.roles[task] == Role::Sequel && gap > chain.ready(task, &gaps);
        Slot {
            task,
            stream,
            is_late,
            is_held_back,
            until: if stream == Stream::MAIN { position + 1 } else { until },
        }
    };
    tasks.iter().enumerate().map(slot).collect()
}
