//! Sums and maxima.

use serde::{Deserialize, Serialize};

use super::rules::*;
use super::{Elementwise, Map, Op};

/// A way to combine many numbers into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reduction {
    /// Their sum.
    Sum,
    /// The largest.
    Max,
}

impl Reduction {
    pub(super) fn gradient(self, Backward { x, dy, .. }: Backward) -> Option<Tensor> {
        match self {
            Reduction::Sum => Some(dy.expand(&x.shape())),
            Reduction::Max => None,
        }
    }
}

impl Tensor<'_> {
    /// The sum along some axes, which are kept with length one.
    pub fn sum(self, axes: &[Axis]) -> Self {
        self.reduce(Reduction::Sum, axes)
    }

    /// The sum of each channel over all other axes, as `[channels]`.
    pub fn channel_sums(self) -> Self {
        self.graph.push(Op::Reduce(Reduction::Sum), &[self], vec![self.length(Axis::CHANNEL)])
    }

    /// The mean along some axes, which are kept with length one.
    pub fn mean(self, axes: &[Axis]) -> Self {
        let sum = self.sum(axes);
        sum * (sum.elements() as f32 / self.elements() as f32)
    }

    /// The maximum along some axes, which are kept with length one, or NaN if any element is.
    /// Equal elements share its gradient.
    #[doc(alias = "amax")]
    pub fn max(self, axes: &[Axis]) -> Self {
        let (x, largest) = self.with_largest(axes);
        let is_largest = x.equals(largest);
        largest.with_gradient_of(x.when(is_largest).sum(axes) / is_largest.sum(axes))
    }

    /// This tensor as it is stored, and the largest of those very values, or NaN if any is. Values that
    /// are computed again, or are not yet rounded to 16 bits, might all differ from their maximum.
    pub(super) fn with_largest(self, axes: &[Axis]) -> (Self, Self) {
        let x = self.stored();
        let nans = x.when(-x.equals(x) + 1.0).sum(axes);
        (x, (x.detached_max(axes) + nans).detach())
    }

    /// The maximum along some axes, treated as a constant by gradients, as a softmax wants it.
    pub fn detached_max(self, axes: &[Axis]) -> Self {
        self.reduce(Reduction::Max, axes)
    }

    /// The sum along the last axis, in a shape that broadcasts to this one. Where rows are short it
    /// takes no pass over memory of its own, so this is the sum for norms and softmaxes.
    pub fn row_sum(self) -> Self {
        self.along_row(Reduction::Sum)
    }

    /// [`Tensor::row_sum`] over the length of a row.
    pub fn row_mean(self) -> Self {
        self.row_sum() * (self.length(Axis::CHANNEL) as f32).recip()
    }

    /// `e^x` over its sum along the last axis.
    pub fn softmax(self) -> Self {
        let powers = (self - self.along_row(Reduction::Max)).exp();
        powers * (self.graph.constant(1.0) / powers.row_sum())
    }

    /// As [`Tensor::softmax`], but a row that is all minus infinity gives zeros rather than NaN.
    pub fn masked_softmax(self) -> Self {
        let largest = self.along_row(Reduction::Max).clamp(f32::MIN, f32::INFINITY).detach();
        let powers = (self - largest).exp();
        let total = powers.row_sum();
        powers * (self.graph.constant(1.0) / (total + total.equals(self.graph.constant(0.0))))
    }

    /// Where along the last axis, which is kept with length one, the first of the largest values is.
    /// A row of NaNs gives its length.
    pub fn argmax(self) -> Self {
        let count = self.length(Axis::CHANNEL);
        let is_largest = self.equals(self.detached_max(&[Axis::CHANNEL]));
        let from_end = -self.graph.count_to(count) + count as f32;
        -(is_largest * from_end).detached_max(&[Axis::CHANNEL]) + count as f32
    }

    /// Undoes a broadcast from `shape` by adding up.
    pub(crate) fn sum_to(self, shape: &[usize]) -> Self {
        match shape {
            _ if shape == self.shape() => self,
            _ if shape.iter().product::<usize>() == self.elements() => self.reshape(shape),
            _ => self.graph.push(Op::Reduce(Reduction::Sum), &[self], shape.to_vec()),
        }
    }

    fn along_row(self, reduction: Reduction) -> Self {
        let longest = if self.graph.is_simplified() { Map::LONGEST_ROW } else { Map::SHORT_ROW };
        if (2..=longest).contains(&self.length(Axis::CHANNEL)) {
            self.graph.push(Elementwise::Row(reduction), &[self], self.shape())
        } else {
            self.reduce(reduction, &[Axis::CHANNEL])
        }
    }

    fn reduce(self, reduction: Reduction, axes: &[Axis]) -> Self {
        let mut shape = self.shape();
        for axis in axes {
            let Some(index) = axis.index(shape.len()) else {
                let (shape, axis) = (self.shape(), axis.0);
                return self.graph.fail(format!("{reduction:?}: {shape:?} has no axis {axis}"));
            };
            shape[index] = 1;
        }
        self.graph.push(Op::Reduce(reduction), &[self], shape)
    }
}
