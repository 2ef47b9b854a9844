//! BERT (Devlin et al., 2019), and its head for masked words.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use xrun_engine::{Axis, Init, Tensor};
use xrun_nn::{Activation, Bias, Scope};

/// The part of a `config.json` that shapes the network.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct BertConfig {
    /// How many tokens there are.
    #[serde(deserialize_with = "crate::sizes::width")]
    pub vocab_size: usize,
    /// The longest text, in tokens.
    pub max_position_embeddings: usize,
    type_vocab_size: usize,
    #[serde(deserialize_with = "crate::sizes::width")]
    hidden_size: usize,
    #[serde(deserialize_with = "crate::sizes::layers")]
    num_hidden_layers: usize,
    num_attention_heads: usize,
    intermediate_size: usize,
    hidden_act: Activation,
    /// The first checkpoints leave it out.
    layer_norm_eps: Option<f32>,
    tie_word_embeddings: Option<bool>,
    #[serde(rename = "position_embedding_type")]
    _positions: Option<Positions>,
    #[serde(rename = "is_decoder", default, deserialize_with = "no_decoder")]
    _is_decoder: (),
}

fn no_decoder<'de, D: Deserializer<'de>>(input: D) -> Result<(), D::Error> {
    match bool::deserialize(input)? {
        true => Err(D::Error::custom("`is_decoder` must be false")),
        false => Ok(()),
    }
}

impl BertConfig {
    /// The paper's design at another size, where attention's `heads` share `width` features.
    pub fn sized(vocabulary: usize, layers: usize, width: usize, heads: usize) -> BertConfig {
        BertConfig {
            vocab_size: vocabulary,
            max_position_embeddings: 512,
            type_vocab_size: 2,
            hidden_size: width,
            num_hidden_layers: layers,
            num_attention_heads: heads,
            intermediate_size: 4 * width,
            hidden_act: Activation::Gelu,
            layer_norm_eps: None,
            tie_word_embeddings: None,
            _positions: None,
            _is_decoder: (),
        }
    }

    fn epsilon(&self) -> f32 {
        self.layer_norm_eps.unwrap_or(1e-12)
    }
}

/// The one kind that is built, so that a config with another is refused.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Positions {
    Absolute,
}

/// A batch of texts, padded at their ends.
#[derive(Clone, Copy)]
pub struct BertInput<'g> {
    /// `[batch, length]`
    pub tokens: Tensor<'g>,
    /// `[batch, 1]`: how many of each text's tokens are not padding.
    pub lengths: Tensor<'g>,
    /// `[count]`: where the words to predict are, counted through all of `tokens`.
    pub masked: Tensor<'g>,
}

/// What the heads work from.
#[derive(Clone, Copy)]
pub(crate) struct Encoded<'g> {
    /// `[batch, length, width]`: the last layer's output.
    pub states: Tensor<'g>,
    /// The table of word embeddings, which is also the last layer of the head for words.
    words: Tensor<'g>,
}

/// The `[count, vocabulary]` logits of the masked words.
pub fn bert<'g>(net: &mut Scope<'g>, config: &BertConfig, input: BertInput<'g>) -> Tensor<'g> {
    let encoded = encode(net, config, input, None, 0.0);
    predict_words(net, config, encoded, input.masked)
}

/// With no `segments`, every token is of a first sentence.
pub(crate) fn encode<'g>(
    net: &mut Scope<'g>,
    config: &BertConfig,
    input: BertInput<'g>,
    segments: Option<Tensor<'g>>,
    dropout: f32,
) -> Encoded<'g> {
    let (width, epsilon) = (config.hidden_size, config.epsilon());
    let (words, mut x) = net.within("bert.embeddings", |net| {
        let words = net.embedding("word_embeddings", config.vocab_size, width);
        let places = net.embedding("position_embeddings", config.max_position_embeddings, width);
        let kinds = net.embedding("token_type_embeddings", config.type_vocab_size, width);
        let places = places.narrow(Axis(0), 0..input.tokens.length(Axis(1)));
        let first = kinds.narrow(Axis(0), 0..1);
        // A gather's gradient would add half of all tokens to each of two rows, one after another.
        let kinds = segments.map_or(first, |segments| {
            let is_second = segments.reshape(&[&segments.shape()[..], &[1]].concat());
            first + is_second * (kinds.narrow(Axis(0), 1..2) - first)
        });
        let x = words.gather(input.tokens) + kinds + places;
        (words, net.layer_norm("LayerNorm", x, epsilon).dropout(dropout))
    });
    for layer in 0..config.num_hidden_layers {
        x = net.within(&format!("bert.encoder.layer.{layer}"), |net| {
            let (heads, limits) = (config.num_attention_heads, Some(input.lengths));
            let y = net.within("attention.self", |net| {
                net.self_attention(["query", "key", "value"], x, Bias::With, heads, limits, dropout)
            });
            let x = x + net.linear("attention.output.dense", y, width).dropout(dropout);
            let x = net.layer_norm("attention.output.LayerNorm", x, epsilon);
            let y = net.linear("intermediate.dense", x, config.intermediate_size);
            let x = x + net.linear("output.dense", config.hidden_act.of(y), width).dropout(dropout);
            net.layer_norm("output.LayerNorm", x, epsilon)
        });
    }
    Encoded { states: x, words }
}

pub(crate) fn predict_words<'g>(
    net: &mut Scope<'g>,
    config: &BertConfig,
    Encoded { states, words }: Encoded<'g>,
    masked: Tensor<'g>,
) -> Tensor<'g> {
    let width = config.hidden_size;
    let x = states.reshape(&[states.elements() / width, width]).gather(masked);
    let x = config.hidden_act.of(net.linear("cls.predictions.transform.dense", x, width));
    let x = net.layer_norm("cls.predictions.transform.LayerNorm", x, config.epsilon());
    let is_tied = config.tie_word_embeddings != Some(false);
    let head = if is_tied { "cls.predictions" } else { "cls.predictions.decoder" };
    let decoder = if is_tied { words } else { net.embedding(head, config.vocab_size, width) };
    x.linear(decoder) + net.operand(head, "bias", &[config.vocab_size], Init::Fill(0.0))
}

/// Our name for a tensor of a checkpoint. Those converted from TensorFlow keep its names for a norm's.
pub fn bert_name(stored: &str) -> String {
    stored
        .replace("LayerNorm.gamma", "LayerNorm.weight")
        .replace("LayerNorm.beta", "LayerNorm.bias")
}
