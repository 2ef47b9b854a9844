//! Ties a program's tasks to kernels and memory on a device.

use crate::device::{ALIGNMENT, Address, Buffer, Command, KernelId, KernelLaunch, View};
use crate::kernel::{Kernel, Operation};
use crate::lower::Storage;
use crate::plan::{Commands, Plan};

/// A program's kernels and variables on the device.
pub(crate) struct Bindings {
    /// Prepared from [`rebased`] descriptions.
    pub kernels: Vec<KernelId>,
    pub variables: Vec<Buffer>,
}

impl Bindings {
    pub fn bind(&self, plan: &Plan, commands: &Commands, arena: Buffer) -> Vec<Command> {
        let address = |(storage, view): (&Storage, &View)| {
            let (buffer, start) = match *storage {
                Storage::Variable(index) => (self.variables[index], 0),
                Storage::Temporary(index) => (arena, plan.arena.offsets[index]),
            };
            Address { buffer, offset: start + view.byte_range().start / ALIGNMENT * ALIGNMENT }
        };
        let launch = |&index: &usize| {
            let task = &plan.program.tasks[index];
            let arguments =
                task.arguments.iter().zip(task.kernel.operands()).map(address).collect();
            KernelLaunch { kernel: self.kernels[index], arguments }
        };
        commands.iter().map(|command| command.map(launch)).collect()
    }
}

/// A kernel without the part of each offset that an aligned address can carry. The time steps of a
/// recurrent layer then share one kernel, which is compiled and tuned once.
pub fn rebased(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    if let Operation::Pair(fused) = &mut kernel.operation {
        [fused.first, fused.second] = [&fused.first, &fused.second].map(rebased);
    }
    for view in kernel.inputs.iter_mut().chain(&mut kernel.outputs) {
        view.offset %= ALIGNMENT / view.dtype.size();
    }
    kernel
}
