//! Gathers and scatters: copies of rows out of a table, or into one.

use super::Routine;
use crate::cpu::memory::MemorySpan;
use crate::cpu::rows::add;
use crate::cpu::workers::Workers;
use crate::device::{DType, View};
use crate::ops::Embedding;

pub struct EmbeddingRoutine {
    op: Embedding,
    /// Each as a matrix, one batch after another.
    table: View,
    rows: View,
    numbers: View,
}

impl EmbeddingRoutine {
    pub fn new(op: Embedding, views: &[&View]) -> EmbeddingRoutine {
        let [table, rows] = if op == Embedding::Gather { [0, 2] } else { [2, 0] };
        let [table, rows] =
            [table, rows].map(|at| views[at].as_rows().expect("the kernel is valid"));
        EmbeddingRoutine { op, table, rows, numbers: views[1].clone() }
    }
}

impl Routine for EmbeddingRoutine {
    unsafe fn run(&self, operands: &[MemorySpan<u8>], _: &mut Workers) {
        let (gathers, sums) = (self.op == Embedding::Gather, self.op == Embedding::GatherGradient);
        let [table, rows] = if gathers { [0, 2] } else { [2, 0] }.map(|at| operands[at]);
        let row_of = |span: MemorySpan<u8>, view: &View, row: usize| {
            let size = view.dtype.size();
            span.part(row * view.strides[0] * size, view.shape[1] * size)
        };
        let (total, count) = (self.rows.shape[0], self.numbers.elements());
        let length = self.table.shape[0] / (total / count);
        // SAFETY: nothing writes an input, and this thread alone writes the output, which is apart.
        unsafe {
            let number = |at: usize| match self.numbers.dtype == DType::I32 {
                true => usize::try_from(operands[1].cast::<i32>().all()[at]).unwrap_or(0),
                false => operands[1].cast::<f32>().all()[at] as usize,
            };
            if sums {
                (0..length).for_each(|row| row_of(table, &self.table, row).all_mut().fill(0));
            }
            for row in 0..total {
                let place = row / count * length + number(row % count).min(length - 1);
                let (stored, own) =
                    (row_of(table, &self.table, place), row_of(rows, &self.rows, row));
                let (from, to) = if gathers { (stored, own) } else { (own, stored) };
                if sums {
                    add(to.cast().all_mut(), from.cast().all())
                } else {
                    to.all_mut().copy_from_slice(from.all())
                }
            }
        }
    }
}
