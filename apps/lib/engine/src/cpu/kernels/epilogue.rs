//! A kernel and its epilogue, which the CPU runs one after the other.

use super::{Routine, routine};
use crate::cpu::memory::MemorySpan;
use crate::cpu::workers::{Scratch, Workers};
use crate::device::Result;
use crate::kernel::FusedEpilogue;

/// Each routine, with the operands of the whole that it takes.
pub struct InTurn([(Box<dyn Routine>, Vec<usize>); 2]);

impl InTurn {
    pub fn new(fused: &FusedEpilogue) -> Result<InTurn> {
        let [first, second] = fused.parts();
        Ok(InTurn([(routine(first.0)?, first.1), (routine(second.0)?, second.1)]))
    }
}

impl Routine for InTurn {
    fn scratch(&self) -> Scratch {
        self.0[0].0.scratch().max(self.0[1].0.scratch())
    }

    unsafe fn run(&self, operands: &[MemorySpan<u8>], workers: &mut Workers) {
        for (routine, taken) in &self.0 {
            let operands: Vec<_> = taken.iter().map(|&operand| operands[operand]).collect();
            // SAFETY: the caller's promises hold for each of the two kernels.
            unsafe { routine.run(&operands, workers) }
        }
    }
}
