//! Sums and maxima.

use super::node::Op;
use super::{Axis, Tensor};
use crate::device::{Map, Reduction};

impl Tensor<'_> {
    /// The sum along some axes, which are kept with length one.
    pub fn sum(self, axes: &[Axis]) -> Self {
        self.reduce(Reduction::Sum, axes)
    }

    /// The mean along some axes, which are kept with length one.
    pub fn mean(self, axes: &[Axis]) -> Self {
        let sum = self.sum(axes);
        sum * (sum.elements() as f32 / self.elements() as f32)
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

    fn along_row(self, reduction: Reduction) -> Self {
        match self.length(Axis::CHANNEL) {
            2..=Map::LONGEST_ROW => self.graph.push(Op::Row(reduction), &[self], self.shape()),
            _ => self.reduce(reduction, &[Axis::CHANNEL]),
        }
    }

    fn reduce(self, reduction: Reduction, axes: &[Axis]) -> Self {
        let mut shape = self.shape();
        for axis in axes {
            let Some(index) = axis.index(shape.len()) else {
                return self.graph.fail(format!(
                    "{reduction:?}: {:?} has no axis {}",
                    self.shape(),
                    axis.0
                ));
            };
            shape[index] = 1;
        }
        self.graph.push(Op::Reduce(reduction), &[self], shape)
    }
}
