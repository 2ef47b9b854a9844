//! What a kernel computes, described so that any back end can build it.

use serde::{Deserialize, Serialize};

use super::{Attention, DType, FusedEpilogue, Map, View};

/// An operation and the layout of its operands. Inputs and outputs do not overlap, except where
/// the operation says so.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kernel {
    /// What is computed.
    pub operation: Operation,
    /// What is read.
    pub inputs: Vec<View>,
    /// What is written; every element is, except by [`Operation::Scatter`].
    pub outputs: Vec<View>,
}

/// The primitives that a back end implements. Images are `[batch, height, width, channels]`.
///
/// Arithmetic is in f32. The operands of a product, a dense convolution, a pool or an attention may
/// all be of one 16-bit type, and a product's result may still be f32. Others are f32 unless said otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operation {
    /// An element-wise expression, with reductions.
    Map(Map),
    /// A matrix product.
    #[doc(alias = "matmul", alias = "gemm")]
    Product(Matmul),
    /// A convolution or one of its gradients.
    Convolution(Convolution),
    /// Reads `[x]` and writes `[y, winners]`: each window's maximum and, as the u8
    /// `row * size + column`, the first place in the window that holds it. Padding never wins.
    /// Each operand has [rows](View::as_rows).
    MaxPool(Window),
    /// Reads `[dy, winners]` and writes `[dx]`. Each operand has [rows](View::as_rows).
    MaxPoolGradient(Window),
    /// Two kernels in one.
    #[doc(alias = "epilogue")]
    Pair(Box<FusedEpilogue>),
    /// Every time step of an LSTM layer.
    Recurrence(Recurrence),
    /// Reads a `[n, width]` table and `[m]` row numbers, and writes those rows as `[m, width]`.
    /// The numbers are dense and the others have rows. A number past either end means that end.
    Gather,
    /// Reads `[batch, m, width]` rows and `[m]` distinct positions, and writes each row at its
    /// position in `[batch, n, width]`, leaving the rest. The operands are as for `Gather`.
    Scatter,
    /// Multi-head attention.
    Attention(Attention),
    /// Reads `[m, width]` rows and their `[m]` numbers, and writes the `[n, width]` table that has at
    /// each number the sum of its rows. The operands are as for `Gather`.
    GatherGradient,
    /// Reads `[batch, m, k]` and `[batch, k, n]`, and writes a dense `[batch, m, n]`. Each matrix of
    /// a factor has rows, or its transpose has.
    BatchProduct(Math),
}

/// `c = relu(a · b + bias + addend)`, where all but the product is optional.
///
/// The inputs are `a` as `[m, k]` and `b` as `[k, n]`, then a dense `[n]` bias, then an `[m, n]`
/// addend. The output and the addend have [rows](View::as_rows) and may be the very same view;
/// `a` and `b` have rows or are the transpose of a view that has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Matmul {
    /// Whether there is a bias.
    pub bias: bool,
    /// Whether there is an addend.
    pub addend: bool,
    /// Whether negative results become zero.
    pub relu: bool,
    /// What a back end may trade for speed.
    pub math: Math,
}

impl Kernel {
    /// The input and the weights, each with rows, if this is a linear layer on at most `most_rows`.
    pub(crate) fn thin_factors(&self, most_rows: usize) -> Option<[View; 2]> {
        let (Operation::Product(_), [a, b, ..]) = (&self.operation, &self.inputs[..]) else {
            return None;
        };
        let factors = [a.as_rows()?, b.permute(&[1, 0]).as_rows()?];
        (a.shape[0] <= most_rows && a.dtype == DType::F32).then_some(factors)
    }
}

/// [`Tensor::lstm`](crate::Tensor::lstm) with no projection or mask, and with TF32 products.
///
/// It reads `[gates, recurrent weights, hidden, cell]` and writes `[outputs, last cell]`. All are
/// dense, and the weights start at a multiple of 16 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Recurrence {
    /// The number of steps.
    pub time: usize,
    /// The number of sequences.
    pub batch: usize,
    /// The width of the state.
    pub cells: usize,
}

/// A cross-correlation of `x` with weights `w`, giving `y`. All operands are dense.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Convolution {
    /// Which of the three tensors is computed.
    pub pass: ConvPass,
    /// How the filter moves.
    pub window: Window,
    /// Each channel has a filter of its own, so `w` is `[channels, size, size, 1]` rather than
    /// `[outputs, size, size, inputs]`.
    pub depthwise: bool,
    /// What a back end may trade for speed.
    pub math: Math,
}

/// The three things computed for a convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ConvPass {
    /// Reads `[x, w]` and writes `[y]`.
    Forward,
    /// Reads `[dy, w]` and writes `[dx]`.
    InputGradient,
    /// Reads `[x, dy]` and writes `[dw]`.
    WeightGradient,
}

impl ConvPass {
    /// Puts a kernel's two inputs and its output in the order `[x, w, y]`.
    pub fn roles<T>(self, [first, second, output]: [T; 3]) -> [T; 3] {
        match self {
            ConvPass::Forward => [first, second, output],
            ConvPass::InputGradient => [output, second, first],
            ConvPass::WeightGradient => [first, output, second],
        }
    }
}

/// A square window that slides over an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Window {
    /// Its side, in pixels.
    pub size: usize,
    /// Pixels between two positions.
    pub stride: usize,
    /// Pixels added on each side of the image; fewer than `size`.
    pub padding: usize,
}

impl Window {
    /// A window that moves one pixel at a time, padded so that an odd one keeps the image's size.
    pub fn square(size: usize) -> Window {
        Window { size, stride: 1, padding: size / 2 }
    }

    /// The same window with another stride.
    pub fn stride(self, stride: usize) -> Window {
        Window { stride, ..self }
    }

    /// The same window with no padding.
    pub fn unpadded(self) -> Window {
        Window { padding: 0, ..self }
    }

    /// How many positions the window takes along `length` pixels, if it fits at all.
    pub fn positions(self, length: usize) -> Option<usize> {
        let travel = (length + 2 * self.padding).checked_sub(self.size)?;
        Some(travel.checked_div(self.stride)? + 1)
    }
}

/// What products and convolutions may trade for speed. The default trades nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Math {
    /// Operands may be rounded to TF32's ten-bit mantissa.
    pub tf32: bool,
    /// Algorithms may be chosen by timing and sum in any order, so two runs can round differently.
    pub tuned: bool,
}
