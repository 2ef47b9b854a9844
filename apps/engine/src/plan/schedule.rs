//! The order in which tasks are issued, and the stream of each.
//!
//! Only input gradients form a chain. A weight gradient, and the update that follows it, can run
//! at any time before its weight is next read.

use crate::device::Stream;
use crate::lower::{Dependency, Program, Storage};

/// The low-priority stream that takes work off the chain.
const SIDE: Stream = Stream(1);

/// How a step's kernels are arranged.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub task: usize,
    pub stream: Stream,
}

/// The body of a plan, without its events.
pub struct Schedule {
    pub slots: Vec<Slot>,
    /// How many slots, at the front, belong to the step before.
    pub put_off: usize,
}

pub fn schedule(program: &Program, order: &Order) -> Schedule {
    let count = program.tasks.len();
    let Order::TwoStreams { put_off } = order else {
        return Schedule {
            slots: (0..count).map(|task| Slot { task, stream: Stream::MAIN }).collect(),
            put_off: 0,
        };
    };
    let dependencies = program.dependencies();
    let side = off_the_chain(program, &dependencies);
    let late = late_tasks(program, &dependencies, &side, put_off);

    // The task on the main stream that each task follows.
    let mut anchor: Vec<usize> = Vec::new();
    for task in 0..count {
        let ready = dependencies[task].iter().map(|earlier| anchor[earlier.task]).max();
        anchor.push(ready.filter(|_| side[task]).unwrap_or(task));
    }
    let mut tasks: Vec<usize> = (0..count).collect();
    tasks.sort_by_key(|&task| (!late[task], anchor[task]));
    let slot = |task: usize| Slot { task, stream: if side[task] { SIDE } else { Stream::MAIN } };
    Schedule {
        slots: tasks.into_iter().map(slot).collect(),
        put_off: late.iter().filter(|&&late| late).count(),
    }
}

/// Weight gradients, whatever is computed from them, and assignments.
fn off_the_chain(program: &Program, dependencies: &[Vec<Dependency>]) -> Vec<bool> {
    let mut side: Vec<bool> = Vec::new();
    for (task, dependencies) in program.tasks.iter().zip(dependencies) {
        let assigns = task.outputs().iter().all(|output| matches!(output, Storage::Variable(_)));
        let follows = dependencies.iter().any(|earlier| earlier.carries_data && side[earlier.task]);
        side.push(task.is_weight_gradient || assigns || follows);
    }
    side
}

/// The side tasks that lead to the named variables, and all that has to follow them.
fn late_tasks(
    program: &Program,
    dependencies: &[Vec<Dependency>],
    side: &[bool],
    names: &[String],
) -> Vec<bool> {
    let named = |storage: &Storage| matches!(*storage, Storage::Variable(index) if names.contains(&program.variables[index].name));
    let mut late: Vec<bool> =
        program.tasks.iter().map(|task| task.outputs().iter().any(named)).collect();
    let mut may_wait = side.to_vec();
    for task in (0..late.len()).rev() {
        for earlier in &dependencies[task] {
            may_wait[earlier.task] &= may_wait[task];
            late[earlier.task] |= late[task] && side[task] && earlier.carries_data;
        }
    }
    for task in 0..late.len() {
        late[task] = may_wait[task]
            && (late[task] || dependencies[task].iter().any(|earlier| late[earlier.task]));
    }
    late
}
