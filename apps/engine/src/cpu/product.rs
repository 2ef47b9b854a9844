//! Matrix products, with the bias, addend and ReLU applied to each block while it is in cache.

use std::ops::Range;

use super::launch::Routine;
use super::matrix::{Matrix, product_tasks};
use super::memory::Span;
use super::workers::{Cut, Scratch, Workers, add};
use crate::device::{Product, View};

/// A product is cut either into blocks of the output or, if that is small, along the sum.
pub struct Plan {
    product: Product,
    /// The strides of `a`, `b`, the addend and `c`.
    strides: [[usize; 2]; 4],
    m: Cut,
    n: Cut,
    k: Cut,
}

impl Plan {
    pub fn new(product: Product, views: &[&View]) -> Plan {
        let last = views.len() - 1;
        let addend = last - usize::from(product.addend);
        let strides = [0, 1, addend, last].map(|operand| match views[operand].as_rows() {
            Some(rows) => [rows.strides[0], 1],
            None => [1, views[operand].strides[1]],
        });
        let (m, k, n) = (views[0].shape[0], views[0].shape[1], views[1].shape[1]);
        let tasks = product_tasks((m * n).saturating_mul(k));
        let (mut down, mut across, mut deep) = (1, 1, 1);
        if k >= 4 * m.max(n) {
            deep = tasks.min(k / 128);
        } else {
            while down * across < tasks {
                if m / down >= n / across {
                    down *= 2;
                } else {
                    across *= 2;
                }
            }
        }
        Plan {
            product,
            strides,
            m: Cut::new(m, down, 4),
            n: Cut::new(n, across, 16),
            k: Cut::new(k, deep, 1),
        }
    }
}

impl Routine for Plan {
    fn scratch(&self) -> Scratch {
        let partials = (self.m.length * self.n.length).saturating_mul(self.k.count());
        let shared = if self.k.count() > 1 { partials } else { 0 };
        Scratch { shared, local: 0 }
    }

    unsafe fn run(&self, operands: &[Span<u8>], workers: &mut Workers) {
        let (team, shared) = workers.split();
        let (m, n, k) = (self.m.length, self.n.length, self.k.length);
        let Product {
            bias, addend, relu, ..
        } = self.product;
        let last = operands.len() - 1;
        let a = Matrix::new(operands[0].cast(), [m, k], self.strides[0]);
        let b = Matrix::new(operands[1].cast(), [k, n], self.strides[1]);
        let c = Matrix::new(operands[last].cast(), [m, n], self.strides[3]);
        let in_place = addend && operands[last - 1].pointer() == operands[last].pointer();
        let addend = (addend && !in_place)
            .then(|| Matrix::new(operands[last - 1].cast(), [m, n], self.strides[2]));
        let bias = bias.then(|| Matrix::new(operands[2].cast(), [m, n], [0, 1]));
        let epilogue = Epilogue {
            c,
            terms: [bias, addend],
            relu,
        };

        if self.k.count() == 1 {
            return team.each(self.m.count() * self.n.count(), |task, _| {
                let rows = self.m.range(task / self.n.count());
                let columns = self.n.range(task % self.n.count());
                let block = c.rows(rows.clone()).columns(columns.clone());
                // SAFETY: each task has its own block of `c`, which no other operand overlaps.
                unsafe {
                    block.multiply(a.rows(rows.clone()), b.columns(columns.clone()), in_place);
                    epilogue.apply(rows, columns);
                }
            });
        }
        let partials = &mut shared[..self.scratch().shared];
        let sums = team.sum_pieces(partials, m * n, |task, partial, _| {
            let (a, b) = (a.columns(self.k.range(task)), b.rows(self.k.range(task)));
            // SAFETY: the task has `partial` to itself, and nothing writes the factors.
            unsafe { Matrix::dense(Span::of(partial), n).multiply(a, b, false) }
        });
        for (row, sums) in sums.chunks(n).enumerate() {
            // SAFETY: the tasks are over, and this is the only reference into `c`.
            let row = unsafe { c.row(row).slice_mut(0, n) };
            if in_place {
                add(row, sums)
            } else {
                row.copy_from_slice(sums)
            }
        }
        // SAFETY: as above.
        unsafe { epilogue.apply(0..m, 0..n) }
    }
}

/// What happens to `c` after the multiplication.
struct Epilogue {
    c: Matrix,
    terms: [Option<Matrix>; 2],
    relu: bool,
}

impl Epilogue {
    /// # Safety
    /// Nothing else touches this block of `c`, and nothing writes the terms.
    unsafe fn apply(&self, rows: Range<usize>, columns: Range<usize>) {
        if !self.relu && self.terms.iter().all(Option::is_none) {
            return;
        }
        let (start, length) = (columns.start, columns.len());
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                for row in rows {
                    // SAFETY: promised by the caller.
                    let values = unsafe { self.c.row(row).slice_mut(start, length) };
                    for term in self.terms.iter().flatten() {
                        // SAFETY: promised by the caller.
                        add(values, unsafe { term.row(row).slice(start, length) });
                    }
                    if self.relu {
                        for value in values {
                            *value = if *value < 0.0 { 0.0 } else { *value };
                        }
                    }
                }
            },
        );
    }
}
