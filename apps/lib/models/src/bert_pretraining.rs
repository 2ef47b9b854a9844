//! The two tasks on which BERT is pre-trained, with the names of transformers' `BertForPreTraining`.

use xrun_engine::{Axis, Tensor};
use xrun_nn::{Initialiser, Scope};

use crate::bert::{encode, predict_words};
use crate::{BertConfig, BertInput};

/// What BERT predicts about pairs of sentences, as logits.
#[derive(Clone, Copy)]
pub struct BertLogits<'g> {
    /// `[count, vocabulary]`: the masked words.
    pub words: Tensor<'g>,
    /// `[batch, 2]`: that the second sentence follows the first, and that it does not.
    pub next_sentence: Tensor<'g>,
}

/// BERT with both heads. `segments` is `[batch, length]`, with 0 for each token of a first sentence
/// and 1 for each of a second. `dropout` is 0.1 in training.
///
/// Weights start with the paper's standard deviation of 0.02, but are uniform, not truncated normal.
pub fn bert_pretraining<'g>(
    net: &mut Scope<'g>,
    config: &BertConfig,
    input: BertInput<'g>,
    segments: Tensor<'g>,
    dropout: f32,
) -> BertLogits<'g> {
    net.initialiser = Initialiser::Deviation(0.02);
    let encoded = encode(net, config, input, Some(segments), dropout);
    let [batch, width] = [Axis::BATCH, Axis::CHANNEL].map(|axis| encoded.states.length(axis));
    let first = encoded.states.narrow(Axis(1), 0..1).reshape(&[batch, width]);
    let pooled = net.linear("bert.pooler.dense", first, width).tanh();
    BertLogits {
        words: predict_words(net, config, encoded, input.masked),
        next_sentence: net.linear("cls.seq_relationship", pooled, 2),
    }
}
