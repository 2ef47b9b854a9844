//! From a program to a plan: which stream runs each task, when, and in what memory.

mod check;
mod critical_path;
mod memory;
mod profiled;
mod schedule;
mod sync;
#[cfg(test)]
mod tests;

use crate::device::{Command, Stream};
use crate::lower::Program;
pub use check::PlanError;
use memory::Arena;
pub(crate) use profiled::Budget;
pub use schedule::Order;
use schedule::Schedule;

/// Commands whose launches are indices into the program's tasks.
pub(crate) type Commands = Vec<Command<usize>>;

/// Steps run as the prologue once, the body for each further step, and then the flush.
#[derive(Clone)]
pub(crate) struct Plan {
    pub program: Program,
    pub arena: Arena,
    /// A step without the work that it defers.
    pub prologue: Commands,
    /// The work deferred from the step before, beside another step.
    pub body: Commands,
    /// The work deferred from the last step.
    pub flush: Commands,
}

/// What became of a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The kernels of one step.
    pub kernels: usize,
    /// Those of them that run beside the main stream.
    pub side_kernels: usize,
    /// The weight gradients that are deferred to the next step.
    #[doc(alias = "deferred")]
    pub put_off_gradients: usize,
    /// The bytes that the kernels move, if each reads and writes its operands once.
    pub bytes: usize,
    /// The multiplications and additions of its matmuls and convolutions.
    pub operations: usize,
}

impl Plan {
    pub fn usual(program: Program) -> Result<Plan, PlanError> {
        Plan::new(&schedule::usual(&program), program)
    }

    pub fn two_streams(program: Program, deferred: &[String]) -> Result<Plan, PlanError> {
        Plan::new(&schedule::two_streams(&program, deferred), program)
    }

    /// From the seconds that each task takes.
    pub fn profiled(program: Program, seconds: &[f64], budget: Budget) -> Result<Plan, PlanError> {
        Plan::new(&profiled::schedule(&program, seconds, budget), program)
    }

    /// Gives a schedule its memory and events, and proves the result right.
    fn new(schedule: &Schedule, program: Program) -> Result<Plan, PlanError> {
        let arena = Arena::plan(&program, schedule);
        let (deferred, rest): (Schedule, _) = schedule.iter().partition(|slot| slot.is_deferred);
        let [prologue, body, flush] =
            [&rest, schedule, &deferred].map(|slots| sync::commands(&program, &arena, slots));
        let plan = Plan { program, arena, prologue, body, flush };
        check::check(&plan)?;
        Ok(plan)
    }

    pub fn summary(&self) -> Summary {
        let tasks = &self.program.tasks;
        let beside = self.body.iter().filter(|command| command.stream != Stream::MAIN);
        let deferred = self.flush.iter().filter_map(Command::launch);
        Summary {
            bytes: tasks.iter().map(|task| task.kernel.bytes()).sum(),
            operations: tasks.iter().map(|task| task.kernel.operations()).sum(),
            kernels: tasks.len(),
            side_kernels: beside.filter_map(Command::launch).count(),
            put_off_gradients: deferred.filter(|&&task| tasks[task].is_weight_gradient).count(),
        }
    }
}
