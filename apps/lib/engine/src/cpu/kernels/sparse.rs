//! A sparse matrix times the middle axis of three: each row of the result is a sum of a few rows.

use super::Routine;
use crate::cpu::memory::MemorySpan;
use crate::cpu::rows::{update, vectorized};
use crate::cpu::workers::{Cut, Workers, task_count};
use crate::device::View;

pub struct SparseRoutine {
    /// Of the middle axis, in the input and in the result.
    lengths: [usize; 2],
    width: usize,
    /// The rows of the result.
    tasks: Cut,
}

impl SparseRoutine {
    pub fn new(views: &[&View]) -> SparseRoutine {
        let (x, y) = (views[0], views[3]);
        let count = task_count(x.elements() + y.elements(), 1 << 15);
        let tasks = Cut::new(y.shape[0] * y.shape[1], count, 1);
        SparseRoutine { lengths: [x.shape[1], y.shape[1]], width: y.shape[2], tasks }
    }
}

impl Routine for SparseRoutine {
    unsafe fn run(&self, operands: &[MemorySpan<u8>], workers: &mut Workers) {
        // SAFETY: the inputs are dense, and nothing writes them.
        let [x, starts, entries] = [0, 1, 2].map(|at| unsafe { operands[at].cast::<f32>().all() });
        // SAFETY: the output is dense, and overlaps no input.
        let y = unsafe { operands[3].cast::<f32>().all_mut() };
        let ([columns, rows], width, (entries, _)) =
            (self.lengths, self.width, entries.as_chunks::<2>());
        workers.split().0.each_piece(y, self.tasks.piece * width, |task, y, _| {
            vectorized(
                #[inline(always)]
                || {
                    for (line, sums) in self.tasks.range(task).zip(y.chunks_mut(width)) {
                        let end = (starts[line % rows + 1] as usize).min(entries.len());
                        let start = (starts[line % rows] as usize).min(end);
                        sums.fill(0.0);
                        for &[column, weight] in &entries[start..end] {
                            let source = line / rows * columns + (column as usize).min(columns - 1);
                            update(sums, &x[source * width..], |sum, x| sum + weight * x);
                        }
                    }
                },
            );
        });
    }
}
