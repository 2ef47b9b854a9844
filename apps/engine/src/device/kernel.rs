//! What a kernel computes, described so that any back end can build it.

use serde::{Deserialize, Serialize};

use super::{Attention, Pair, View};

/// A constant in a kernel's description.
pub type Scalar = ordered_float::OrderedFloat<f32>;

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

/// The primitives that a back end implements. Images are `[batch, height, width, channels]`, and
/// elements are f32 unless said otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operation {
    /// An element-wise expression, with reductions.
    Map(Map),
    /// A matrix product.
    Product(Product),
    /// A convolution or one of its gradients.
    Convolution(Convolution),
    /// Reads `[x]` and writes `[y, winners]`: each window's maximum and, as the u8
    /// `row * size + column`, the first place in the window that holds it. Padding never wins.
    /// Each operand has [rows](View::as_rows).
    MaxPool(Window),
    /// Reads `[dy, winners]` and writes `[dx]`. Each operand has [rows](View::as_rows).
    MaxPoolGradient(Window),
    /// Two kernels in one.
    Pair(Box<Pair>),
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
}

/// Straight-line f32 code that runs once per element.
///
/// All operands have one shape, of at least one axis. Inputs may have any type and strides. An
/// output may be the very same view as an input: an element is read before it is written.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Map {
    /// Each step's operands are the numbers of earlier steps.
    pub steps: Vec<Step>,
    /// One for each output.
    pub results: Vec<MapResult>,
}

/// One value of a [`Map`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Step {
    /// The element of this input.
    Load(usize),
    /// A number.
    Constant(Scalar),
    /// A function of one step.
    Unary(Unary, usize),
    /// A function of two steps.
    Binary(Binary, usize, usize),
}

/// What a [`Map`] writes to one output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MapResult {
    /// The step whose value is written.
    pub step: usize,
    /// Combines the values along the axes where the output's stride is zero. All reductions of a
    /// map have the same such axes, and give the same bits on every run.
    pub reduction: Option<Reduction>,
}

/// A function of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unary {
    /// `x`
    Copy,
    /// `-x`
    Negate,
    /// `e^x`
    Exp,
    /// `ln x`
    Log,
    /// `sqrt(x)`
    Sqrt,
    /// `1 / sqrt(x)`
    Rsqrt,
    /// `1 / (1 + e^-x)`
    Sigmoid,
    /// `tanh(x)`
    Tanh,
    /// `ln(1 + e^x)`
    Softplus,
    /// `x` limited to the range between two bounds, which may be infinite. NaN stays NaN.
    Clamp(Scalar, Scalar),
    /// 1 if `x` lies strictly between two bounds, else 0.
    Between(Scalar, Scalar),
    /// The error function.
    Erf,
}

/// A function of two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Binary {
    /// `a + b`
    Add,
    /// `a - b`
    Subtract,
    /// `a * b`
    Multiply,
    /// `a / b`
    Divide,
    /// 1 if `a == b`, else 0.
    Equal,
}

/// A way to combine many numbers into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reduction {
    /// Their sum.
    Sum,
    /// The largest.
    Max,
}

/// `c = relu(a · b + bias + addend)`, where all but the product is optional.
///
/// The inputs are `a` as `[m, k]` and `b` as `[k, n]`, then a dense `[n]` bias, then an `[m, n]`
/// addend. The output and the addend have [rows](View::as_rows) and may be the very same view;
/// `a` and `b` have rows or are the transpose of a view that has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Product {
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
        (a.shape[0] <= most_rows).then_some(factors)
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
