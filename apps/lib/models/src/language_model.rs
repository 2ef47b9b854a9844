//! The recurrent core of the word language models of Jozefowicz et al. (2016), without their
//! embedding and softmax.

use xrun_engine::{Axis, LstmState, Tensor};
use xrun_nn::Scope;

/// `layers` projected LSTMs over `[time, batch, inputs]`, giving `[time, batch, outputs]`.
pub fn language_model<'g>(
    net: &mut Scope<'g>,
    words: Tensor<'g>,
    layers: usize,
    cells: usize,
    outputs: usize,
) -> Tensor<'g> {
    let start = LstmState::zeros(words.graph(), words.length(Axis(1)), outputs, cells);
    net.lstm_stack("lstm", words, &vec![start; layers]).0
}
