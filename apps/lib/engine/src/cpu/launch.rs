//! Ties prepared kernels to memory, after the checks that make running them safe.

use super::denormals::flushing_denormals;
use super::kernels::Routine;
use super::memory::{Memory, MemorySpan};
use super::workers::Workers;
use crate::device::{Address, DeviceError, KernelLaunch, Result, View};
use crate::kernel::Kernel;

/// A valid kernel and the routine that computes it.
pub struct Prepared {
    pub kernel: Kernel,
    pub routine: Box<dyn Routine>,
}

/// A kernel with operands that are aligned, in bounds and apart.
pub struct Launch {
    kernel: usize,
    operands: Vec<MemorySpan<u8>>,
}

impl Launch {
    pub fn bind(launch: &KernelLaunch, kernels: &[Prepared], memory: &Memory) -> Result<Launch> {
        let KernelLaunch { kernel: id, arguments } = launch;
        let Prepared { kernel, .. } = (kernels.get(id.0))
            .ok_or_else(|| DeviceError::Invalid(format!("there is no {id:?} for {arguments:?}")))?;
        kernel.check_arguments(arguments)?;
        let span = |(view, &address): (&View, &Address)| {
            let bytes = view.byte_range();
            Ok(memory.span(address, bytes.end)?.skip(bytes.start))
        };
        let operands = kernel.operands().zip(arguments).map(span).collect::<Result<_>>()?;
        Ok(Launch { kernel: id.0, operands })
    }

    /// The kernels are those that it was bound to, and the workers are of the same device.
    pub fn run(&self, kernels: &[Prepared], workers: &mut Workers) {
        let routine = &kernels[self.kernel].routine;
        // SAFETY: `bind` checked the operands, a freed buffer takes its launches along, and the
        // exclusive borrow of its workers shows that the device is doing nothing else.
        flushing_denormals(|| unsafe { routine.run(&self.operands, workers) });
    }
}
