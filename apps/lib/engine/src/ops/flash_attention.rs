//! Attention that trains without storing its scores (Dao et al., 2022). The forward pass leaves the
//! logarithm of each softmax's divisor, from which the backward pass computes the weights again.

use serde::{Deserialize, Serialize};

use super::rules::*;
use super::{KernelOp, Op, Scalar};
use crate::graph::node::Node;

/// For each head, `dropout(softmax(scale * q · kᵀ)) · v`, or a gradient of it.
///
/// Every pass first reads `[q, k, v, limits, seeds]`:
/// - `q` is `[batch, queries, heads * width]`, and `k` and `v` are `[batch, keys, key_heads * width]`.
/// - `limits` is `[batch, queries]`: how many of the first keys each query sees, which may be none.
/// - `seeds` is `[batch, queries, heads]`. A weight is kept if the [noise](super::Binary::Noise) of its
///   seed and its key's number is below `1 - dropout`.
///
/// `y`, `dy` and `dq` are like `q`, and `logs` and `deltas` like `seeds`. Those with heads side by side
/// have one float type and [rows](View::as_rows), and are finite. The others are dense f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlashAttention {
    /// What is computed.
    pub pass: AttentionPass,
    /// How many heads lie side by side in a query.
    pub heads: usize,
    /// The same for keys and values. Each serves `heads / key_heads` neighbouring heads.
    pub key_heads: usize,
    /// What a query's product with a key is multiplied by.
    pub scale: Scalar,
    /// The chance that a weight is dropped. The others are scaled so that the mean stays.
    pub dropout: Scalar,
    /// What a back end may trade for speed.
    pub math: Math,
}

/// The three kernels of a [`FlashAttention`], and what each takes after the five that all do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AttentionPass {
    /// Writes `[y, logs]`: the logarithm of each softmax's divisor, or zero if it has no key.
    Forward,
    /// Reads `[dy, logs, y]` and writes `[dq, deltas]`: the product of each head of `dy` and of `y`.
    QueryGradient,
    /// Reads `[dy, logs, deltas]` and writes `[batch, keys, 2 * key_heads * width]`: `dk` beside `dv`.
    KeyGradient,
}

impl FlashAttention {
    /// The widest head.
    pub const MOST_WIDTH: usize = 160;

    /// An attention with these fields.
    pub fn new(
        pass: AttentionPass,
        [heads, key_heads]: [usize; 2],
        scale: f32,
        dropout: f32,
        math: Math,
    ) -> FlashAttention {
        FlashAttention {
            pass,
            heads,
            key_heads,
            scale: scale.into(),
            dropout: dropout.into(),
            math,
        }
    }

    /// The chance that a weight is kept, and what it is then multiplied by.
    pub(crate) fn keeping(self) -> [f32; 2] {
        [1.0 - self.dropout.0, (1.0 - self.dropout.0).recip()]
    }
}

impl OpRules for FlashAttention {
    fn signature(&self) -> Signature {
        const LIST: (Layout, InputType) = (Layout::Dense, InputType::F32);
        let inputs: &[_] = match self.pass {
            AttentionPass::Forward => &[ROWS, ROWS, ROWS, LIST, LIST],
            AttentionPass::QueryGradient => &[ROWS, ROWS, ROWS, LIST, LIST, ROWS, LIST, ROWS],
            AttentionPass::KeyGradient => &[ROWS, ROWS, ROWS, LIST, LIST, ROWS, LIST, LIST],
        };
        let second_result = (self.pass != AttentionPass::KeyGradient)
            .then_some((DType::F32, SecondShape::LastAxis(self.heads)));
        Signature { second_result, ..Signature::new(inputs, ResultType::Mixed) }
    }

    fn gradient<'g>(
        &self,
        back @ Backward { x, index, y, dy }: Backward<'g>,
    ) -> Option<Tensor<'g>> {
        if self.pass != AttentionPass::Forward {
            return back.second_order();
        } else if index > 2 {
            return None;
        }
        // The gradients of the three inputs come from the same two kernels.
        let add = |op, inputs, shape| y.graph.shared(Node { op, inputs, shape, dtype: DType::F32 });
        let second_of = |first: Tensor| add(Op::SecondResult, vec![first.id], y.input(4).shape());
        let kernel = |pass, last: Tensor, shape| {
            let inputs = [y.node().inputs, vec![dy.id, second_of(y).id, last.id]].concat();
            add(KernelOp::FlashAttention(FlashAttention { pass, ..*self }).into(), inputs, shape)
        };
        let dq = kernel(AttentionPass::QueryGradient, y, y.shape());
        if index == 0 {
            return Some(dq);
        }
        let (mut shape, width) = (x.shape(), x.length(Axis::CHANNEL));
        shape[2] = 2 * width;
        let both = kernel(AttentionPass::KeyGradient, second_of(dq), shape);
        Some(both.narrow(Axis::CHANNEL, (index - 1) * width..index * width))
    }

    fn lower(&self, _: &mut [Operand], math: Math) -> Operation {
        Operation::FlashAttention(FlashAttention { math, ..*self })
    }
}

impl KernelRules for FlashAttention {
    fn check(&self, inputs: &[View], outputs: &[View]) -> Check {
        let [q, k, v, limits, seeds, rest @ ..] = inputs else { return Err(MISCOUNTED) };
        let (like_q, like_seeds, joined) = match (self.pass, rest, outputs) {
            (AttentionPass::Forward, [], [y, logs]) => (vec![y], vec![seeds, logs], None),
            (AttentionPass::QueryGradient, [dy, logs, y], [dq, deltas]) => {
                (vec![dy, y, dq], vec![seeds, logs, deltas], None)
            }
            (AttentionPass::KeyGradient, [dy, logs, deltas], [joined]) => {
                (vec![dy], vec![seeds, logs, deltas], Some(joined))
            }
            _ => return Err(MISCOUNTED),
        };
        let ([batch, queries, columns], [_, keys, _]) = (shape(q)?, shape(k)?);
        let divides = columns.checked_rem(self.heads) == Some(0)
            && self.heads.checked_rem(self.key_heads) == Some(0)
            && columns / self.heads <= FlashAttention::MOST_WIDTH;
        require(
            divides,
            "heads must share a row and the key heads evenly, and be at most 160 wide",
        )?;
        let key_columns = columns / self.heads * self.key_heads;
        let fit = like_q.iter().all(|view| view.shape == q.shape)
            && like_seeds.iter().all(|view| view.shape == [batch, queries, self.heads])
            && limits.shape == [batch, queries]
            && [k, v].iter().all(|view| view.shape == [batch, keys, key_columns])
            && joined.is_none_or(|view| view.shape == [batch, keys, 2 * key_columns]);
        require(fit, "an attention's operands do not fit together")?;
        let mut matrices = [q, k, v].into_iter().chain(like_q).chain(joined);
        let mut lists = like_seeds.into_iter().chain([limits]);
        require_one_float_type(matrices.clone()).and(require_floats(lists.clone()))?;
        let laid_out = matrices.all(|view| view.as_rows().is_some()) && lists.all(View::is_dense);
        require(laid_out, "an attention's matrices must have rows, and its lists be dense")?;
        require((0.0..1.0).contains(&self.dropout.0), "a rate of dropout must be from 0 up to 1")
    }

    fn kind(&self, _: &Kernel) -> String {
        match self.pass {
            AttentionPass::Forward => "flash attention".into(),
            AttentionPass::QueryGradient => "flash attention, query gradient".into(),
            AttentionPass::KeyGradient => "flash attention, key and value gradients".into(),
        }
    }

    fn operations(&self, Kernel { inputs, .. }: &Kernel) -> usize {
        let matmuls = match self.pass {
            AttentionPass::Forward => 2,
            AttentionPass::QueryGradient => 3,
            AttentionPass::KeyGradient => 4,
        };
        2 * matmuls * inputs[0].elements() * inputs[1].shape[1]
    }
}
