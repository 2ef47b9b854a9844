//! The encoder and decoder of Sutskever et al. (2014), without their embeddings and softmax.

use xrun_engine::{Axis, LstmState, Tensor};
use xrun_nn::Scope;

/// Scores for each word of the vocabulary at each step of `target`. Both sentences are
/// `[time, batch, width]`, and each layer of the decoder starts where that of the encoder ended.
pub fn translator<'g>(
    net: &mut Scope<'g>,
    [source, target]: [Tensor<'g>; 2],
    layers: usize,
    vocabulary: usize,
) -> Tensor<'g> {
    let (batch, width) = (source.length(Axis(1)), source.length(Axis::CHANNEL));
    let start = LstmState::zeros(source.graph(), batch, width, width);
    let (_, meaning) = net.lstm_stack("encoder", source, &vec![start; layers]);
    let (decoded, _) = net.lstm_stack("decoder", target, &meaning);
    net.linear("output", decoded, vocabulary)
}
