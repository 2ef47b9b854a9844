//! Each op's rules, in one file for each family: how a graph builds it, the layouts and types that it
//! needs, its gradient, and its kernel's description, validation and cost.
//!
//! A new op with a kernel is a variant of [`KernelOp`] and of [`Operation`]. The compiler then asks
//! for its [`OpRules`], its [`KernelRules`] and each back end's code; no pass needs to know of it.

mod attention;
mod attention_settings;
mod conv;
mod elementwise;
mod embedding;
mod epilogue;
mod flash_attention;
mod grouped_conv;
mod integer;
mod lstm;
mod map;
mod matmul;
mod pool;
mod reduce;
mod resample;
pub mod rules;
mod sliding;
mod sparse;
mod view;
mod window;

/// What describes a kernel, which [`crate::kernel`] exports.
pub mod descriptions {
    pub use super::Operation;
    pub use super::attention::Attention;
    pub use super::conv::{ConvPass, Convolution};
    pub use super::elementwise::{Binary, Scalar, Unary};
    pub use super::epilogue::FusedEpilogue;
    pub use super::flash_attention::{AttentionPass, FlashAttention};
    pub use super::grouped_conv::GroupedConvolution;
    pub use super::integer::Integer;
    pub use super::lstm::Recurrence;
    pub use super::map::{Map, MapResult, Step};
    pub use super::matmul::Matmul;
    pub use super::reduce::Reduction;
    pub use super::sliding::Sliding;
    pub use super::window::Window;
}

use serde::{Deserialize, Serialize};

use crate::graph::Tensor;
use crate::kernel::Math;
pub use attention_settings::AttentionSettings;
use descriptions::*;
pub use elementwise::Elementwise;
pub use embedding::Embedding;
pub use epilogue::unnested;
pub use flash_attention::Dropout;
pub use lstm::{LstmState, LstmWeights};
pub use matmul::Linear;
use matmul::{BatchMatmul, BatchMatmulKernel};
use pool::MaxPool;
pub use resample::Resampling;
use rules::{Backward, InPlace, KernelRules, Layout, OpRules, Signature};
use sparse::{SparseMatmul, SparseMatmulKernel};
pub use view::ViewOp;

/// What a node of a graph computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// An index into the graph's variables.
    Variable(usize),
    Elementwise(Elementwise),
    /// The reverse of broadcasting: combines the input's elements down to the node's shape.
    Reduce(Reduction),
    View(ViewOp),
    Concat {
        axis: usize,
    },
    Kernel(KernelOp),
    /// The [second result](Signature::second_result) of its input.
    SecondResult,
    /// The gradient of the first input with respect to the second, until it is expanded. A third is
    /// the first one's own gradient, which is otherwise one.
    Gradient,
}

/// An op with a kernel of its own. Any [`Math`] in it is the default until it is lowered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KernelOp {
    Linear(Linear),
    BatchMatmul(BatchMatmul),
    Conv(Convolution),
    MaxPool(MaxPool),
    Lstm(Recurrence),
    Embedding(Embedding),
    /// Its value is this variable with the rows put in.
    Scatter(usize),
    Attention(Attention),
    GroupedConv(GroupedConvolution),
    Sparse(SparseMatmul),
    FlashAttention(FlashAttention),
}

/// The primitives that a back end implements. Images are `[batch, height, width, channels]`.
///
/// Arithmetic is in f32. The operands of a matmul, a convolution, a pool or an attention may
/// all be of one 16-bit type, and a matmul's result may still be f32. Others are f32 unless said otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Operation {
    /// An element-wise expression, with reductions.
    Map(Map),
    /// A matmul.
    #[doc(alias = "matmul", alias = "gemm")]
    Product(Matmul),
    /// A convolution or one of its gradients.
    Convolution(Convolution),
    /// Reads `[x]` and writes `[y, winners]`: each window's maximum and, as the u8
    /// `row * size + column`, the first place in the window that holds it. Padding never wins.
    /// Each operand has [rows](crate::device::View::as_rows).
    MaxPool(Window),
    /// Reads `[dy, winners]` and writes `[dx]`. Each operand has [rows](crate::device::View::as_rows).
    MaxPoolGradient(Window),
    /// A matmul or convolution with a fused epilogue.
    #[doc(alias = "epilogue")]
    Pair(Box<FusedEpilogue>),
    /// Every time step of an LSTM layer.
    Recurrence(Recurrence),
    /// Reads a `[n, width]` table and `[m]` row numbers, and writes those rows as `[m, width]`.
    /// The numbers are dense f32 or i32. The others have rows and one type, which is not u8. A number
    /// past either end means that end.
    #[doc(alias = "embedding")]
    Gather,
    /// Reads `[batch, m, width]` rows and `[m]` distinct positions, and writes each row at its
    /// position in `[batch, n, width]`, leaving the rest. The operands are as for `Gather`.
    Scatter,
    /// Multi-head attention.
    Attention(Attention),
    /// Reads `[m, width]` rows and their `[m]` numbers, and writes the `[n, width]` table that has at
    /// each number the sum of its rows. The operands are as for `Gather`, with rows of f32.
    GatherGradient,
    /// A batched matmul: reads `[batch, m, k]` and `[batch, k, n]`, and writes a dense `[batch, m, n]`.
    /// Each matrix of a factor has rows, or its transpose has.
    #[doc(alias = "bmm", alias = "batch_matmul")]
    BatchProduct(Math),
    /// A convolution with groups, dilation or a rectangular window, or one of its gradients.
    GroupedConvolution(GroupedConvolution),
    /// Multiplies the middle axis of `[outer, n, inner]` by a sparse matrix of `m` rows, and writes
    /// `[outer, m, inner]`. Those two may have 16 bits, and all operands are dense.
    ///
    /// The second input has `m + 1` bounds: row `i` is made of the entries from bound `i` up to the
    /// next. The third is those entries, each a column and a weight. A number past either end means
    /// that end.
    SparseMatmul,
    /// Attention that trains without storing its scores, or one of its gradients.
    FlashAttention(FlashAttention),
    // A new variant goes last, so that the others keep their numbers on the wire.
}

impl Op {
    pub fn is_elementwise(&self) -> bool {
        matches!(self, Op::Elementwise(_))
    }

    pub fn is_view(&self) -> bool {
        matches!(self, Op::View(_))
    }

    pub fn is_weight_gradient(&self) -> bool {
        matches!(self, Op::Kernel(op) if op.signature().is_weight_gradient)
    }

    /// How input number `index` must lie in memory.
    pub fn layout(&self, index: usize) -> Layout {
        match self {
            Op::Kernel(op) => op.signature().inputs[index].0,
            Op::View(view) => view.layout(),
            Op::Variable(_) | Op::Elementwise(_) | Op::Reduce(_) => Layout::Any,
            Op::Concat { .. } | Op::SecondResult | Op::Gradient => Layout::Any,
        }
    }

    /// Whether its result can be written straight to such a place.
    pub fn writes(&self, place: InPlace) -> bool {
        match self {
            Op::Kernel(op) => op.signature().in_place.contains(&place),
            Op::Elementwise(_) => place == InPlace::Concat,
            Op::Concat { .. } => matches!(place, InPlace::Concat | InPlace::Variable),
            Op::Variable(_) | Op::Reduce(_) | Op::View(_) => false,
            Op::SecondResult | Op::Gradient => false,
        }
    }

    /// As [`OpRules::gradient`].
    pub fn gradient<'g>(&self, back: Backward<'g>) -> Option<Tensor<'g>> {
        match self {
            Op::Kernel(op) => op.rules().gradient(back),
            Op::Elementwise(op) => op.gradient(back),
            Op::Reduce(reduction) => reduction.gradient(back),
            Op::View(view) => Some(view.gradient(back)),
            &Op::Concat { axis } => Some(view::concat_gradient(axis, back)),
            Op::Variable(_) => None,
            Op::SecondResult | Op::Gradient => back.second_order(),
        }
    }
}

impl From<KernelOp> for Op {
    fn from(op: KernelOp) -> Op {
        Op::Kernel(op)
    }
}

impl KernelOp {
    pub fn rules(&self) -> &dyn OpRules {
        match self {
            KernelOp::Linear(op) => op,
            KernelOp::BatchMatmul(op) => op,
            KernelOp::Conv(op) => op,
            KernelOp::MaxPool(op) => op,
            KernelOp::Lstm(op) => op,
            KernelOp::Embedding(op) => op,
            KernelOp::Scatter(_) => &Embedding::Scatter,
            KernelOp::Attention(op) => op,
            KernelOp::GroupedConv(op) => op,
            KernelOp::Sparse(op) => op,
            KernelOp::FlashAttention(op) => op,
        }
    }

    pub fn signature(&self) -> Signature {
        self.rules().signature()
    }

    /// Its results in simpler ops, if its kernel cannot be used: a backward pass needs every gate of
    /// an LSTM and every score of an attention.
    pub fn decompose<'g>(
        self,
        inputs: &[Tensor<'g>],
        is_trained: bool,
        runs_whole: &dyn Fn(Recurrence) -> bool,
    ) -> Option<Vec<Tensor<'g>>> {
        match self {
            KernelOp::Lstm(op) => (is_trained || !runs_whole(op)).then(|| lstm::decompose(inputs)),
            KernelOp::Attention(op) => is_trained.then(|| vec![op.decompose(inputs, 0.0)]),
            KernelOp::Linear(_) | KernelOp::BatchMatmul(_) | KernelOp::Conv(_) => None,
            KernelOp::MaxPool(_) | KernelOp::Embedding(_) | KernelOp::Scatter(_) => None,
            KernelOp::GroupedConv(_) | KernelOp::Sparse(_) | KernelOp::FlashAttention(_) => None,
        }
    }
}

impl Operation {
    pub(crate) fn with_rules<T>(&self, ask: impl FnOnce(&dyn KernelRules) -> T) -> T {
        match *self {
            Operation::Map(ref map) => ask(map),
            Operation::Product(matmul) => ask(&matmul),
            Operation::BatchProduct(_) => ask(&BatchMatmulKernel),
            Operation::Convolution(convolution) => ask(&convolution),
            Operation::MaxPool(window) => ask(&MaxPool { window, is_gradient: false }),
            Operation::MaxPoolGradient(window) => ask(&MaxPool { window, is_gradient: true }),
            Operation::Pair(ref fused) => ask(&**fused),
            Operation::Recurrence(sizes) => ask(&sizes),
            Operation::Gather => ask(&Embedding::Gather),
            Operation::GatherGradient => ask(&Embedding::GatherGradient),
            Operation::Scatter => ask(&Embedding::Scatter),
            Operation::Attention(attention) => ask(&attention),
            Operation::GroupedConvolution(convolution) => ask(&convolution),
            Operation::SparseMatmul => ask(&SparseMatmulKernel),
            Operation::FlashAttention(attention) => ask(&attention),
        }
    }
}
