//! The text encoder of CLIP (Radford et al., 2021).

use serde::Deserialize;
use xrun_engine::{Axis, Tensor};
use xrun_nn::{Activation, Bias, Scope};

use super::{ConfigError, check_divides, require};

/// The part of a `config.json` that shapes the network.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct ClipConfig {
    /// How many tokens there are.
    #[serde(deserialize_with = "crate::sizes::width")]
    pub vocab_size: usize,
    /// The length that every text is padded to.
    pub max_position_embeddings: u16,
    /// The features of each token.
    #[serde(deserialize_with = "crate::sizes::width")]
    pub hidden_size: usize,
    num_hidden_layers: u8,
    num_attention_heads: usize,
    #[serde(deserialize_with = "crate::sizes::width")]
    intermediate_size: usize,
    hidden_act: Activation,
    layer_norm_eps: f32,
}

impl ClipConfig {
    /// Whether the numbers make a network.
    pub fn check(&self) -> Result<(), ConfigError> {
        let problem = "`max_position_embeddings` leaves no room for a text's start and end";
        require(self.max_position_embeddings >= 2, problem)?;
        check_divides("num_attention_heads", self.num_attention_heads, &[self.hidden_size])
    }
}

/// The `[batch, length, features]` meaning of `[batch, length]` tokens. Each sees those before it,
/// and padding is read like any other token.
pub fn clip<'g>(net: &mut Scope<'g>, config: &ClipConfig, tokens: Tensor<'g>) -> Tensor<'g> {
    let (width, epsilon) = (config.hidden_size, config.layer_norm_eps);
    let (heads, length) = (config.num_attention_heads, tokens.length(Axis(1)));
    let seen = Some(tokens.graph().count_to(length) + 1.0);
    let mut x = net.within("text_model.embeddings", |net| {
        let words = net.embedding("token_embedding", config.vocab_size, width);
        let places =
            net.embedding("position_embedding", config.max_position_embeddings.into(), width);
        words.gather(tokens) + places.narrow(Axis(0), 0..length)
    });
    for layer in 0..config.num_hidden_layers {
        x = net.within(&format!("text_model.encoder.layers.{layer}"), |net| {
            let y = net.layer_norm("layer_norm1", x, epsilon);
            let y = net.within("self_attn", |net| {
                net.self_attention(["q_proj", "k_proj", "v_proj"], y, Bias::With, heads, seen, 0.0)
            });
            let x = x + net.linear("self_attn.out_proj", y, width);
            let y = net.layer_norm("layer_norm2", x, epsilon);
            let y = net.linear("mlp.fc1", y, config.intermediate_size);
            x + net.linear("mlp.fc2", config.hidden_act.of(y), width)
        });
    }
    net.layer_norm("text_model.final_layer_norm", x, epsilon)
}

/// Our name for a tensor of a checkpoint, which may or may not start with `text_model`.
pub fn clip_name(stored: &str) -> String {
    format!("text_model.{}", stored.strip_prefix("text_model.").unwrap_or(stored))
}
