//! Attention between sequences, which are `[batch, length, features]`.

use super::node::Op;
use super::{Axis, Tensor};
use crate::device::Attention;

/// A score this much lower has no weight, and is still a finite f16.
const HIDDEN: f32 = 3e4;

impl<'g> Tensor<'g> {
    /// What these queries draw from `values`, with the features shared among `heads`.
    ///
    /// `limits` broadcasts to `[batch, queries]`, and says how many of the first keys each query sees:
    /// 1, 2, 3 and so on for a causal mask, or the length of a sequence that is padded at its end.
    pub fn attend(
        self,
        [keys, values]: [Tensor<'g>; 2],
        heads: usize,
        limits: Option<Tensor<'g>>,
    ) -> Self {
        self.attend_with_dropout([keys, values], heads, limits, 0.0)
    }

    /// [`Tensor::attend`] with [dropout](Tensor::dropout) of the weights that queries give to keys.
    pub fn attend_with_dropout(
        self,
        [keys, values]: [Tensor<'g>; 2],
        heads: usize,
        limits: Option<Tensor<'g>>,
        rate: f32,
    ) -> Self {
        let (shape, others) = (self.shape(), keys.shape());
        let (&[batch, queries, features], &[_, length, _]) = (&shape[..], &others[..]) else {
            return self.graph.fail(format!("attend: {shape:?} or {others:?} is no sequence"));
        };
        if others != [batch, length, features] || values.shape() != others {
            let values = values.shape();
            return self.graph.fail(format!(
                "attend: keys of {others:?} and values of {values:?} do not fit queries of {shape:?}"
            ));
        }
        if features.checked_rem(heads) != Some(0) || features / heads > Attention::MOST_WIDTH {
            let most = Attention::MOST_WIDTH;
            return self.graph.fail(format!(
                "attend: {features} features do not make {heads} heads of at most {most}"
            ));
        }
        let mut operands = [self, keys, values].map(Tensor::float).to_vec();
        operands.extend(limits.map(|limits| limits.broadcast(&[batch, queries]).float()));
        if rate != 0.0 {
            return spell_out(&operands, heads, rate);
        }
        self.graph.push(Op::Attention { heads }, &operands, shape)
    }
}

/// Attention as products and a softmax, which have gradients. The operands are the op's.
pub fn spell_out<'g>(operands: &[Tensor<'g>], heads: usize, dropout: f32) -> Tensor<'g> {
    let (batch, queries) = (operands[0].length(Axis::BATCH), operands[0].length(Axis(1)));
    let width = operands[0].length(Axis::CHANNEL) / heads;
    let [q, k, v] = [0, 1, 2].map(|operand| {
        let (x, length) = (operands[operand], operands[operand].length(Axis(1)));
        x.split_last_axis(heads).permute(&[0, 2, 1, 3]).reshape(&[batch * heads, length, width])
    });
    let mut scores = q.matmul_transposed(k) * (width as f32).sqrt().recip();
    if let Some(limits) = operands.get(3) {
        let limits = limits.clamp(1.0, f32::INFINITY).reshape(&[batch, 1, queries]);
        let limits =
            limits.broadcast(&[batch, heads, queries]).reshape(&[batch * heads, queries, 1]);
        let past = scores.graph.count_to(k.length(Axis(1))) + 1.0 - limits;
        scores = scores - past.clamp(0.0, 1.0) * HIDDEN;
    }
    let y = scores.softmax().dropout(dropout).matmul(v);
    y.reshape(&[batch, heads, queries, width]).permute(&[0, 2, 1, 3]).reshape(&operands[0].shape())
}
