//! What a kernel computes, described so that any back end can build it.

use serde::{Deserialize, Serialize};

use crate::device::{DeviceError, Result, View};
pub use crate::ops::descriptions::*;
use crate::ops::rules::{Check, require};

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

impl Kernel {
    /// Checks that the operands have the number, types, shapes and layouts that the operation needs.
    pub fn validate(&self) -> Result<()> {
        self.check().map_err(|rule| DeviceError::Invalid(format!("{rule}, in {self:?}")))
    }

    /// What sort of kernel this valid one is, in words.
    pub fn kind(&self) -> String {
        self.operation.with_rules(|rules| rules.kind(self))
    }

    /// The bytes that a valid kernel moves, if each input is read once and each output written once.
    pub fn bytes(&self) -> usize {
        self.operation.with_rules(|rules| rules.bytes(self))
    }

    /// The multiplications and additions of a valid kernel's matmuls; other kernels count none.
    #[doc(alias = "flops")]
    pub fn operations(&self) -> usize {
        self.operation.with_rules(|rules| rules.operations(self))
    }

    /// What it may trade for speed, if it is a kind that has the choice.
    pub(crate) fn math(&self) -> Option<Math> {
        match &self.operation {
            Operation::Product(matmul) => Some(matmul.math),
            Operation::BatchProduct(math) => Some(*math),
            Operation::Convolution(convolution) => Some(convolution.math),
            Operation::GroupedConvolution(convolution) => Some(convolution.math),
            Operation::Attention(attention) => Some(attention.math),
            Operation::FlashAttention(attention) => Some(attention.math),
            Operation::Pair(fused) => fused.first.math(),
            Operation::Map(_) | Operation::Recurrence(_) | Operation::SparseMatmul => None,
            Operation::MaxPool(_) | Operation::MaxPoolGradient(_) => None,
            Operation::Gather | Operation::GatherGradient | Operation::Scatter => None,
        }
    }

    /// The inputs, then the outputs.
    pub(crate) fn operands(&self) -> impl Iterator<Item = &View> {
        self.inputs.iter().chain(&self.outputs)
    }

    pub(crate) fn check(&self) -> Check {
        self.operands().try_for_each(check_view)?;
        self.operation.with_rules(|rules| rules.check(&self.inputs, &self.outputs))
    }
}

fn check_view(view: &View) -> Check {
    let paired = view.shape.len() == view.strides.len();
    require(paired, "a view needs one stride for each axis")?;
    require(!view.shape.contains(&0), "an axis is empty")?;
    let (mut elements, mut last) = (1_usize, view.offset);
    for (&length, &stride) in view.shape.iter().zip(&view.strides) {
        elements = elements.saturating_mul(length);
        last = last.saturating_add((length - 1).saturating_mul(stride));
    }
    let largest = view.strides.iter().fold(elements.max(last), |a, &b| a.max(b));
    require(largest <= View::MOST_ELEMENTS, "a view is too large to address")
}

/// What matmuls and convolutions may trade for speed. The default trades nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Math {
    /// Operands may be rounded to TF32's ten-bit mantissa.
    pub tf32: bool,
    /// Algorithms may be chosen by timing and sum in any order, so two runs can round differently.
    pub tuned: bool,
}
