//! Many matmuls, each cut into blocks of rows where there are few.

use super::Routine;
use crate::cpu::matrix::{Matrix, matmul_tasks};
use crate::cpu::memory::MemorySpan;
use crate::cpu::workers::{Cut, Workers};
use crate::device::View;

pub struct BatchMatmulRoutine {
    /// The first matrix of each operand, and the elements from one matrix to the next.
    matrices: [(View, usize); 3],
    batch: usize,
    rows: Cut,
}

impl BatchMatmulRoutine {
    pub fn new(views: &[&View]) -> BatchMatmulRoutine {
        let (batch, rows) = (views[0].shape[0], views[0].shape[1]);
        let tasks = matmul_tasks(views[0].elements().saturating_mul(views[1].shape[2]));
        let matrices = [0, 1, 2].map(|at| (views[at].first_matrix(), views[at].strides[0]));
        BatchMatmulRoutine { matrices, batch, rows: Cut::new(rows, tasks / batch, 4) }
    }
}

impl Routine for BatchMatmulRoutine {
    unsafe fn run(&self, operands: &[MemorySpan<u8>], workers: &mut Workers) {
        let blocks = self.rows.count();
        workers.split().0.each(self.batch * blocks, |task, _| {
            let [a, b, c] = [0, 1, 2].map(|operand| {
                let (view, stride) = &self.matrices[operand];
                Matrix::of(operands[operand].cast().skip(task / blocks * stride), view)
            });
            let rows = self.rows.range(task % blocks);
            // SAFETY: each task has its own rows of `c`, which no other operand overlaps.
            unsafe { c.rows(rows.clone()).multiply(a.rows(rows), b, false) }
        });
    }
}
