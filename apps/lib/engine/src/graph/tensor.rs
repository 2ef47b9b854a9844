//! Arithmetic and gradients.

use std::ops;

use super::Graph;
use super::node::{Node, NodeId, Op};
use crate::device::{Binary, DType, Reduction, Unary};

/// An axis of a tensor; negative numbers count from the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis(pub isize);

impl Axis {
    /// The samples of a batch.
    pub const BATCH: Axis = Axis(0);
    /// The rows of an image.
    pub const HEIGHT: Axis = Axis(1);
    /// The columns of an image.
    pub const WIDTH: Axis = Axis(2);
    /// The channels of an image, or the features of a vector.
    pub const CHANNEL: Axis = Axis(-1);

    pub(super) fn index(self, rank: usize) -> Option<usize> {
        let index = if self.0 < 0 { rank } else { 0 }.checked_add_signed(self.0)?;
        (index < rank).then_some(index)
    }
}

/// A value in a [`Graph`]. Arithmetic is in f32 and broadcasts as in NumPy.
#[derive(Clone, Copy)]
pub struct Tensor<'g> {
    pub(crate) graph: &'g Graph,
    pub(crate) id: NodeId,
}

impl<'g> Tensor<'g> {
    /// The graph that this tensor belongs to.
    pub fn graph(self) -> &'g Graph {
        self.graph
    }

    /// The length of each axis.
    pub fn shape(self) -> Vec<usize> {
        self.graph.ir.borrow().nodes[self.id].shape.clone()
    }

    /// The length of one axis; as in broadcasting, a missing axis has length one.
    pub fn length(self, axis: Axis) -> usize {
        let shape = self.shape();
        axis.index(shape.len()).map_or(1, |index| shape[index])
    }

    /// The number of elements.
    pub fn elements(self) -> usize {
        self.shape().iter().product()
    }

    /// Makes `value` the value of this variable from the next step on.
    pub fn assign(self, value: Tensor<'g>) {
        self.graph.assign(self, value.expand(&value.shape()));
    }

    /// The gradient of this single number with respect to a variable.
    pub fn gradient(self, variable: Tensor<'g>) -> Self {
        if self.elements() != 1 {
            return self.graph.fail(format!("gradient: {:?} is not one number", self.shape()));
        }
        if !variable.is_variable() {
            return self.graph.fail("gradient: it must be with respect to a variable".into());
        }
        self.graph.push(Op::Gradient, &[self, variable], variable.shape())
    }

    /// What a gradient `dy` of this tensor gives for a variable.
    pub fn pull_back(self, dy: Tensor<'g>, variable: Tensor<'g>) -> Self {
        if dy.shape() != self.shape() || !variable.is_variable() {
            let (own, given) = (self.shape(), dy.shape());
            return self.graph.fail(format!(
                "pull_back: it needs a variable, and {own:?} rather than {given:?}"
            ));
        }
        self.graph.push(Op::Gradient, &[self, variable, dy], variable.shape())
    }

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

    /// `x` limited to the range from `low` to `high`.
    pub fn clamp(self, low: f32, high: f32) -> Self {
        self.unary(Unary::Clamp(low.into(), high.into()))
    }

    /// 1 where the elements are equal, else 0.
    pub fn equals(self, other: Tensor<'g>) -> Self {
        self.binary(Binary::Equal, other)
    }

    /// These elements where `condition` is not 0, and 0 elsewhere. Unlike a product, that holds for
    /// elements that are not finite.
    pub fn when(self, condition: Tensor<'g>) -> Self {
        self.binary(Binary::When, condition)
    }

    /// This tensor repeated to fill `shape`.
    pub fn broadcast(self, shape: &[usize]) -> Self {
        let own = self.shape();
        let mut lengths = own.iter().rev().zip(shape.iter().rev());
        let fits = lengths.all(|(&from, &to)| from == to || (from == 1 && to > 0));
        match own.len() <= shape.len() && fits && !shape.contains(&0) {
            true if own == shape => self,
            true => self.expand(shape),
            false => self.graph.fail(format!("broadcast: {own:?} does not fill {shape:?}")),
        }
    }

    pub(super) fn is_variable(self) -> bool {
        matches!(self.node().op, Op::Variable(_))
    }

    pub(crate) fn node(self) -> Node {
        self.graph.ir.borrow().nodes[self.id].clone()
    }

    pub(crate) fn unary(self, op: Unary) -> Self {
        self.graph.push(Op::Unary(op), &[self], self.shape())
    }

    /// A copy, broadcast to `shape`.
    pub(crate) fn expand(self, shape: &[usize]) -> Self {
        self.graph.push(Op::Unary(Unary::Copy), &[self], shape.to_vec())
    }

    /// Undoes a broadcast from `shape` by adding up.
    pub(crate) fn sum_to(self, shape: &[usize]) -> Self {
        match shape {
            _ if shape == self.shape() => self,
            _ if shape.iter().product::<usize>() == self.elements() => self.reshape(shape),
            _ => self.graph.push(Op::Reduce(Reduction::Sum), &[self], shape.to_vec()),
        }
    }

    /// A copy in another type.
    pub(crate) fn cast(self, dtype: DType) -> Self {
        let (op, shape) = (Op::Unary(Unary::Copy), self.shape());
        self.graph.insert(Node { op, inputs: vec![self.id], shape, dtype })
    }

    pub(super) fn binary(self, op: Binary, other: Tensor<'g>) -> Self {
        let (left, right) = (self.shape(), other.shape());
        let length =
            |shape: &[usize], back: usize| shape.iter().rev().nth(back).copied().unwrap_or(1);
        let shape = (0..left.len().max(right.len())).rev().map(|back| {
            let (a, b) = (length(&left, back), length(&right, back));
            (a == b || a == 1 || b == 1).then_some(a.max(b))
        });
        match shape.collect() {
            Some(shape) => self.graph.push(Op::Binary(op), &[self, other], shape),
            None => self.graph.fail(format!("{op:?}: {left:?} and {right:?} do not broadcast")),
        }
    }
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
