//! What an op with a kernel must say of itself.

use super::Op;
pub use crate::device::{DType, View};
pub use crate::graph::{Axis, Tensor};
pub use crate::kernel::{Kernel, Math, Operation};
use crate::lower::Storage;

/// What the compiler asks of a node.
pub trait OpRules {
    fn signature(&self) -> Signature;

    /// What the node adds to the gradient of one input, if anything.
    fn gradient<'g>(&self, back: Backward<'g>) -> Option<Tensor<'g>>;

    /// Its kernel's operation. The operands, inputs first, may be rearranged to suit that.
    fn lower(&self, operands: &mut [Operand], math: Math) -> Operation;
}

/// What back ends and schedulers ask of a kernel.
pub trait KernelRules {
    /// Checks the operands' number, types, shapes and layouts, so that back ends can rely on them.
    fn check(&self, inputs: &[View], outputs: &[View]) -> Check;

    /// Its name in a trace.
    fn kind(&self, kernel: &Kernel) -> String;

    /// The multiplications and additions of its matmuls, however a back end runs them.
    fn operations(&self, kernel: &Kernel) -> usize;

    /// The least that it can move, which for most kernels is each operand once.
    fn bytes(&self, kernel: &Kernel) -> usize {
        kernel.operands().map(View::distinct_bytes).sum()
    }

    /// How many of its inputs, from the last, an output may be the very same view as.
    fn overwritable(&self, _inputs: usize) -> usize {
        0
    }
}

pub type Operand = (Storage, View);

/// What a kernel takes and gives.
pub struct Signature {
    /// A copy is made of any input that is not as it says here.
    pub inputs: &'static [(Layout, InputType)],
    pub result: ResultType,
    pub second_result: Option<(DType, SecondShape)>,
    /// Where the result may be written, other than to memory of its own.
    pub in_place: &'static [InPlace],
    /// Whether it is off the critical path, so that a schedule may move it.
    pub is_weight_gradient: bool,
}

impl Signature {
    /// For a kernel on the critical path that writes one result to memory of its own.
    pub fn new(inputs: &'static [(Layout, InputType)], result: ResultType) -> Signature {
        Signature { inputs, result, second_result: None, in_place: &[], is_weight_gradient: false }
    }

    pub fn writing(self, in_place: &'static [InPlace]) -> Signature {
        Signature { in_place, ..self }
    }
}

/// How the shape of a second result follows from the first one's.
#[derive(Clone, Copy)]
pub enum SecondShape {
    /// Its axes from this one on.
    From(usize),
    /// The same, with a last axis of this length.
    LastAxis(usize),
}

impl SecondShape {
    pub fn given(self, first: &[usize]) -> Vec<usize> {
        match self {
            SecondShape::From(axis) => first[axis..].into(),
            SecondShape::LastAxis(length) => [&first[..first.len() - 1], &[length]].concat(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Any,
    /// See [`View::as_rows`].
    Rows,
    /// With no gaps.
    Dense,
}

impl Layout {
    pub fn is_of(self, view: &View) -> bool {
        match self {
            Layout::Any => true,
            Layout::Rows => view.as_rows().is_some(),
            Layout::Dense => view.is_dense(),
        }
    }

    /// Whether the parts of a tensor still have it, if the tensor is cut along this axis.
    pub fn survives_cut(self, axis: usize, shape: &[usize]) -> bool {
        self == Layout::Any || axis == 0 || (self == Layout::Rows && axis + 1 == shape.len())
    }
}

#[derive(Clone, Copy)]
pub enum InputType {
    Any,
    F32,
    /// 16 bits in a [mixed](crate::Graph::mixed) graph, and otherwise f32.
    Mixed,
    LikeResult,
    /// i32 if it is that already, and otherwise f32.
    Index,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ResultType {
    F32,
    /// As [`InputType::Mixed`].
    Mixed,
    /// `Mixed` if the first input is an activation, and otherwise f32.
    LikeInput,
    /// The type that the node was given as it was built.
    Declared,
}

#[derive(Clone, Copy, PartialEq)]
pub enum InPlace {
    /// Its part of a concatenation, whose rows have gaps.
    Concat,
    /// The variable that it is assigned to.
    Variable,
    /// Its last input, once nothing else needs that.
    LastInput,
}

/// An input in the result's type, for a [`Signature`].
pub const ROWS: (Layout, InputType) = (Layout::Rows, InputType::LikeResult);
pub const DENSE: (Layout, InputType) = (Layout::Dense, InputType::LikeResult);

/// A step of the backward pass: from `dy`, the gradient of a node `y`, to its input `x`.
#[derive(Clone, Copy)]
pub struct Backward<'g> {
    pub x: Tensor<'g>,
    /// Which of the inputs `x` is.
    pub index: usize,
    pub y: Tensor<'g>,
    pub dy: Tensor<'g>,
}

impl<'g> Backward<'g> {
    /// A new node with the shape of `x`.
    pub fn push(self, op: impl Into<Op>, inputs: &[Tensor]) -> Option<Tensor<'g>> {
        Some(self.x.graph.push(op, inputs, self.x.shape()))
    }

    /// The rule of an op that only a backward pass makes.
    pub fn second_order(self) -> Option<Tensor<'g>> {
        Some(self.x.graph.fail("gradient: a gradient cannot be differentiated again".into()))
    }
}

/// Passes, or names the rule that is broken.
pub type Check<T = ()> = Result<T, &'static str>;

pub const MISCOUNTED: &str = "the operation takes another number of operands";

pub fn require(holds: bool, rule: &'static str) -> Check {
    if holds { Ok(()) } else { Err(rule) }
}

pub fn require_floats<'a>(views: impl IntoIterator<Item = &'a View>) -> Check {
    let floats = views.into_iter().all(|view| view.dtype == DType::F32);
    require(floats, "an operand must be f32")
}

pub fn require_one_float_type<'a>(views: impl IntoIterator<Item = &'a View>) -> Check {
    let types: Vec<_> = views.into_iter().map(|view| view.dtype).collect();
    let alike = types.iter().all(|&dtype| dtype.is_float() && dtype == types[0]);
    require(alike, "an operand must be f32, or of the others' 16-bit type")
}

pub fn shape<const RANK: usize>(view: &View) -> Check<[usize; RANK]> {
    (view.shape[..].try_into()).map_err(|_| "an operand has the wrong number of axes")
}
