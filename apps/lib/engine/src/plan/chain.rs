//! Splits a step into the chain of kernels that wait for each other, and the rest, and finds how
//! far each of the rest can move.
//!
//! Only input gradients form a chain. A weight gradient, and the update that follows it, can run
//! at any time before its weight is next read.

use crate::lower::{Dependency, Program, Storage};

/// A gap between the chain's kernels. With `n` of those, gap `i` of `0..=n` is before kernel `i`,
/// and gap `n + 1 + i` is the same place in the next step.
pub type Gap = usize;

/// Work on weights alone is issued in batches of this many chain kernels, a batch or more ahead.
const LEAD: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// On the chain.
    Link,
    /// Computed from weights alone, for the chain to use.
    Prelude,
    /// A weight gradient, an assignment, or something computed from one of those.
    Sequel,
}

pub struct Chain {
    pub dependencies: Vec<Vec<Dependency>>,
    pub roles: Vec<Role>,
    /// The tasks on the chain.
    pub links: Vec<usize>,
    /// The first and the last gap that each task can be issued in.
    pub earliest: Vec<Gap>,
    pub latest: Vec<Gap>,
}

impl Chain {
    pub fn new(program: &Program, has_preludes: bool) -> Chain {
        let dependencies = program.dependencies();
        let roles = roles(program, &dependencies, has_preludes);
        let count = roles.len();
        let links: Vec<usize> = (0..count).filter(|&task| roles[task] == Role::Link).collect();
        let mut earliest = vec![links.len(); count];
        links.iter().enumerate().for_each(|(gap, &task)| earliest[task] = gap);
        let mut chain = Chain { dependencies, roles, links, earliest, latest: Vec::new() };

        // The gap by which the chain needs each prelude.
        let mut needed = vec![chain.links.len(); count];
        for task in (0..count).rev() {
            let gap = match chain.roles[task] {
                Role::Link => chain.earliest[task],
                Role::Prelude | Role::Sequel => needed[task],
            };
            chain.dependencies[task]
                .iter()
                .for_each(|earlier| needed[earlier.task] = needed[earlier.task].min(gap));
        }
        for (task, needed) in needed.into_iter().enumerate() {
            match chain.roles[task] {
                Role::Link => {}
                Role::Prelude => chain.earliest[task] = (needed / LEAD).saturating_sub(1) * LEAD,
                Role::Sequel => chain.earliest[task] = chain.ready(task, &chain.earliest),
            }
        }

        // A sequel must come before its successors, and before the next step repeats anything
        // that it depends on.
        chain.latest = vec![2 * chain.next_step() - 1; count];
        for task in (0..count).rev() {
            let repeats = chain.dependencies[task]
                .iter()
                .map(|earlier| chain.next_step() + chain.earliest[earlier.task]);
            chain.latest[task] = match chain.roles[task] {
                Role::Sequel => repeats.fold(chain.latest[task], usize::min),
                Role::Link | Role::Prelude => chain.earliest[task],
            };
            for earlier in &chain.dependencies[task] {
                chain.latest[earlier.task] = chain.latest[earlier.task].min(chain.latest[task]);
            }
        }
        chain
    }

    /// The first gap of the next step.
    pub fn next_step(&self) -> Gap {
        self.links.len() + 1
    }

    /// The first gap after all that a task depends on, given the gaps of those tasks.
    pub fn ready(&self, task: usize, gaps: &[Gap]) -> Gap {
        let after = |earlier: &Dependency| {
            gaps[earlier.task] + usize::from(self.roles[earlier.task] == Role::Link)
        };
        self.dependencies[task].iter().map(after).max().unwrap_or(0)
    }
}

fn roles(program: &Program, dependencies: &[Vec<Dependency>], has_preludes: bool) -> Vec<Role> {
    let mut roles: Vec<Role> = Vec::new();
    for (task, dependencies) in program.tasks.iter().zip(dependencies) {
        let is_variable = |storage: &Storage| matches!(storage, Storage::Variable(_));
        let follows = dependencies
            .iter()
            .any(|earlier| earlier.carries_data && roles[earlier.task] == Role::Sequel);
        let is_input = |storage: &Storage| matches!(*storage, Storage::Variable(index) if program.variables[index].is_input);
        let on_weights = dependencies.iter().all(|earlier| roles[earlier.task] == Role::Prelude)
            && !task.inputs().iter().any(is_input);
        roles.push(
            if task.is_weight_gradient || follows || task.outputs().iter().all(is_variable) {
                Role::Sequel
            } else if has_preludes && on_weights && task.kernel.operations() == 0 {
                Role::Prelude
            } else {
                Role::Link
            },
        );
    }
    roles
}
