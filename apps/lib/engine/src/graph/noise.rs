//! Random numbers that are a function of their place and the step, so that they are never stored.

use super::{Axis, Graph, Init, Tensor};
use crate::kernel::{Binary, Unary};

impl Graph {
    /// The variable from which a step's noise is drawn. Its two numbers are the steps so far and a
    /// seed, and both start as zero. Ranks that must differ write another seed.
    pub const NOISE: &str = "noise.state";

    /// Numbers drawn evenly from 0 up to 1, anew in each step. The last axis, and the others together,
    /// must each be within 2²⁴.
    pub fn uniform(&self, shape: &[usize]) -> Tensor<'_> {
        let (&columns, outer) = shape.split_last().unwrap_or((&1, &[]));
        let rows = outer.iter().fold(1, |rows: usize, &length| rows.saturating_mul(length));
        if rows.max(columns) > 1 << 24 {
            return self.fail(format!("uniform: {shape:?} has more than 2^24 rows or columns"));
        }
        self.row_seeds(outer).noise(columns)
    }

    /// A new seed in each step for each of at most 2²⁴ rows, as `[outer…, 1]`.
    pub(crate) fn row_seeds(&self, outer: &[usize]) -> Tensor<'_> {
        let state = self.find(Graph::NOISE).unwrap_or_else(|| {
            let state = self.variable(Graph::NOISE, &[2], Init::Fill(0.0));
            state.assign(state + self.count_to(2).equals(self.constant(0.0)));
            state
        });
        // Each call has a number of its own.
        let call = self.ir.borrow().nodes.len() as f32;
        let [step, seed] = [0, 1].map(|at| state.narrow(Axis(0), at..at + 1));
        let key = self.constant(call).mix(seed).mix(step);
        let rows = self.count_to(outer.iter().product()).reshape(&[outer, &[1]].concat());
        rows.mix(key)
    }

    /// As [`Graph::uniform`], with mean 0 and variance 1. Each is a sum of twelve uniform numbers,
    /// which is close to normal up to its bound of six.
    pub fn normal(&self, shape: &[usize]) -> Tensor<'_> {
        let first = self.uniform(shape);
        (1..12).fold(first - 6.0, |sum, draw| sum + first.mix(self.constant(draw as f32)))
    }
}

impl<'g> Tensor<'g> {
    /// Zeroes each element with probability `rate`, and scales the rest so that the mean stays.
    pub fn dropout(self, rate: f32) -> Self {
        if !(0.0..1.0).contains(&rate) {
            return self.graph.fail(format!("dropout: a rate of {rate} is not from 0 up to 1"));
        } else if rate == 0.0 {
            return self;
        }
        let noise = self.graph.uniform(&self.shape());
        let kept = Unary::Between((-1.0).into(), (1.0 - rate).into());
        self * (noise.unary(kept) * (1.0 - rate).recip())
    }

    /// Uniform numbers from these seeds, so many in each row.
    fn noise(self, columns: usize) -> Self {
        self.mix(self.graph.count_to(columns))
    }

    fn mix(self, other: Tensor<'g>) -> Self {
        self.binary(Binary::Noise, other)
    }
}
