//! Splits a step into its critical path, the kernels that wait for each other, and the rest, and finds
//! how far each of the rest can move.
//!
//! Of the backward pass, only input gradients are on that path. A weight gradient, and the update that
//! follows it, can run at any time before its weight is next read. The exception is a weight into which a
//! batch norm was folded: input gradients wait for its gradient, which can only run beside them.

use crate::lower::{Dependency, Program, Storage, Task};

/// A gap between the critical kernels. With `n` of those, gap `i` of `0..=n` is before kernel `i`,
/// and gap `n + 1 + i` is the same place in the next step.
pub type Gap = usize;

/// Work on weights alone is issued in batches of this many critical kernels, a batch or more ahead.
const LEAD: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// On the critical path.
    Critical,
    /// Computed from weights alone, for the critical path to use.
    Early,
    /// A weight gradient, an assignment, or what is computed from those and leads to no input gradient.
    Deferrable,
}

pub struct CriticalPath {
    pub dependencies: Vec<Vec<Dependency>>,
    pub roles: Vec<Role>,
    /// The tasks on the critical path.
    pub tasks: Vec<usize>,
    /// The first and the last gap that each task can be issued in.
    pub earliest: Vec<Gap>,
    pub latest: Vec<Gap>,
}

impl CriticalPath {
    pub fn new(program: &Program, starts_early: bool) -> CriticalPath {
        let dependencies = program.dependencies();
        let roles = roles(program, &dependencies, starts_early);
        let count = roles.len();
        let tasks: Vec<usize> = (0..count).filter(|&task| roles[task] == Role::Critical).collect();
        let mut earliest = vec![tasks.len(); count];
        tasks.iter().enumerate().for_each(|(gap, &task)| earliest[task] = gap);
        let mut path = CriticalPath { dependencies, roles, tasks, earliest, latest: Vec::new() };

        // The gap by which the critical path needs each early task.
        let mut needed = vec![path.tasks.len(); count];
        for task in (0..count).rev() {
            let gap = match path.roles[task] {
                Role::Critical => path.earliest[task],
                Role::Early | Role::Deferrable => needed[task],
            };
            for earlier in &path.dependencies[task] {
                needed[earlier.task] = needed[earlier.task].min(gap);
            }
        }
        for (task, needed) in needed.into_iter().enumerate() {
            match path.roles[task] {
                Role::Critical => {}
                Role::Early => path.earliest[task] = (needed / LEAD).saturating_sub(1) * LEAD,
                Role::Deferrable => path.earliest[task] = path.ready(task, &path.earliest),
            }
        }

        // A deferrable task must come before its successors, and before the next step repeats anything
        // that it depends on.
        path.latest = vec![2 * path.next_step() - 1; count];
        for task in (0..count).rev() {
            let repeat = |earlier: &Dependency| path.next_step() + path.earliest[earlier.task];
            let repeats = path.dependencies[task].iter().map(repeat);
            path.latest[task] = match path.roles[task] {
                Role::Deferrable => repeats.fold(path.latest[task], usize::min),
                Role::Critical | Role::Early => path.earliest[task],
            };
            for earlier in &path.dependencies[task] {
                path.latest[earlier.task] = path.latest[earlier.task].min(path.latest[task]);
            }
        }
        path
    }

    /// The first gap of the next step.
    pub fn next_step(&self) -> Gap {
        self.tasks.len() + 1
    }

    /// The first gap after all that a task depends on, given the gaps of those tasks.
    pub fn ready(&self, task: usize, gaps: &[Gap]) -> Gap {
        let after = |earlier: &Dependency| {
            gaps[earlier.task] + usize::from(self.roles[earlier.task] == Role::Critical)
        };
        self.dependencies[task].iter().map(after).max().unwrap_or(0)
    }
}

fn roles(program: &Program, dependencies: &[Vec<Dependency>], starts_early: bool) -> Vec<Role> {
    let is_variable = |&storage: &Storage| program.variable(storage).is_some();
    let is_input = |&storage: &Storage| program.variable(storage).is_some_and(|it| it.is_input);
    let mut roles: Vec<Role> = Vec::new();
    let awaited = leads_to_input_gradient(program, dependencies);
    for ((task, dependencies), is_awaited) in program.tasks.iter().zip(dependencies).zip(awaited) {
        let mut sources = dependencies.iter().filter(|earlier| earlier.carries_data);
        let follows = sources.any(|earlier| roles[earlier.task] == Role::Deferrable);
        let assigns = task.outputs().iter().all(is_variable);
        let on_weights = dependencies.iter().all(|earlier| roles[earlier.task] == Role::Early)
            && !task.inputs().iter().any(is_input);
        roles.push(if task.is_weight_gradient || (follows && !is_awaited) || assigns {
            Role::Deferrable
        } else if starts_early && on_weights && task.kernel.operations() == 0 {
            Role::Early
        } else {
            Role::Critical
        });
    }
    roles
}

/// For each task, whether it is or feeds a matmul or convolution that is no weight gradient.
fn leads_to_input_gradient(program: &Program, dependencies: &[Vec<Dependency>]) -> Vec<bool> {
    let is_one = |task: &Task| !task.is_weight_gradient && task.kernel.operations() > 0;
    let mut leads: Vec<bool> = program.tasks.iter().map(is_one).collect();
    for (task, dependencies) in dependencies.iter().enumerate().rev() {
        for earlier in dependencies.iter().filter(|earlier| earlier.carries_data) {
            leads[earlier.task] |= leads[task];
        }
    }
    leads
}
