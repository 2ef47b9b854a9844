//! GPT-2 (Radford et al., 2019), with a cache of keys and values.

use serde::Deserialize;
use xrun_engine::{Axis, Init, Tensor};
use xrun_nn::{Activation, Scope, split};

/// The part of a `config.json` that shapes the network.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Gpt2Config {
    /// How many tokens there are.
    #[serde(deserialize_with = "crate::sizes::width")]
    pub vocab_size: usize,
    /// The longest text, in tokens.
    #[serde(deserialize_with = "crate::sizes::width")]
    pub n_positions: usize,
    /// The token that starts a text with no prompt.
    pub bos_token_id: Option<u32>,
    /// The token that ends a text.
    pub eos_token_id: Option<u32>,
    #[serde(deserialize_with = "crate::sizes::width")]
    n_embd: usize,
    #[serde(deserialize_with = "crate::sizes::layers")]
    n_layer: usize,
    n_head: usize,
    n_inner: Option<usize>,
    activation_function: Activation,
    layer_norm_epsilon: f32,
    scale_attn_weights: Option<bool>,
    scale_attn_by_inverse_layer_idx: Option<bool>,
    tie_word_embeddings: Option<bool>,
}

/// The `[batch, vocabulary]` logits of what follows `[batch, count]` tokens, which stand at `[count]`
/// positions. The tokens before those are in the cache, which has room for `capacity`.
pub fn gpt2<'g>(
    net: &mut Scope<'g>,
    config: &Gpt2Config,
    [tokens, positions]: [Tensor<'g>; 2],
    capacity: usize,
) -> Tensor<'g> {
    let (width, epsilon) = (config.n_embd, config.layer_norm_epsilon);
    let words = net.embedding("wte", config.vocab_size, width);
    let mut x =
        words.gather(tokens) + net.embedding("wpe", config.n_positions, width).gather(positions);
    let limits = positions + 1.0;
    for layer in 0..config.n_layer {
        x = net.within(&format!("h.{layer}"), |net| {
            let y = net.layer_norm("ln_1", x, epsilon);
            let x = x + attention(net, config, layer, [y, positions, limits], capacity);
            let y = net.layer_norm("ln_2", x, epsilon);
            let y = net.transposed_linear("mlp.c_fc", y, config.n_inner.unwrap_or(4 * width));
            x + net.transposed_linear("mlp.c_proj", config.activation_function.of(y), width)
        });
    }
    let (batch, count) = (tokens.length(Axis::BATCH), positions.elements());
    let last = x.narrow(Axis(1), count - 1..count).reshape(&[batch, width]);
    let last = net.layer_norm("ln_f", last, epsilon);
    last.linear(match config.tie_word_embeddings {
        Some(false) => net.embedding("lm_head", config.vocab_size, width),
        _ => words,
    })
}

fn attention<'g>(
    net: &mut Scope<'g>,
    config: &Gpt2Config,
    layer: usize,
    [x, positions, limits]: [Tensor<'g>; 3],
    capacity: usize,
) -> Tensor<'g> {
    let width = config.n_embd;
    let joined = net.transposed_linear("attn.c_attn", x, 3 * width);
    let mut queries = joined.narrow(Axis::CHANNEL, 0..width);
    if config.scale_attn_weights == Some(false) {
        queries = queries * (width as f32 / config.n_head as f32).sqrt();
    }
    if config.scale_attn_by_inverse_layer_idx == Some(true) {
        queries = queries / (layer + 1) as f32;
    }
    let shape = [x.length(Axis::BATCH), capacity, 2 * width];
    let cache = x.graph().variable(&format!("cache.{layer}"), &shape, Init::Fill(0.0));
    let cache = cache.scatter(positions, joined.narrow(Axis::CHANNEL, width..3 * width));
    let y = queries.attend(split(cache), config.n_head, Some(limits));
    net.transposed_linear("attn.c_proj", y, width)
}

/// Our name for a tensor of a checkpoint, which may be of the model with its head or without.
pub fn gpt2_name(stored: &str) -> String {
    stored.strip_prefix("transformer.").unwrap_or(stored).into()
}
