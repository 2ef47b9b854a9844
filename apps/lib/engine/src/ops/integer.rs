//! Arithmetic on i32 that never passes through f32, which counts exactly only up to 2²⁴.

use serde::{Deserialize, Serialize};

use super::rules::*;
use super::{Binary, Elementwise};
use crate::graph::Graph;

/// A function of two i32s. It wraps around where it overflows, and a division by zero gives zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Integer {
    /// `a + b`
    Add,
    /// `a - b`
    Subtract,
    /// `a * b`
    Multiply,
    /// `a / b`, rounded towards zero.
    Divide,
    /// `a / b`, rounded down.
    FloorDivide,
    /// What `FloorDivide` leaves, which has the sign of `b`.
    Remainder,
    /// The larger.
    Maximum,
    /// The smaller.
    Minimum,
    /// 1 if `a < b`, else 0.
    Less,
    /// 1 if `a == b`, else 0.
    Equal,
    /// The bits that both have.
    And,
    /// The bits that either has.
    Or,
    /// The bits in which they differ.
    Xor,
}

impl Graph {
    /// An i32, as a tensor with no axes.
    pub fn integer(&self, value: i32) -> Tensor<'_> {
        self.push_as(DType::I32, Elementwise::Integer(value), &[], Vec::new())
    }
}

impl<'g> Tensor<'g> {
    /// These elements as i32, rounded towards zero. NaN gives zero, and what is out of range gives the
    /// nearest end. No gradient passes through integers.
    pub fn to_integers(self) -> Self {
        if self.dtype() == DType::I32 { self } else { self.cast(DType::I32) }
    }

    /// An exact function of two tensors, which are first [made integers](Tensor::to_integers).
    ///
    /// Views, broadcasts, joins, pads, selects and gathers of integers stay exact too. Any other op
    /// reads them as f32.
    pub fn integer(self, op: Integer, other: Tensor<'g>) -> Self {
        let [a, b] = [self, other].map(Tensor::to_integers);
        a.binary_as(DType::I32, Binary::Integer(op), b)
    }

    /// [`Tensor::select`] between integers.
    pub(super) fn select_integers(self, then: Tensor<'g>, otherwise: Tensor<'g>) -> Self {
        let is_zero = self.equals(self.graph.constant(0.0));
        let mask = is_zero.integer(Integer::Subtract, self.graph.integer(1));
        let change = then.integer(Integer::Xor, otherwise).integer(Integer::And, mask);
        otherwise.integer(Integer::Xor, change)
    }
}
