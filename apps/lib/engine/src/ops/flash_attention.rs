//! Attention that trains without storing its scores (Dao et al., 2022). The forward pass leaves the
//! logarithm of each softmax's divisor, from which the backward pass computes the weights again.

use serde::{Deserialize, Serialize};

use super::rules::*;
use super::{KernelOp, Op, Scalar};
use crate::graph::node::Node;

/// For each head, `dropout(softmax(scale * q · kᵀ)) · v`, or a gradient of it.
///
/// Every pass first reads `q` as `[batch, queries, heads * width]`, and `k` and `v` as
/// `[batch, keys, key_heads * width]`. Then come [its own inputs](AttentionPass), and last these lists:
/// - If `limited`, `[batch, queries]`: how many of the first keys each query sees, which may be none.
/// - If `masked`, `[batch, keys]`: zero for a key that no query sees.
/// - With dropout, `[batch, queries, heads]`: seeds, from 0 up to 1.
///
/// `y`, `dy` and `dq` are like `q`, and `logs` and `deltas` like the seeds. Those with heads side by side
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
    /// What a query's product with a key is multiplied by. It is positive.
    pub scale: Scalar,
    /// Whether each query sees no key that comes later than itself.
    pub causal: bool,
    /// Whether it reads limits.
    pub limited: bool,
    /// Whether it reads a mask.
    pub masked: bool,
    /// The chance that a weight is dropped. The others are scaled so that the mean stays.
    pub dropout: Scalar,
    /// What a back end may trade for speed.
    pub math: Math,
}

/// The three kernels of a [`FlashAttention`], and what each takes besides what all do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AttentionPass {
    /// Writes `[y, logs]`: the binary logarithm of each softmax's divisor, or zero if it has no key.
    Forward,
    /// Reads `[dy, logs, y]` and writes `[dq, deltas]`: the product of each head of `dy` and of `y`.
    QueryGradient,
    /// Reads `[dy, logs, deltas]` and writes `[batch, keys, 2 * key_heads * width]`: `dk` beside `dv`.
    KeyGradient,
}

impl FlashAttention {
    /// The widest head.
    pub const MOST_WIDTH: usize = 160;

    /// An attention with these fields, in which every query sees every key.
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
            causal: false,
            limited: false,
            masked: false,
            dropout: dropout.into(),
            math,
        }
    }

    /// Which inputs are the limits, the mask and the seeds.
    pub(crate) fn lists(self) -> [Option<usize>; 3] {
        let mut places = if self.pass == AttentionPass::Forward { 3.. } else { 6.. };
        [self.limited, self.masked, self.dropout != 0.0]
            .map(|is_read| is_read.then(|| places.next()).flatten())
    }
}

/// Which weights a [`FlashAttention`] drops. Each query draws a number for each key from a
/// multiplicative congruential generator of its own, which costs one product in any order of keys.
#[derive(Clone, Copy)]
pub struct Dropout {
    /// A weight is kept if its draw is below this.
    pub threshold: u32,
    /// What it is then multiplied by.
    pub boost: f32,
}

impl Dropout {
    /// From one key's draw to the next (Steele and Vigna, 2022).
    pub const MULTIPLIER: u32 = 0x93d7_65dd;
    /// Spreads a seed's 24 bits over the word.
    pub const SCRAMBLER: u32 = 0x9e37_79b1;

    pub fn new(rate: f32) -> Dropout {
        let kept = 1.0 - f64::from(rate);
        Dropout { threshold: (kept * 2_f64.powi(32)) as u32, boost: kept.recip() as f32 }
    }

    /// The draw for a query's first key. It is odd.
    pub fn first_draw(seed: f32) -> u32 {
        (((seed * (1 << 24) as f32) as u32) << 1 | 1).wrapping_mul(Dropout::SCRAMBLER)
    }
}

/// In a graph, `k` and `v` may both be one tensor that has the keys beside the values. Its gradient
/// is then a kernel's whole result, which can be written where it is wanted.
impl OpRules for FlashAttention {
    fn signature(&self) -> Signature {
        const LIST: (Layout, InputType) = (Layout::Dense, InputType::F32);
        let inputs: &[_] = match self.pass {
            AttentionPass::Forward => &[ROWS, ROWS, ROWS, LIST, LIST, LIST],
            AttentionPass::QueryGradient => &[ROWS, ROWS, ROWS, ROWS, LIST, ROWS, LIST, LIST, LIST],
            AttentionPass::KeyGradient => &[ROWS, ROWS, ROWS, ROWS, LIST, LIST, LIST, LIST, LIST],
        };
        let in_place: &[_] =
            if self.pass == AttentionPass::Forward { &[] } else { &[InPlace::Concat] };
        let second_result = (self.pass != AttentionPass::KeyGradient)
            .then_some((DType::F32, SecondShape::LastAxis(self.heads)));
        Signature { second_result, in_place, ..Signature::new(inputs, ResultType::Mixed) }
    }

    fn gradient<'g>(
        &self,
        back @ Backward { x, index, y, dy }: Backward<'g>,
    ) -> Option<Tensor<'g>> {
        let width = y.length(Axis::CHANNEL) / self.heads * self.key_heads;
        let is_joined = y.input(1).length(Axis::CHANNEL) == 2 * width;
        if self.pass != AttentionPass::Forward {
            return back.second_order();
        } else if index > if is_joined { 1 } else { 2 } {
            return None;
        }
        // The gradients of the three inputs come from the same two kernels.
        let add = |op, inputs, shape| y.graph.shared(Node { op, inputs, shape, dtype: DType::F32 });
        let with_columns = |x: Tensor, columns| [&x.shape()[..2], &[columns]].concat();
        let second_of =
            |first: Tensor| add(Op::SecondResult, vec![first.id], with_columns(y, self.heads));
        let kernel = |pass, last: Tensor, shape| {
            let mut inputs = y.node().inputs;
            inputs.splice(3..3, [dy.id, second_of(y).id, last.id]);
            add(KernelOp::FlashAttention(FlashAttention { pass, ..*self }).into(), inputs, shape)
        };
        let dq = kernel(AttentionPass::QueryGradient, y, y.shape());
        if index == 0 {
            return Some(dq);
        }
        let both = kernel(AttentionPass::KeyGradient, second_of(dq), with_columns(x, 2 * width));
        let half = || both.narrow(Axis::CHANNEL, (index - 1) * width..index * width);
        Some(if is_joined { both } else { half() })
    }

    fn lower(&self, operands: &mut [Operand], math: Math) -> Operation {
        let width = operands[0].1.shape[2] / self.heads * self.key_heads;
        let end = operands[2].1.shape[2];
        operands[1].1 = operands[1].1.slice(2, 0..width);
        operands[2].1 = operands[2].1.slice(2, end - width..end);
        Operation::FlashAttention(FlashAttention { math, ..*self })
    }
}

impl KernelRules for FlashAttention {
    fn check(&self, inputs: &[View], outputs: &[View]) -> Check {
        let listed = self.lists().iter().flatten().count();
        let [q, k, v, rest @ ..] = &inputs[..inputs.len().saturating_sub(listed)] else {
            return Err(MISCOUNTED);
        };
        let (like_q, mut like_seeds, joined) = match (self.pass, rest, outputs) {
            (AttentionPass::Forward, [], [y, logs]) => (vec![y], vec![logs], None),
            (AttentionPass::QueryGradient, [dy, logs, y], [dq, deltas]) => {
                (vec![dy, y, dq], vec![logs, deltas], None)
            }
            (AttentionPass::KeyGradient, [dy, logs, deltas], [joined]) => {
                (vec![dy], vec![logs, deltas], Some(joined))
            }
            _ => return Err(MISCOUNTED),
        };
        let [limits, mask, seeds] = self.lists().map(|place| place.map(|place| &inputs[place]));
        like_seeds.extend(seeds);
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
            && limits.is_none_or(|view| view.shape == [batch, queries])
            && mask.is_none_or(|view| view.shape == [batch, keys])
            && [k, v].iter().all(|view| view.shape == [batch, keys, key_columns])
            && joined.is_none_or(|view| view.shape == [batch, keys, 2 * key_columns]);
        require(fit, "an attention's operands do not fit together")?;
        let mut matrices = [q, k, v].into_iter().chain(like_q).chain(joined);
        let mut lists = like_seeds.into_iter().chain(limits).chain(mask);
        require_one_float_type(matrices.clone()).and(require_floats(lists.clone()))?;
        let laid_out = matrices.all(|view| view.as_rows().is_some()) && lists.all(View::is_dense);
        require(laid_out, "an attention's matrices must have rows, and its lists be dense")?;
        require(self.scale.0 > 0.0, "an attention's scale must be positive")?;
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
        let (&[batch, queries, columns], keys) = (&inputs[0].shape[..], inputs[1].shape[1]) else {
            return 0;
        };
        // Causal queries see one key, then two, until they see all.
        let rising = if self.causal { queries.min(keys) } else { 0 };
        let scores = rising * (rising + 1) / 2 + (queries - rising) * keys;
        2 * matmuls * batch * columns * scores
    }
}
