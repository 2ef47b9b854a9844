//! Attention, a block of one head's queries at a time, so that their scores stay in cache.

use super::Routine;
use super::map::curves::bounded_exp;
use crate::cpu::matrix::Matrix;
use crate::cpu::memory::MemorySpan;
use crate::cpu::rows::vectorized;
use crate::cpu::workers::{Cut, Scratch, Workers};
use crate::device::View;
use crate::kernel::Attention;

const BLOCK_QUERIES: usize = 64;

pub struct AttentionRoutine {
    attention: Attention,
    /// The queries, keys, values and result, each as a matrix.
    views: [View; 4],
    batch: usize,
    queries: Cut,
    keys: usize,
}

impl AttentionRoutine {
    pub fn new(attention: Attention, views: &[&View]) -> AttentionRoutine {
        let rows = |operand: usize| views[operand].as_rows().expect("the kernel is valid");
        let queries = views[0].shape[1];
        AttentionRoutine {
            attention,
            views: [0, 1, 2, views.len() - 1].map(rows),
            batch: views[0].shape[0],
            queries: Cut::new(queries, queries.div_ceil(BLOCK_QUERIES), 1),
            keys: views[1].shape[1],
        }
    }
}

impl Routine for AttentionRoutine {
    fn scratch(&self) -> Scratch {
        Scratch { local: self.queries.piece.saturating_mul(self.keys), ..Scratch::default() }
    }

    unsafe fn run(&self, operands: &[MemorySpan<u8>], workers: &mut Workers) {
        let Attention { heads, limited, .. } = self.attention;
        let matrix =
            |view: usize, operand: usize| Matrix::of(operands[operand].cast(), &self.views[view]);
        let [q, k, v, y] =
            [matrix(0, 0), matrix(1, 1), matrix(2, 2), matrix(3, operands.len() - 1)];
        let (width, blocks) = (q.shape()[1] / heads, self.queries.count());
        // SAFETY: nothing writes an input.
        let limits = limited.then(|| unsafe { operands[3].cast::<f32>().slice(0, q.shape()[0]) });
        let limit = |query: usize| {
            limits.map_or(self.keys, |limits| (limits[query] as usize).clamp(1, self.keys))
        };

        workers.split().0.each(self.batch * heads * blocks, |task, local| {
            let (sample, head) = (task / blocks / heads, task / blocks % heads);
            let (first, block) = (sample * self.queries.length, self.queries.range(task % blocks));
            let queries = first + block.start..first + block.end;
            let seen = queries.clone().map(limit).fold(1, usize::max);
            let keys = sample * self.keys..sample * self.keys + seen;
            let columns = head * width..(head + 1) * width;
            let parts = [(q, &queries), (k, &keys), (v, &keys), (y, &queries)];
            let [q, k, v, y] =
                parts.map(|(all, rows)| all.rows(rows.clone()).columns(columns.clone()));
            let scores = &mut local[..queries.len() * seen];
            // SAFETY: the scores are this thread's, and nothing writes an input.
            unsafe {
                Matrix::dense(MemorySpan::of(scores), seen).multiply(q, k.transpose(), false)
            };
            for (query, row) in queries.zip(scores.chunks_mut(seen)) {
                let (visible, hidden) = row.split_at_mut(limit(query));
                softmax(visible, (width as f32).sqrt().recip());
                hidden.fill(0.0);
            }
            // SAFETY: as above, and this block of the result belongs to this task.
            unsafe { y.multiply(Matrix::dense(MemorySpan::of(scores), seen), v, false) };
        });
    }
}

fn softmax(scores: &mut [f32], scale: f32) {
    vectorized(
        #[inline(always)]
        || {
            let largest = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            scores.iter_mut().for_each(|score| *score = bounded_exp((*score - largest) * scale));
            let inverse = scores.iter().sum::<f32>().recip();
            scores.iter_mut().for_each(|score| *score *= inverse);
        },
    );
}
