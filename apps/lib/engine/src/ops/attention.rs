//! Scaled dot-product attention (Vaswani et al., 2017) between `[batch, length, features]` sequences.
//! Its kernel never stores the scores.

use serde::{Deserialize, Serialize};

use super::rules::*;
use super::{AttentionSettings, KernelOp};

/// A score this much lower has no weight, and is still a finite f16.
const HIDDEN: f32 = 3e4;

impl<'g> Tensor<'g> {
    /// What these queries draw from `values`, with the features divided among `heads`.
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
        if self.prefers_flash_attention(heads) {
            let mut settings = AttentionSettings::new(heads);
            settings.limits = limits.map(|limits| limits.float().clamp(1.0, f32::INFINITY).once());
            settings.dropout = rate;
            return self.attend_with([keys, values], settings);
        }
        let mut operands = [self, keys, values].map(Tensor::float).to_vec();
        operands.extend(limits.map(|limits| match limits.broadcasts_to(&[batch, queries]) {
            true if limits.shape() != [batch, queries] => limits.expand(&[batch, queries]).once(),
            _ => limits.broadcast(&[batch, queries]).float(),
        }));
        let op = Attention { heads, limited: limits.is_some(), math: Math::default() };
        if rate != 0.0 {
            return op.decompose(&operands, rate);
        }
        self.graph.push(KernelOp::Attention(op), &operands, shape)
    }

    /// The same node for every layer that asks for this one, so that a step computes it once.
    pub(super) fn once(self) -> Self {
        self.graph.shared(self.node())
    }
}

/// For each head, `softmax(q · kᵀ / √width) · v`.
///
/// It reads `q` as `[batch, queries, heads * width]`, then `k` and `v` as `[batch, keys, heads * width]`,
/// and writes a result like `q`. Each has [rows](View::as_rows), and is finite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attention {
    /// How many heads lie side by side in a row.
    pub heads: usize,
    /// Whether a fourth input, a dense `[batch, queries]`, says how many of the first keys each query
    /// sees. It sees at least one.
    pub limited: bool,
    /// What a back end may trade for speed.
    pub math: Math,
}

impl Attention {
    /// The widest head.
    pub const MOST_WIDTH: usize = 1024;

    /// The same as matmuls and a softmax, which have gradients.
    pub(super) fn decompose<'g>(self, operands: &[Tensor<'g>], dropout: f32) -> Tensor<'g> {
        let (batch, queries) = (operands[0].length(Axis::BATCH), operands[0].length(Axis(1)));
        let (heads, width) = (self.heads, operands[0].length(Axis::CHANNEL) / self.heads);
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
        y.reshape(&[batch, heads, queries, width])
            .permute(&[0, 2, 1, 3])
            .reshape(&operands[0].shape())
    }
}

impl OpRules for Attention {
    fn signature(&self) -> Signature {
        Signature::new(&[ROWS, ROWS, ROWS, (Layout::Dense, InputType::F32)], ResultType::Mixed)
    }

    fn gradient<'g>(&self, _: Backward<'g>) -> Option<Tensor<'g>> {
        unreachable!("attention that is trained is decomposed")
    }

    fn lower(&self, _: &mut [Operand], math: Math) -> Operation {
        Operation::Attention(Attention { math, ..*self })
    }
}

impl KernelRules for Attention {
    fn check(&self, inputs: &[View], outputs: &[View]) -> Check {
        let ([q, k, v, limits @ ..], [y]) = (inputs, outputs) else { return Err(MISCOUNTED) };
        require(limits.len() == usize::from(self.limited), MISCOUNTED)?;
        require_one_float_type([q, k, v, y]).and(require_floats(limits))?;
        let ([batch, queries, columns], [_, keys, _]) = (shape(q)?, shape(k)?);
        let fit = y.shape == q.shape && k.shape == [batch, keys, columns] && v.shape == k.shape;
        require(fit, "the queries, keys and values do not fit together")?;
        let divides = columns.checked_rem(self.heads) == Some(0)
            && columns / self.heads <= Attention::MOST_WIDTH;
        require(divides, "the heads must share a row evenly, and be at most 1024 wide")?;
        let rows = [q, k, v, y].iter().all(|view| view.as_rows().is_some());
        require(rows, "an attention's operands must have rows")?;
        let fit = limits.iter().all(|view| view.shape == [batch, queries] && view.is_dense());
        require(fit, "the limits must be a dense [batch, queries]")
    }

    fn kind(&self, _: &Kernel) -> String {
        "attention".into()
    }

    fn operations(&self, Kernel { inputs, .. }: &Kernel) -> usize {
        4 * inputs[0].elements() * inputs[1].shape[1]
    }
}
