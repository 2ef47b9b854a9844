//! Attention and its gradients, a block of one head's queries at a time, whose scores stay in cache.

use std::f32::consts::{LN_2, LOG2_E};
use std::ops::Range;

use super::Routine;
use super::map::curves::bounded_exp;
use crate::cpu::matrix::Matrix;
use crate::cpu::memory::MemorySpan;
use crate::cpu::rows::vectorized;
use crate::cpu::workers::{Cut, Scratch, Workers};
use crate::device::View;
use crate::kernel::{AttentionPass, FlashAttention};
use crate::ops::Dropout;

const BLOCK_QUERIES: usize = 64;
const DRAWS_AT_ONCE: usize = 32;

/// The places of the first inputs. Those after the values differ between the passes.
const Q: usize = 0;
const K: usize = 1;
const V: usize = 2;
const DY: usize = 3;
const READ_LOGS: usize = 4;
const READ_Y: usize = 5;
const READ_DELTAS: usize = 5;

pub struct FlashAttentionRoutine {
    attention: FlashAttention,
    /// Each operand as a matrix.
    views: Vec<View>,
    batch: usize,
    queries: Cut,
    keys: usize,
    width: usize,
    /// The place of the first output: `y`, `dq`, or `dk` beside `dv`. The logs or deltas follow it.
    result: usize,
    /// What takes the draw for one key to those for the next few.
    leaps: [u32; DRAWS_AT_ONCE + 1],
}

impl FlashAttentionRoutine {
    pub fn new(attention: FlashAttention, views: &[&View]) -> FlashAttentionRoutine {
        let rows = |view: &&View| view.as_rows().expect("the kernel is valid");
        let (queries, keys) = (views[Q].shape[1], views[K].shape[1]);
        let outputs = if attention.pass == AttentionPass::KeyGradient { 1 } else { 2 };
        FlashAttentionRoutine {
            attention,
            views: views.iter().map(rows).collect(),
            batch: views[Q].shape[0],
            queries: Cut::new(queries, queries.div_ceil(BLOCK_QUERIES), 1),
            keys,
            result: views.len() - outputs,
            leaps: std::array::from_fn(|keys| Dropout::MULTIPLIER.wrapping_pow(keys as u32)),
            width: views[Q].shape[2] / attention.heads,
        }
    }
}

impl Routine for FlashAttentionRoutine {
    fn scratch(&self) -> Scratch {
        // Two numbers for each score of a block, and one query's dropout.
        Scratch {
            local: (2 * self.queries.piece + 1).saturating_mul(self.keys),
            ..Scratch::default()
        }
    }

    unsafe fn run(&self, operands: &[MemorySpan<u8>], workers: &mut Workers) {
        let FlashAttention { pass, heads, key_heads, .. } = self.attention;
        let (team, blocks, group) = (workers.split().0, self.queries.count(), heads / key_heads);
        let block = |sample: usize, head, number| {
            let (first, own) = (sample * self.queries.length, self.queries.range(number));
            let queries = first + own.start..first + own.end;
            Block { routine: self, operands, sample, head, queries }
        };
        if pass == AttentionPass::KeyGradient {
            return team.each(self.batch * key_heads, |task, local| {
                let (sample, first) = (task / key_heads, task % key_heads * group);
                let results = block(sample, first, 0).key_gradients(self.keys);
                // SAFETY: one head of one sample's keys belongs to one task.
                unsafe {
                    for key in 0..self.keys {
                        results.iter().for_each(|result| result.row(key).all_mut().fill(0.0));
                    }
                    for at in 0..group * blocks {
                        block(sample, first + at / blocks, at % blocks).add_to_keys(local);
                    }
                }
            });
        }
        team.each(self.batch * heads * blocks, |task, local| {
            let block = block(task / blocks / heads, task / blocks % heads, task % blocks);
            // SAFETY: each block belongs to one task.
            unsafe {
                match pass == AttentionPass::Forward {
                    true => block.forward(local),
                    false => block.query_gradient(local),
                }
            }
        });
    }
}

/// Some queries of one head. It is made only by [`FlashAttentionRoutine::run`], under that call's
/// promises, so its inputs can be read. Its unsafe methods need their part of the outputs to themselves.
struct Block<'a> {
    routine: &'a FlashAttentionRoutine,
    operands: &'a [MemorySpan<u8>],
    sample: usize,
    head: usize,
    /// Counted over the whole batch.
    queries: Range<usize>,
}

impl Block<'_> {
    unsafe fn forward(&self, local: &mut [f32]) {
        let (seen, scale) = (self.seen(), self.routine.attention.scale.0);
        let (scores, factors) = local.split_at_mut(self.queries.len() * seen);
        self.products(scores, Q, K);
        for (query, row) in self.queries.clone().zip(scores.chunks_mut(seen)) {
            let (visible, hidden) = row.split_at_mut(self.limit(query));
            let (mut log, factors) = (0.0, &mut factors[..visible.len()]);
            hidden.fill(0.0);
            vectorized(
                #[inline(always)]
                || {
                    self.mask(visible, f32::NEG_INFINITY);
                    if visible.iter().all(|&score| score == f32::NEG_INFINITY) {
                        return visible.fill(0.0);
                    }
                    let largest = visible.iter().fold(f32::MIN, |most, &it| most.max(it)) * scale;
                    visible.iter_mut().for_each(|it| *it = bounded_exp(*it * scale - largest));
                    self.mask(visible, 0.0);
                    let total: f32 = visible.iter().sum();
                    self.dropout(query, factors);
                    visible
                        .iter_mut()
                        .zip(&*factors)
                        .for_each(|(it, factor)| *it *= factor / total);
                    log = (largest + total.ln()) * LOG2_E;
                },
            );
            // SAFETY: promised by the caller.
            unsafe { self.entry(self.routine.result + 1, query).all_mut()[0] = log }
        }
        let weights = Matrix::dense(MemorySpan::of(scores), seen);
        // SAFETY: promised by the caller.
        unsafe {
            self.of_queries(self.routine.result).multiply(weights, self.of_keys(V, seen), false)
        }
    }

    unsafe fn query_gradient(&self, local: &mut [f32]) {
        let (result, deltas) = (self.routine.result, self.routine.result + 1);
        let [dy, y, dq] = [DY, READ_Y, result].map(|operand| self.of_queries(operand));
        // SAFETY: promised by the caller.
        unsafe {
            for (row, query) in self.queries.clone().enumerate() {
                let terms = dy.row(row).all().iter().zip(y.row(row).all());
                self.entry(deltas, query).all_mut()[0] = terms.map(|(dy, y)| dy * y).sum();
            }
            let [_, slopes] = self.weights_and_slopes(local, deltas);
            dq.multiply(slopes, self.of_keys(K, slopes.shape()[1]), false);
        }
    }

    unsafe fn add_to_keys(&self, local: &mut [f32]) {
        let [weights, slopes] = self.weights_and_slopes(local, READ_DELTAS);
        let [dk, dv] = self.key_gradients(weights.shape()[1]);
        // SAFETY: promised by the caller.
        unsafe {
            dk.multiply(slopes.transpose(), self.of_queries(Q), true);
            dv.multiply(weights.transpose(), self.of_queries(DY), true);
        }
    }

    /// The weights after dropout, and the gradients of the products of queries and keys.
    fn weights_and_slopes(&self, local: &mut [f32], deltas: usize) -> [Matrix; 2] {
        let (seen, scale) = (self.seen(), self.routine.attention.scale.0);
        let (scores, factors) = local.split_at_mut(2 * self.queries.len() * seen);
        let (weights, slopes) = scores.split_at_mut(self.queries.len() * seen);
        self.products(weights, Q, K);
        self.products(slopes, DY, V);
        let rows = weights.chunks_mut(seen).zip(slopes.chunks_mut(seen));
        for (query, (weights, slopes)) in self.queries.clone().zip(rows) {
            let limit = self.limit(query);
            let [log, delta] = [READ_LOGS, deltas].map(|operand| self.number(operand, query));
            vectorized(
                #[inline(always)]
                || {
                    self.dropout(query, &mut factors[..limit]);
                    let row = weights.iter_mut().zip(&mut *slopes).zip(&factors[..limit]);
                    for ((weight, slope), factor) in row {
                        let share = bounded_exp(*weight * scale - log * LN_2);
                        (*weight, *slope) =
                            (share * factor, share * (*slope * factor - delta) * scale);
                    }
                    self.mask(weights, 0.0);
                    self.mask(slopes, 0.0);
                },
            );
            weights[limit..].fill(0.0);
            slopes[limit..].fill(0.0);
        }
        [weights, slopes].map(|values| Matrix::dense(MemorySpan::of(values), seen))
    }

    /// Fills `to` with the product of each row of one operand's queries and of another's keys.
    fn products(&self, to: &mut [f32], queries: usize, keys: usize) {
        let seen = to.len() / self.queries.len();
        let (a, b) = (self.of_queries(queries), self.of_keys(keys, seen).transpose());
        // SAFETY: `to` is borrowed, and nothing writes an input.
        unsafe { Matrix::dense(MemorySpan::of(to), seen).multiply(a, b, false) }
    }

    /// Fills `factors` with what dropout multiplies a query's weight of each key by.
    #[inline(always)]
    fn dropout(&self, query: usize, factors: &mut [f32]) {
        let [_, _, Some(seeds)] = self.routine.attention.lists() else { return factors.fill(1.0) };
        let Dropout { threshold, boost } = Dropout::new(self.routine.attention.dropout.0);
        let (mut draw, leaps) =
            (Dropout::first_draw(self.number(seeds, query)), self.routine.leaps);
        for factors in factors.chunks_mut(DRAWS_AT_ONCE) {
            for (factor, leap) in factors.iter_mut().zip(leaps) {
                *factor = if draw.wrapping_mul(leap) < threshold { boost } else { 0.0 };
            }
            draw = draw.wrapping_mul(leaps[DRAWS_AT_ONCE]);
        }
    }

    /// Puts `filler` in a query's row wherever the mask hides a key.
    #[inline(always)]
    fn mask(&self, row: &mut [f32], filler: f32) {
        let [_, Some(mask), _] = self.routine.attention.lists() else { return };
        let mask = self.operands[mask].cast::<f32>().part(self.keys(0).0.start, row.len());
        // SAFETY: nothing writes an input.
        for (score, &shown) in row.iter_mut().zip(unsafe { mask.all() }) {
            *score = if shown == 0.0 { filler } else { *score };
        }
    }

    /// How many of the first keys a query sees, unless the mask hides them.
    fn limit(&self, query: usize) -> usize {
        let FlashAttentionRoutine { attention, queries, keys, .. } = self.routine;
        let [limits, ..] = attention.lists();
        // SAFETY: nothing writes an input.
        let given =
            limits.map(|at| unsafe { self.operands[at].cast::<f32>().all()[query] } as usize);
        let causal = attention.causal.then_some(query % queries.length + 1);
        given.into_iter().chain(causal).fold(*keys, usize::min)
    }

    /// How many keys the block needs. No matrix is empty.
    fn seen(&self) -> usize {
        self.queries.clone().map(|query| self.limit(query)).fold(1, usize::max)
    }

    /// A query's place in a list that has a number for each head.
    fn entry(&self, operand: usize, query: usize) -> MemorySpan {
        self.operands[operand].cast().part(query * self.routine.attention.heads + self.head, 1)
    }

    fn number(&self, operand: usize, query: usize) -> f32 {
        // SAFETY: it is an input's, or this block has finished writing it.
        unsafe { self.entry(operand, query).all()[0] }
    }

    fn part(&self, operand: usize, rows: Range<usize>, head: usize) -> Matrix {
        let (all, width) = (&self.routine.views[operand], self.routine.width);
        let all = Matrix::of(self.operands[operand].cast(), all);
        all.rows(rows).columns(head * width..(head + 1) * width)
    }

    fn of_queries(&self, operand: usize) -> Matrix {
        self.part(operand, self.queries.clone(), self.head)
    }

    /// The first keys of the sample, and the key head.
    fn keys(&self, count: usize) -> (Range<usize>, usize) {
        let FlashAttention { heads, key_heads, .. } = self.routine.attention;
        let first = self.sample * self.routine.keys;
        (first..first + count, self.head / (heads / key_heads))
    }

    fn of_keys(&self, operand: usize, count: usize) -> Matrix {
        let (rows, head) = self.keys(count);
        self.part(operand, rows, head)
    }

    fn key_gradients(&self, count: usize) -> [Matrix; 2] {
        let (rows, head) = self.keys(count);
        [0, self.routine.attention.key_heads]
            .map(|skip| self.part(self.routine.result, rows.clone(), skip + head))
    }
}
