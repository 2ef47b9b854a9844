//! A step as kernels in order, before it is given streams and addresses.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::graph::Variable;
use crate::kernel::Kernel;

#[derive(Clone)]
pub struct Program {
    pub tasks: Vec<Task>,
    pub variables: Vec<Arc<Variable>>,
    /// The size in bytes of each temporary.
    pub temporaries: Vec<usize>,
}

#[derive(Clone)]
pub struct Task {
    pub kernel: Kernel,
    /// What the kernel's inputs, then its outputs, are views of.
    pub arguments: Vec<Storage>,
    pub is_weight_gradient: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    /// An index into [`Program::variables`].
    Variable(usize),
    /// An index into [`Program::temporaries`]: memory that lives within one step.
    Temporary(usize),
}

/// A task's use of some bytes.
#[derive(Clone, Debug)]
pub struct Access {
    pub storage: Storage,
    pub bytes: Range<usize>,
    pub writes: bool,
}

impl Access {
    /// Whether the order of the two accesses matters.
    pub fn conflicts_with(&self, other: &Access) -> bool {
        let overlaps = self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end;
        (self.writes || other.writes) && self.storage == other.storage && overlaps
    }
}

impl Task {
    /// What is read, then what is written.
    pub fn accesses(&self) -> impl Iterator<Item = Access> {
        let operands = self.kernel.operands().zip(&self.arguments).enumerate();
        operands.map(|(index, (view, &storage))| Access {
            storage,
            bytes: view.byte_range(),
            writes: index >= self.inputs().len(),
        })
    }

    pub fn inputs(&self) -> &[Storage] {
        &self.arguments[..self.kernel.inputs.len()]
    }

    pub fn outputs(&self) -> &[Storage] {
        &self.arguments[self.kernel.inputs.len()..]
    }
}

/// An earlier task that must finish first.
#[derive(Clone, Copy)]
pub struct Dependency {
    pub task: usize,
    /// Whether its result is read, rather than its memory overwritten.
    pub carries_data: bool,
}

impl Program {
    /// For each task, the earlier ones that it conflicts with.
    pub fn dependencies(&self) -> Vec<Vec<Dependency>> {
        let mut history: HashMap<Storage, Vec<(usize, Access)>> = HashMap::new();
        let of_task = |(index, task): (usize, &Task)| {
            let mut dependencies = Vec::new();
            for access in task.accesses() {
                let earlier = history.entry(access.storage).or_default();
                for &(task, ref other) in earlier.iter() {
                    if task != index && access.conflicts_with(other) {
                        dependencies.push(Dependency { task, carries_data: !access.writes });
                    }
                }
                earlier.push((index, access));
            }
            dependencies
        };
        self.tasks.iter().enumerate().map(of_task).collect()
    }

    /// The variable that a storage is, if any.
    pub fn variable(&self, storage: Storage) -> Option<&Variable> {
        if let Storage::Variable(index) = storage { Some(&self.variables[index]) } else { None }
    }

    pub fn name(&self, storage: Storage) -> String {
        match storage {
            Storage::Variable(index) => format!("`{}`", self.variables[index].name),
            Storage::Temporary(index) => format!("temporary {index}"),
        }
    }
}
