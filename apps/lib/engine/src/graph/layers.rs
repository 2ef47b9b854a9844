//! The ops that networks are made of. Images are `[batch, height, width, channels]`.

use std::f32::consts::FRAC_1_SQRT_2;

use super::node::{Linear, Op};
use super::{Axis, Tensor};
use crate::device::{ConvPass, Unary, Window};

/// A winner's place in its window is stored in one byte.
const LARGEST_POOL: usize = 16;

impl<'g> Tensor<'g> {
    /// `max(x, 0)`
    pub fn relu(self) -> Self {
        self.clamp(0.0, f32::INFINITY)
    }

    /// `min(max(x, 0), 6)`
    pub fn relu6(self) -> Self {
        self.clamp(0.0, 6.0)
    }

    /// `1 / (1 + e^-x)`
    pub fn sigmoid(self) -> Self {
        self.unary(Unary::Sigmoid)
    }

    /// The hyperbolic tangent.
    pub fn tanh(self) -> Self {
        self.unary(Unary::Tanh)
    }

    /// `ln(1 + e^x)`, which does not overflow.
    pub fn softplus(self) -> Self {
        self.unary(Unary::Softplus)
    }

    /// `x * sigmoid(x)`
    pub fn silu(self) -> Self {
        self * self.sigmoid()
    }

    /// `x` times the chance that a standard normal number is below it.
    pub fn gelu(self) -> Self {
        self * (((self * FRAC_1_SQRT_2).erf() + 1.0) * 0.5)
    }

    /// `relu6(x + 3) / 6`
    pub fn hard_sigmoid(self) -> Self {
        (self + 3.0).relu6() * (1.0 / 6.0)
    }

    /// `x * hard_sigmoid(x)`
    pub fn hard_swish(self) -> Self {
        self * self.hard_sigmoid()
    }

    /// `x · weightᵀ` along the last axis, for a weight of `[outputs, inputs]`.
    pub fn linear(self, weight: Tensor<'g>) -> Self {
        let mut shape = self.shape();
        let (outputs, inputs) = (weight.length(Axis(0)), self.length(Axis::CHANNEL));
        let fits = weight.shape().len() >= 2
            && weight.length(Axis::CHANNEL) == inputs
            && weight.elements() == outputs * inputs;
        match shape.last_mut() {
            Some(last) if fits => *last = outputs,
            _ => return self.mismatch("linear", weight),
        }
        self.graph.push(Linear::plain(ConvPass::Forward), &[self.float(), weight.float()], shape)
    }

    /// The product of `[batch, m, k]` and `[batch, k, n]`, matrix by matrix.
    pub fn matmul(self, other: Tensor<'g>) -> Self {
        self.batch_product(other, [false, false])
    }

    /// The product of `[batch, m, k]` and the transposes of `[batch, n, k]`.
    pub fn matmul_transposed(self, other: Tensor<'g>) -> Self {
        self.batch_product(other, [false, true])
    }

    pub(crate) fn batch_product(self, other: Tensor<'g>, transposed: [bool; 2]) -> Self {
        let [a, b] = [(self, transposed[0]), (other, transposed[1])].map(|(factor, flip)| {
            match factor.shape()[..] {
                [batch, rows, columns] if flip => vec![batch, columns, rows],
                ref shape => shape.into(),
            }
        });
        match (&a[..], &b[..]) {
            (&[batch, m, k], &[others, terms, n]) if (batch, k) == (others, terms) => {
                self.graph.push(
                    Op::BatchProduct(transposed),
                    &[self.float(), other.float()],
                    vec![batch, m, n],
                )
            }
            _ => self.graph.fail(format!("matmul: {a:?} and {b:?} cannot be multiplied")),
        }
    }

    /// A convolution with a weight of `[outputs, size, size, inputs]`.
    pub fn conv(self, weight: Tensor<'g>, window: Window) -> Self {
        if window == Window::square(1) {
            return self.linear(weight);
        }
        self.convolution(weight, window, false)
    }

    /// A convolution of each channel by itself, with a weight of `[channels, size, size, 1]`.
    pub fn depthwise_conv(self, weight: Tensor<'g>, window: Window) -> Self {
        self.convolution(weight, window, true)
    }

    /// The largest value in each window.
    pub fn max_pool(self, window: Window) -> Self {
        match self.slide(window, self.length(Axis::CHANNEL)) {
            Some(shape) if window.size <= LARGEST_POOL => {
                self.graph.push(Op::MaxPool(window), &[self.float()], shape)
            }
            _ => self.graph.fail(format!("max_pool: {window:?} does not fit {:?}", self.shape())),
        }
    }

    /// Each image as one vector, channel after channel, which is PyTorch's order.
    pub fn flatten(self) -> Self {
        let batch = self.length(Axis::BATCH);
        self.permute(&[0, 3, 1, 2]).reshape(&[batch, self.elements() / batch])
    }

    fn convolution(self, weight: Tensor<'g>, window: Window, depthwise: bool) -> Self {
        let (channels, size) = (self.length(Axis::CHANNEL), window.size);
        let (outputs, inputs) =
            if depthwise { (channels, 1) } else { (weight.length(Axis(0)), channels) };
        if weight.shape() != [outputs, size, size, inputs] {
            return self.mismatch("conv", weight);
        }
        let Some(shape) = self.slide(window, outputs) else {
            return self.graph.fail(format!("conv: {window:?} does not fit {:?}", self.shape()));
        };
        let op = Op::Convolution { pass: ConvPass::Forward, window, depthwise };
        self.graph.push(op, &[self.float(), weight.float()], shape)
    }

    /// The shape that a window leaves, with `channels` values at each of its positions.
    fn slide(self, window: Window, channels: usize) -> Option<Vec<usize>> {
        let [batch, height, width, _] = self.shape()[..] else {
            return None;
        };
        let shape = vec![batch, window.positions(height)?, window.positions(width)?, channels];
        (window.padding < window.size).then_some(shape)
    }

    /// Only element-wise kernels read whole numbers.
    pub(super) fn float(self) -> Self {
        if self.node().dtype.is_float() { self } else { self.expand(&self.shape()) }
    }

    fn mismatch(self, op: &str, weight: Tensor) -> Self {
        let (input, weight) = (self.shape(), weight.shape());
        self.graph.fail(format!("{op}: a weight of {weight:?} does not fit an input of {input:?}"))
    }
}
