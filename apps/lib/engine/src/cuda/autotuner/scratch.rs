//! Memory for a kernel's operands, on which its candidates are tried.

use cudarc::driver::sys::CUdeviceptr;

use super::{Built, no_algorithm};
use crate::cuda::driver::{Allocation, Allocator, CudaStream, Launch, Routine};
use crate::device::{ALIGNMENT, Kernel, Result};
use crate::random::{Random, noise};

/// A prime, so that the rows of a matrix differ.
const NOISE_WORDS: usize = 8191;

/// No two operands share memory here, so a run leaves the inputs as they were.
pub struct Scratch<'a> {
    kernel: &'a Kernel,
    pub stream: &'a CudaStream,
    allocator: &'a Allocator,
    operands: Vec<CUdeviceptr>,
    workspace: Allocation,
    memory: Allocation,
}

impl<'a> Scratch<'a> {
    pub fn new(
        kernel: &'a Kernel,
        stream: &'a CudaStream,
        allocator: &'a Allocator,
    ) -> Result<Self> {
        let extents = || kernel.inputs.iter().chain(&kernel.outputs).map(|view| view.byte_range());
        let memory = allocator
            .allocate(extents().map(|bytes| bytes.end.next_multiple_of(ALIGNMENT)).sum())?;
        let (mut operands, mut next) = (Vec::new(), memory.start);
        for bytes in extents() {
            operands.push(next + bytes.start as u64);
            next += bytes.end.next_multiple_of(ALIGNMENT) as u64;
        }
        let workspace = allocator.allocate(0)?;
        Ok(Scratch { kernel, stream, allocator, operands, workspace, memory })
    }

    /// It has then run once, so its library has done the lazy loading that a capture would forbid.
    pub fn first_that_works(&mut self, candidates: impl IntoIterator<Item = Built>) -> Built {
        let mut failure = no_algorithm(self.kernel);
        for candidate in candidates {
            match candidate.and_then(|routine| self.run(routine.as_ref()).map(|()| routine)) {
                Ok(routine) => return self.stream.synchronize().map(|()| routine),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// Queues one run of a candidate for this kernel.
    pub fn run(&mut self, routine: &dyn Routine) -> Result<()> {
        if routine.workspace_bytes() > self.workspace.bytes {
            self.workspace = self.allocator.allocate(routine.workspace_bytes())?;
        }
        let Scratch { stream, workspace, operands, .. } = &*self;
        // SAFETY: the operands were sized for this kernel, and the workspace for this routine.
        unsafe { routine.launch(Launch { stream, workspace, operands }) }
    }

    /// With values near standard normal ones, as activations and gradients are.
    pub fn fill(&self) -> Result<()> {
        let bell = |random: &mut Random| {
            2.0 * (random.uniform() + random.uniform() + random.uniform()) - 3.0
        };
        let noise = noise(self.kernel.inputs[0].dtype, NOISE_WORDS, bell);
        self.memory.tile(&noise, &self.stream.handle)
    }
}
