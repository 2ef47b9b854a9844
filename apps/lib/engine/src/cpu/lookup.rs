//! Copies of rows out of a table, or into one.

use super::launch::Routine;
use super::matrix::Matrix;
use super::memory::Span;
use super::rows::add;
use super::workers::{Scratch, Workers};
use crate::device::View;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Gather,
    Scatter,
    /// Into a table of zeros.
    Add,
}

pub struct Plan {
    way: Way,
    /// Each as a matrix, one batch after another.
    table: View,
    rows: View,
    count: usize,
}

impl Plan {
    pub fn gather(views: &[&View]) -> Plan {
        Plan::new(Way::Gather, [views[0], views[1], views[2]])
    }

    pub fn scatter(views: &[&View]) -> Plan {
        Plan::new(Way::Scatter, [views[2], views[1], views[0]])
    }

    pub fn gather_gradient(views: &[&View]) -> Plan {
        Plan::new(Way::Add, [views[2], views[1], views[0]])
    }

    fn new(way: Way, [table, numbers, rows]: [&View; 3]) -> Plan {
        let [table, rows] = [table, rows].map(|view| view.as_rows().expect("the kernel is valid"));
        Plan { way, table, rows, count: numbers.elements() }
    }
}

impl Routine for Plan {
    fn scratch(&self) -> Scratch {
        Scratch::default()
    }

    unsafe fn run(&self, operands: &[Span<u8>], _: &mut Workers) {
        let [table, rows] =
            if self.way == Way::Gather { [0, 2] } else { [2, 0] }.map(|at| operands[at].cast());
        let (table, rows) = (Matrix::of(table, &self.table), Matrix::of(rows, &self.rows));
        let ([total, width], count) = (rows.shape(), self.count);
        let length = table.shape()[0] / (total / count);
        // SAFETY: nothing writes an input, and this thread alone writes the output, which is apart.
        unsafe {
            let numbers = operands[1].cast::<f32>().slice(0, count);
            if self.way == Way::Add {
                (0..length).for_each(|row| table.row(row).slice_mut(0, width).fill(0.0));
            }
            for row in 0..total {
                let place = row / count * length + (numbers[row % count] as usize).min(length - 1);
                let (stored, own) = (table.row(place), rows.row(row));
                let (from, to) =
                    if self.way == Way::Gather { (stored, own) } else { (own, stored) };
                let (from, to) = (from.slice(0, width), to.slice_mut(0, width));
                if self.way == Way::Add { add(to, from) } else { to.copy_from_slice(from) }
            }
        }
    }
}
