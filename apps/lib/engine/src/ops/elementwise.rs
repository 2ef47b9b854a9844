//! Element-wise ops, which broadcast their inputs to the node's shape. They are fused into maps.

use std::f32::consts::FRAC_2_SQRT_PI;
use std::ops;

use serde::{Deserialize, Serialize};

use super::rules::*;
use super::{Integer, Op, Reduction, Step};

/// A constant in a kernel's description.
pub type Scalar = ordered_float::OrderedFloat<f32>;

/// A function of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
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
    /// `|x|`
    Abs,
    /// `sin x`
    Sin,
    /// `cos x`
    Cos,
    /// The largest whole number that is not above `x`.
    Floor,
    /// The bits of `x` as an i32, rounded towards zero and limited to the range. NaN gives zero.
    ToInteger,
    /// The nearest f32 to the i32 that has the bits of `x`.
    FromInteger,
}

/// A function of two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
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
    /// 1 if `a < b`, else 0.
    Less,
    /// The larger of the two, or NaN if either is.
    Maximum,
    /// The smaller of the two, or NaN if either is.
    Minimum,
    /// `a` to the power of `b`, as C's `pow`.
    Power,
    /// A function of the i32s that have the bits of `a` and `b`, which gives the bits of another.
    Integer(Integer),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Elementwise {
    Constant(Scalar),
    Integer(i32),
    Unary(Unary),
    Binary(Binary),
    /// Each element becomes the combination of its row. Like the others, it need not be stored.
    Row(Reduction),
    /// The first input's value. Its gradient goes to the second input instead, if there is one.
    Detach,
    /// The first input in a step that takes gradients, and otherwise the second, which is equal.
    IfTrained,
}

impl From<Elementwise> for Op {
    fn from(op: Elementwise) -> Op {
        Op::Elementwise(op)
    }
}

impl Elementwise {
    /// This op in a map, given the steps that are its inputs.
    pub fn lower(self, inputs: &[usize]) -> Step {
        match self {
            Elementwise::Constant(value) => Step::Constant(value),
            Elementwise::Integer(value) => Step::Integer(value),
            Elementwise::Unary(op) => Step::Unary(op, inputs[0]),
            Elementwise::Binary(op) => Step::Binary(op, inputs[0], inputs[1]),
            Elementwise::Row(reduction) => Step::Row(reduction, inputs[0]),
            Elementwise::Detach | Elementwise::IfTrained => unreachable!("{self:?} is rewritten"),
        }
    }

    pub fn gradient(self, back @ Backward { x, index, y, dy }: Backward) -> Option<Tensor> {
        let shape = x.shape();
        Some(match self {
            Elementwise::Unary(op) => unary_gradient(op, back)?.sum_to(&shape),
            Elementwise::Binary(op) => match (op, index) {
                (Binary::Add, _) | (Binary::Subtract, 0) => dy.sum_to(&shape),
                (Binary::Subtract, _) => -dy.sum_to(&shape),
                (Binary::Multiply, _) => (dy * y.input(1 - index)).sum_to(&shape),
                (Binary::Divide, 0) => (dy / y.input(1)).sum_to(&shape),
                (Binary::Divide, _) => -(dy * y).sum_to(&shape) / x,
                (Binary::When, 0) => dy.when(y.input(1)).sum_to(&shape),
                (Binary::Maximum | Binary::Minimum, _) => {
                    let other = y.input(1 - index);
                    let loses = if op == Binary::Maximum { x.less(other) } else { other.less(x) };
                    let share = x.equals(other) * -0.5 - loses + 1.0;
                    (dy * share).when(share).sum_to(&shape)
                }
                (Binary::Power, 0) => {
                    let exponent = y.input(1);
                    (dy * exponent * x.pow(exponent - 1.0)).when(exponent).sum_to(&shape)
                }
                (Binary::Power, _) => {
                    let (base, zero) = (y.input(0), x.graph.constant(0.0));
                    let has_slope = -base.equals(zero) + 1.0 + x.less(zero);
                    (dy * y * base.log()).when(has_slope).sum_to(&shape)
                }
                (Binary::Equal | Binary::Less | Binary::Noise | Binary::When, _) => return None,
                (Binary::Integer(_), _) => return None,
            },
            Elementwise::Row(Reduction::Sum) => dy.row_sum(),
            Elementwise::Row(Reduction::Max) => return None,
            Elementwise::Constant(_) | Elementwise::Integer(_) => return None,
            Elementwise::Detach if index == 0 => return None,
            Elementwise::Detach => dy,
            Elementwise::IfTrained => unreachable!("the choice is made before gradients are taken"),
        })
    }
}

/// Rules use the result `y` rather than the input `x` where they can, as the next layer keeps `y`.
fn unary_gradient(op: Unary, Backward { x, y, dy, .. }: Backward) -> Option<Tensor> {
    Some(match op {
        Unary::Copy => dy,
        Unary::Negate => -dy,
        Unary::Exp => dy * y,
        Unary::Log => dy / x,
        Unary::Sqrt => dy / y * 0.5,
        Unary::Rsqrt => dy * y * y * y * -0.5,
        Unary::Sigmoid => dy * y * (-y + 1.0),
        Unary::Tanh => dy * (-(y * y) + 1.0),
        Unary::Erf => dy * (-(x * x)).exp() * FRAC_2_SQRT_PI,
        Unary::Softplus => dy * x.sigmoid(),
        // The gradient of a scale reads what `x` is computed from anyway.
        Unary::Clamp(low, high) if is_scaled(x) => dy * x.unary(Unary::Between(low, high)),
        Unary::Clamp(low, high) => dy * y.unary(Unary::Between(low, high)),
        Unary::Abs => {
            let zero = x.graph.constant(0.0);
            dy * (zero.less(x) - x.less(zero))
        }
        Unary::Sin => dy * x.cos(),
        Unary::Cos => -(dy * x.sin()),
        Unary::Between(..) | Unary::Floor | Unary::ToInteger | Unary::FromInteger => return None,
    })
}

/// Whether this is `a * b + c`.
fn is_scaled(x: Tensor) -> bool {
    let is = |x: Tensor, op| x.node().op == Elementwise::Binary(op).into();
    is(x, Binary::Add) && is(x.input(0), Binary::Multiply)
}

impl<'g> Tensor<'g> {
    /// `e^x`
    pub fn exp(self) -> Self {
        self.unary(Unary::Exp)
    }

    /// `ln x`
    pub fn log(self) -> Self {
        self.unary(Unary::Log)
    }

    /// The square root.
    pub fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    /// `1 / sqrt(x)`
    pub fn rsqrt(self) -> Self {
        self.unary(Unary::Rsqrt)
    }

    /// The error function.
    pub fn erf(self) -> Self {
        self.unary(Unary::Erf)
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

    /// `|x|`
    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    /// The sine.
    pub fn sin(self) -> Self {
        self.unary(Unary::Sin)
    }

    /// The cosine.
    pub fn cos(self) -> Self {
        self.unary(Unary::Cos)
    }

    /// Each element rounded down to a whole number.
    pub fn floor(self) -> Self {
        self.unary(Unary::Floor)
    }

    /// The larger of each two elements, or NaN if either is. Equal ones share the gradient.
    pub fn maximum(self, other: Tensor<'g>) -> Self {
        self.binary(Binary::Maximum, other)
    }

    /// As [`Tensor::maximum`], for the smaller.
    pub fn minimum(self, other: Tensor<'g>) -> Self {
        self.binary(Binary::Minimum, other)
    }

    /// Each element to a power. Common [constant](crate::Graph::constant) powers take cheaper ops.
    pub fn pow(self, exponent: Tensor<'g>) -> Self {
        let Op::Elementwise(Elementwise::Constant(power)) = exponent.node().op else {
            return self.binary(Binary::Power, exponent);
        };
        match power.0 {
            1.0 => self.float(),
            2.0 => self * self,
            3.0 => self * self * self,
            0.5 => self.sqrt(),
            -0.5 => self.rsqrt(),
            -1.0 => self.graph.constant(1.0) / self,
            _ => self.binary(Binary::Power, exponent),
        }
    }

    /// The same values, which gradients treat as constants.
    #[doc(alias = "stop_gradient")]
    pub fn detach(self) -> Self {
        if !self.dtype().is_float() {
            return self;
        }
        self.graph.push(Elementwise::Detach, &[self], self.shape())
    }

    /// The same values, with the gradient of a tensor of the same shape whose own are not needed.
    pub(super) fn with_gradient_of(self, other: Tensor<'g>) -> Self {
        self.graph.push(Elementwise::Detach, &[self, other], self.shape())
    }

    /// `x` limited to the range from `low` to `high`.
    pub fn clamp(self, low: f32, high: f32) -> Self {
        self.unary(Unary::Clamp(low.into(), high.into()))
    }

    /// 1 where the elements are equal, else 0.
    pub fn equals(self, other: Tensor<'g>) -> Self {
        self.binary(Binary::Equal, other)
    }

    /// 1 where these elements are below the others, else 0.
    pub fn less(self, other: Tensor<'g>) -> Self {
        self.binary(Binary::Less, other)
    }

    /// The elements of `then` where this condition is not 0, and those of `otherwise` elsewhere.
    /// The element that is passed over has no effect, even if it is not finite.
    #[doc(alias = "where", alias = "masked_fill")]
    pub fn select(self, then: Tensor<'g>, otherwise: Tensor<'g>) -> Self {
        if [then, otherwise].map(Tensor::dtype) == [DType::I32; 2] {
            return self.select_integers(then, otherwise);
        }
        then.when(self) + otherwise.when(self.equals(self.graph.constant(0.0)))
    }

    /// These elements where `condition` is not 0, and 0 elsewhere. Unlike a product, that holds for
    /// elements that are not finite.
    pub fn when(self, condition: Tensor<'g>) -> Self {
        self.binary(Binary::When, condition)
    }

    /// This tensor repeated to fill `shape`.
    pub fn broadcast(self, shape: &[usize]) -> Self {
        let own = self.shape();
        match self.broadcasts_to(shape) {
            true if own == shape => self,
            true if self.dtype() == DType::I32 => self.copy_as(DType::I32, shape),
            true => self.expand(shape),
            false => self.graph.fail(format!("broadcast: {own:?} does not fill {shape:?}")),
        }
    }

    pub(super) fn broadcasts_to(self, shape: &[usize]) -> bool {
        !shape.contains(&0) && broadcast_shape(&self.shape(), shape).is_some_and(|all| all == shape)
    }

    pub(crate) fn unary(self, op: Unary) -> Self {
        self.graph.push(Elementwise::Unary(op), &[self], self.shape())
    }

    /// An f32 copy, broadcast to `shape`.
    pub(crate) fn expand(self, shape: &[usize]) -> Self {
        self.copy_as(DType::F32, shape)
    }

    /// Only element-wise kernels read whole numbers.
    pub(super) fn float(self) -> Self {
        if self.dtype().is_float() { self } else { self.expand(&self.shape()) }
    }

    /// A copy in another type.
    pub(crate) fn cast(self, dtype: DType) -> Self {
        self.copy_as(dtype, &self.shape())
    }

    fn copy_as(self, dtype: DType, shape: &[usize]) -> Self {
        self.graph.push_as(dtype, Elementwise::Unary(Unary::Copy), &[self], shape.to_vec())
    }

    pub(crate) fn binary(self, op: Binary, other: Tensor<'g>) -> Self {
        self.binary_as(DType::F32, op, other)
    }

    pub(super) fn binary_as(self, dtype: DType, op: Binary, other: Tensor<'g>) -> Self {
        let (left, right) = (self.shape(), other.shape());
        match broadcast_shape(&left, &right) {
            Some(shape) => {
                self.graph.push_as(dtype, Elementwise::Binary(op), &[self, other], shape)
            }
            None => self.graph.fail(format!("{op:?}: {left:?} and {right:?} do not broadcast")),
        }
    }
}

/// The shape that two broadcast to, if any.
pub(super) fn broadcast_shape(left: &[usize], right: &[usize]) -> Option<Vec<usize>> {
    let length = |shape: &[usize], back: usize| shape.iter().rev().nth(back).copied().unwrap_or(1);
    let shape = (0..left.len().max(right.len())).rev().map(|back| {
        let (a, b) = (length(left, back), length(right, back));
        (a == b || a == 1 || b == 1).then_some(a.max(b))
    });
    shape.collect()
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'g> ops::$trait for Tensor<'g> {
            type Output = Tensor<'g>;
            fn $method(self, other: Tensor<'g>) -> Tensor<'g> {
                self.binary(Binary::$op, other)
            }
        }

        impl<'g> ops::$trait<f32> for Tensor<'g> {
            type Output = Tensor<'g>;
            fn $method(self, other: f32) -> Tensor<'g> {
                self.binary(Binary::$op, self.graph.constant(other))
            }
        }
    )*};
}

arithmetic!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);

impl<'g> ops::Neg for Tensor<'g> {
    type Output = Tensor<'g>;
    fn neg(self) -> Tensor<'g> {
        self.unary(Unary::Negate)
    }
}
