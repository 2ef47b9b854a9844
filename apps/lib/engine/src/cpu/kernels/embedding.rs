//! Gathers and scatters: copies of rows out of a table, or into one.

use super::Routine;
use crate::cpu::matrix::Matrix;
use crate::cpu::memory::MemorySpan;
use crate::cpu::rows::add;
use crate::cpu::workers::Workers;
use crate::device::View;
use crate::ops::Embedding;

pub struct EmbeddingRoutine {
    op: Embedding,
    /// Each as a matrix, one batch after another.
    table: View,
    rows: View,
    count: usize,
}

impl EmbeddingRoutine {
    pub fn new(op: Embedding, views: &[&View]) -> EmbeddingRoutine {
        let [table, rows] = if op == Embedding::Gather { [0, 2] } else { [2, 0] };
        let [table, rows] =
            [table, rows].map(|at| views[at].as_rows().expect("the kernel is valid"));
        EmbeddingRoutine { op, table, rows, count: views[1].elements() }
    }
}

impl Routine for EmbeddingRoutine {
    unsafe fn run(&self, operands: &[MemorySpan<u8>], _: &mut Workers) {
        let (gathers, sums) = (self.op == Embedding::Gather, self.op == Embedding::GatherGradient);
        let [table, rows] = if gathers { [0, 2] } else { [2, 0] }.map(|at| operands[at].cast());
        let (table, rows) = (Matrix::of(table, &self.table), Matrix::of(rows, &self.rows));
        let (total, count) = (rows.shape()[0], self.count);
        let length = table.shape()[0] / (total / count);
        // SAFETY: nothing writes an input, and this thread alone writes the output, which is apart.
        unsafe {
            let numbers = operands[1].cast::<f32>().slice(0, count);
            if sums {
                (0..length).for_each(|row| table.row(row).all_mut().fill(0.0));
            }
            for row in 0..total {
                let place = row / count * length + (numbers[row % count] as usize).min(length - 1);
                let (stored, own) = (table.row(place), rows.row(row));
                let (from, to) = if gathers { (stored, own) } else { (own, stored) };
                if sums {
                    add(to.all_mut(), from.all())
                } else {
                    to.all_mut().copy_from_slice(from.all())
                }
            }
        }
    }
}
