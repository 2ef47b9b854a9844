//! A handle on a node, and its gradients. The ops on it are in [`crate::ops`].

use super::Graph;
use super::node::{Node, NodeId};
use crate::device::DType;
use crate::ops::Op;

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

    pub(crate) fn index(self, rank: usize) -> Option<usize> {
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

    /// Its type: that of its variable or table, i32 for [integers](Tensor::integer), and otherwise f32.
    /// A [mixed](Graph::mixed) graph may yet store an f32 tensor in 16 bits.
    pub fn dtype(self) -> DType {
        self.graph.ir.borrow().nodes[self.id].dtype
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

    /// Makes `value` the value of this variable from the next step on. An i32 variable takes
    /// only [integers](Tensor::to_integers).
    pub fn assign(self, value: Tensor<'g>) {
        let are_integers = [self, value].map(Tensor::dtype) == [DType::I32; 2];
        self.graph.assign(self, value.cast(if are_integers { DType::I32 } else { DType::F32 }));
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
        let (own, given) = (self.shape(), dy.shape());
        if given != own || !variable.is_variable() {
            let fault =
                format!("pull_back: it needs a variable, and {own:?} rather than {given:?}");
            return self.graph.fail(fault);
        }
        self.graph.push(Op::Gradient, &[self, variable, dy], variable.shape())
    }

    pub(crate) fn is_variable(self) -> bool {
        matches!(self.node().op, Op::Variable(_))
    }

    /// Whether some of it has come through no matmul or convolution, and so keeps all its digits at
    /// any precision. Such numbers, as years or prices, may have a mean far larger than their spread.
    pub fn is_raw(self) -> bool {
        self.graph.ir.borrow().raw()[self.id]
    }

    /// Whether it came from [`Graph::count_to`].
    pub(crate) fn is_count(self) -> bool {
        let Op::Variable(variable) = self.node().op else { return false };
        self.graph.ir.borrow().variables[variable].name == super::count_name(self.elements())
    }

    pub(crate) fn node(self) -> Node {
        self.graph.ir.borrow().nodes[self.id].clone()
    }

    /// The node's input of this number.
    pub(crate) fn input(self, index: usize) -> Self {
        Tensor { id: self.graph.ir.borrow().nodes[self.id].inputs[index], ..self }
    }
}
