//! An acoustic model: a stack of LSTM layers that classifies every frame of speech.

use xrun_engine::{LstmState, Tensor};
use xrun_nn::Scope;

/// The `[time, batch, classes]` logits for `[time, batch, features]` frames.
///
/// There is a layer for each of `states`, which are replaced by those after the last frame.
/// `keep` is `[time, batch, 1]`: 0 at the first frame of an utterance, and 1 elsewhere.
pub fn speech_lstm<'g>(
    net: &mut Scope<'g>,
    frames: Tensor<'g>,
    keep: Tensor<'g>,
    states: &mut [LstmState<'g>],
    classes: usize,
) -> Tensor<'g> {
    let mut x = frames;
    for (layer, state) in (1..).zip(states) {
        (x, *state) = net.lstm(&format!("lstm{layer}"), x, *state, Some(keep));
    }
    net.linear("classifier", x, classes)
}
