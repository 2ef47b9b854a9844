//! From a program to a plan: which stream runs each task, when, and in what memory.

mod check;
mod memory;
mod schedule;
mod sync;
#[cfg(test)]
mod tests;

use crate::device::{Command, Stream};
use crate::lower::Program;
pub use check::PlanError;
use memory::Arena;
pub use schedule::Order;

/// Commands whose launches are indices into the program's tasks.
pub(crate) type Commands = Vec<Command<usize>>;

/// Steps run as the prologue once, the body for each further step, and then the drain.
#[derive(Clone)]
pub(crate) struct Plan {
    pub program: Program,
    pub arena: Arena,
    /// A step without the work that it puts off.
    pub prologue: Commands,
    /// The work put off from the step before, beside another step.
    pub body: Commands,
    /// The work put off from the last step.
    pub drain: Commands,
}

/// What became of a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The kernels of one step.
    pub kernels: usize,
    /// Those of them that run beside the main stream.
    pub side_kernels: usize,
    /// The weight gradients that wait for the next step.
    pub put_off_gradients: usize,
}

impl Plan {
    /// Plans a program and proves the plan right.
    pub fn new(program: Program, order: &Order) -> Result<Plan, PlanError> {
        let schedule = schedule::schedule(&program, order);
        let arena = Arena::plan(&program, &schedule);
        let (put_off, rest) = schedule.slots.split_at(schedule.put_off);
        let commands = |slots| sync::commands(&program, &arena, slots);
        let (prologue, body, drain) =
            (commands(rest), commands(&schedule.slots), commands(put_off));
        let plan = Plan { program, arena, prologue, body, drain };
        check::check(&plan)?;
        Ok(plan)
    }

    pub fn summary(&self) -> Summary {
        let beside = self.body.iter().filter(|command| command.stream != Stream::MAIN);
        let put_off = self.drain.iter().filter_map(Command::launch);
        Summary {
            kernels: self.program.tasks.len(),
            side_kernels: beside.filter_map(Command::launch).count(),
            put_off_gradients: put_off
                .filter(|&&task| self.program.tasks[task].is_weight_gradient)
                .count(),
        }
    }
}
