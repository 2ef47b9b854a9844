//! Matmuls, with the bias, addend and ReLU applied to each block while it is in cache.

use std::ops::Range;

use super::Routine;
use super::thin_matmul;
use crate::cpu::matrix::{Matrix, matmul_tasks};
use crate::cpu::memory::MemorySpan;
use crate::cpu::rows::{add, block, for_blocks, vectorized};
use crate::cpu::workers::{Cut, Scratch, Workers, task_count, tiles};
use crate::kernel::{Kernel, Matmul};

/// Floats of the output computed at once, so that the epilogue finds them in cache.
const BLOCK_FLOATS: usize = 1 << 15;
const THIN_TASK_WEIGHTS: usize = 1 << 18;

/// A matmul is cut either into blocks of the output or, if that is small, along the sum.
pub struct MatmulRoutine {
    matmul: Matmul,
    /// The strides of `a`, `b`, the addend and `c`.
    strides: [[usize; 2]; 4],
    is_thin: bool,
    m: Cut,
    n: Cut,
    k: Cut,
}

impl MatmulRoutine {
    pub fn new(matmul: Matmul, kernel: &Kernel) -> MatmulRoutine {
        let (views, is_thin) = (Vec::from_iter(kernel.operands()), thin_matmul::suits(kernel));
        let last = views.len() - 1;
        let addend = last - usize::from(matmul.addend);
        let strides = [0, 1, addend, last].map(|operand| match views[operand].as_rows() {
            Some(rows) => [rows.strides[0], 1],
            None => [1, views[operand].strides[1]],
        });
        let (m, k, n) = (views[0].shape[0], views[0].shape[1], views[1].shape[1]);
        let tasks = matmul_tasks((m * n).saturating_mul(k));
        let (mut down, mut across, mut deep) = (1, 1, 1);
        if is_thin {
            across = task_count(n * k, THIN_TASK_WEIGHTS);
        } else if k >= 4 * m.max(n) {
            deep = tasks.min(k / 128);
        } else {
            while down * across < tasks {
                let coarser = if m / down >= n / across { &mut down } else { &mut across };
                *coarser *= 2;
            }
        }
        let (m, n, k) = (Cut::new(m, down, 4), Cut::new(n, across, 16), Cut::new(k, deep, 1));
        MatmulRoutine { matmul, strides, is_thin, m, n, k }
    }
}

impl Routine for MatmulRoutine {
    fn scratch(&self) -> Scratch {
        let partials = (self.m.length * self.n.length).saturating_mul(self.k.count());
        let shared = if self.k.count() > 1 { partials } else { 0 };
        Scratch { shared, ..Scratch::default() }
    }

    unsafe fn run(&self, operands: &[MemorySpan<u8>], workers: &mut Workers) {
        let goes_backwards = self.is_thin && workers.turn_round(operands[1].pointer());
        let (team, shared) = workers.split();
        let (m, n, k) = (self.m.length, self.n.length, self.k.length);
        let Matmul { bias, addend, relu, .. } = self.matmul;
        let last = operands.len() - 1;
        let a = Matrix::new(operands[0].cast(), [m, k], self.strides[0]);
        let b = Matrix::new(operands[1].cast(), [k, n], self.strides[1]);
        let c = Matrix::new(operands[last].cast(), [m, n], self.strides[3]);
        let in_place = addend && operands[last - 1].pointer() == operands[last].pointer();
        let addend = (addend && !in_place)
            .then(|| Matrix::new(operands[last - 1].cast(), [m, n], self.strides[2]));
        let bias = bias.then(|| Matrix::new(operands[2].cast(), [m, n], [0, 1]));
        let epilogue = Epilogue { c, terms: [bias, addend], relu };

        if self.k.count() == 1 {
            let tasks = self.m.count() * self.n.count();
            return team.each(tasks, |task, _| {
                let task = if goes_backwards { tasks - 1 - task } else { task };
                let columns = self.n.range(task % self.n.count());
                let (b, c) = (b.columns(columns.clone()), c.columns(columns.clone()));
                let height = (BLOCK_FLOATS / columns.len()).max(256);
                for rows in tiles(self.m.range(task / self.n.count()), height) {
                    // SAFETY: each task has its own block of `c`, which no other operand overlaps.
                    unsafe {
                        if self.is_thin {
                            thin_matmul::multiply(c, a, b.transpose(), in_place);
                        } else {
                            c.rows(rows.clone()).multiply(a.rows(rows.clone()), b, in_place);
                        }
                        epilogue.apply(rows, columns.clone());
                    }
                }
            });
        }
        let partials = &mut shared[..self.scratch().shared];
        let sums = team.sum_pieces(partials, m * n, |task, partial, _| {
            let (a, b) = (a.columns(self.k.range(task)), b.rows(self.k.range(task)));
            // SAFETY: the task has `partial` to itself, and nothing writes the factors.
            unsafe { Matrix::dense(MemorySpan::of(partial), n).multiply(a, b, false) }
        });
        for (row, sums) in sums.chunks(n).enumerate() {
            // SAFETY: the tasks are over, and this is the only reference into `c`.
            let row = unsafe { c.row(row).slice_mut(0, n) };
            if in_place { add(row, sums) } else { row.copy_from_slice(sums) }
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
        let (first, length) = (columns.start, columns.len());
        let floor = if self.relu { 0.0 } else { f32::NEG_INFINITY };
        vectorized(
            #[inline(always)]
            || {
                for row in rows.clone() {
                    // SAFETY: the caller promises that nothing writes the terms.
                    let term = |term: Matrix| unsafe { term.row(row).slice(first, length) };
                    let (bias, addend) = (self.terms[0].map(term), self.terms[1].map(term));
                    // SAFETY: the caller promises that this block of `c` is ours alone.
                    let line = unsafe { self.c.row(row).slice_mut(first, length) };
                    for_blocks!(length, |start, WIDTH| {
                        let mut values = block::<f32, WIDTH>(line, start);
                        if let Some(bias) = bias {
                            add(&mut values, &bias[start..]);
                        }
                        if let Some(addend) = addend {
                            add(&mut values, &addend[start..]);
                        }
                        for (target, value) in line[start..][..WIDTH].iter_mut().zip(values) {
                            *target = if value < floor { floor } else { value };
                        }
                    });
                }
            },
        );
    }
}
