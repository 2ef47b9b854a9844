//! Copies of rows out of a table, or into one.

use super::launch::Routine;
use super::matrix::Matrix;
use super::memory::Span;
use super::workers::{Scratch, Workers};
use crate::device::View;

pub struct Plan {
    /// The table is the first operand, and the rows are the last; or the other way round.
    gathers: bool,
    /// Each as a matrix, one batch after another.
    table: View,
    rows: View,
    count: usize,
}

impl Plan {
    pub fn gather(views: &[&View]) -> Plan {
        Plan::new(true, [views[0], views[1], views[2]])
    }

    pub fn scatter(views: &[&View]) -> Plan {
        Plan::new(false, [views[2], views[1], views[0]])
    }

    fn new(gathers: bool, [table, numbers, rows]: [&View; 3]) -> Plan {
        let [table, rows] = [table, rows].map(|view| view.as_rows().expect("the kernel is valid"));
        Plan { gathers, table, rows, count: numbers.elements() }
    }
}

impl Routine for Plan {
    fn scratch(&self) -> Scratch {
        Scratch::default()
    }

    unsafe fn run(&self, operands: &[Span<u8>], _: &mut Workers) {
        let [table, rows] =
            if self.gathers { [0, 2] } else { [2, 0] }.map(|at| operands[at].cast());
        let (table, rows) = (Matrix::of(table, &self.table), Matrix::of(rows, &self.rows));
        let ([total, width], count) = (rows.shape(), self.count);
        let length = table.shape()[0] / (total / count);
        // SAFETY: nothing writes an input, and this thread alone writes the output, which is apart.
        unsafe {
            let numbers = operands[1].cast::<f32>().slice(0, count);
            for row in 0..total {
                let place = row / count * length + (numbers[row % count] as usize).min(length - 1);
                let (stored, own) = (table.row(place), rows.row(row));
                let (from, to) = if self.gathers { (stored, own) } else { (own, stored) };
                to.slice_mut(0, width).copy_from_slice(from.slice(0, width));
            }
        }
    }
}
