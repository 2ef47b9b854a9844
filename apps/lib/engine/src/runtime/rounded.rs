//! Keeps the 16-bit copies of weights right, whatever changes the weights.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Result;
use crate::device::{Action, Address, Buffer, Command, Device, KernelLaunch, Stream, View};
use crate::graph::Variable;
use crate::kernel::{Kernel, Map, Operation};
use crate::lower::Program;

#[derive(Default)]
pub struct RoundedCopies {
    casts: Vec<Cast>,
    /// The casts of each weight.
    of_weight: HashMap<Buffer, Vec<usize>>,
    /// The casts whose weights have changed since they ran.
    stale: BTreeSet<usize>,
}

struct Cast {
    weight: Buffer,
    copy: Buffer,
    command: Command,
}

impl RoundedCopies {
    /// Takes charge of a program's copies, given the buffers of its variables.
    pub fn add(
        &mut self,
        device: &mut dyn Device,
        program: &Program,
        buffers: &[Buffer],
    ) -> Result<()> {
        let known: HashSet<Buffer> = self.casts.iter().map(|cast| cast.copy).collect();
        let (mut kernels, mut operands) = (Vec::new(), Vec::new());
        for (copy, buffer) in program.variables.iter().zip(buffers) {
            if let Some(weight) = copy.rounds.filter(|_| !known.contains(buffer)) {
                kernels.push(cast(&program.variables[weight], copy));
                operands.push([buffers[weight], *buffer]);
            }
        }
        if kernels.is_empty() {
            return Ok(());
        }
        for (kernel, [weight, copy]) in device.prepare_kernels(&kernels)?.into_iter().zip(operands)
        {
            let arguments = [weight, copy].map(|buffer| Address { buffer, offset: 0 }).into();
            let action = Action::Launch(KernelLaunch { kernel, arguments });
            let command = Command { stream: Stream::MAIN, action };
            self.of_weight.entry(weight).or_default().push(self.casts.len());
            self.stale.insert(self.casts.len());
            self.casts.push(Cast { weight, copy, command });
        }
        Ok(())
    }

    /// Notes that something other than a step has written a variable.
    pub fn after_write(&mut self, variable: Buffer) {
        self.stale.extend(self.of_weight.get(&variable).into_iter().flatten());
    }

    /// Notes that a step has assigned to these variables.
    pub fn after_step(&mut self, assigned: &HashSet<Buffer>) {
        let is_left =
            |cast: &Cast| assigned.contains(&cast.weight) && !assigned.contains(&cast.copy);
        self.stale.extend((0..self.casts.len()).filter(|&index| is_left(&self.casts[index])));
    }

    /// The casts that must run before these variables are read.
    pub fn take_due(&mut self, read: &HashSet<Buffer>) -> Vec<Command> {
        let is_due = |&index: &usize| read.contains(&self.casts[index].copy);
        let due: BTreeSet<usize>;
        (due, self.stale) = std::mem::take(&mut self.stale).into_iter().partition(is_due);
        due.into_iter().map(|index| self.casts[index].command.clone()).collect()
    }
}

fn cast(weight: &Variable, copy: &Variable) -> Kernel {
    let flat = |it: &Variable| vec![View::dense(it.dtype, &[it.shape.iter().product()])];
    Kernel { operation: Operation::Map(Map::copy()), inputs: flat(weight), outputs: flat(copy) }
}
