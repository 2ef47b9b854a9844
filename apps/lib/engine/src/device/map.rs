//! Element-wise expressions, as a kernel describes them.

use serde::{Deserialize, Serialize};

/// A constant in a kernel's description.
pub type Scalar = ordered_float::OrderedFloat<f32>;

/// Straight-line f32 code that runs once per element.
///
/// All operands have one shape, of at least one axis. Inputs may have any type and strides, and
/// outputs any float type, though a reduction's is f32. An output may be the very same view as an input: an element is read before it is written.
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
    /// One step's values combined along the last axis, which is then at most [`Map::LONGEST_ROW`] long
    /// and is kept by the map's reductions.
    Row(Reduction, usize),
}

impl Map {
    /// The most elements that a [`Step::Row`] combines.
    pub const LONGEST_ROW: usize = 1024;

    /// Whether an element's results depend on the rest of its row.
    pub fn spans_rows(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Row(..)))
    }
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
    /// A multiple of 2⁻²⁴ below 1, which looks random and depends on the bits of `a` and `b` alone.
    Noise,
    /// `a` if `b` is not 0, else 0, even if `a` is not finite.
    When,
}

/// A way to combine many numbers into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reduction {
    /// Their sum.
    Sum,
    /// The largest.
    Max,
}
