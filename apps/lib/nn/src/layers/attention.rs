//! Attention within `[batch, length, features]` sequences.

use xrun_engine::{Axis, Tensor};

use super::{Bias, Scope};

impl<'g> Scope<'g> {
    /// Multi-head self-attention, up to its output's linear layer. `names` are those of the layers
    /// for queries, keys and values; the rest is as in [`Tensor::attend_with_dropout`].
    pub fn self_attention(
        &mut self,
        names: [&str; 3],
        x: Tensor<'g>,
        bias: Bias,
        heads: usize,
        limits: Option<Tensor<'g>>,
        dropout: f32,
    ) -> Tensor<'g> {
        let [queries, keys, values] = self.linears(names, x, x.length(Axis::CHANNEL), bias);
        queries.attend_with_dropout([keys, values], heads, limits, dropout)
    }
}
