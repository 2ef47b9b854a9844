//! LSTM layers with their weights.

use xrun_engine::{Axis, Init, LstmState, LstmWeights, Tensor};

use super::Scope;

impl<'g> Scope<'g> {
    /// One layer over `[time, batch, inputs]`, which gives its outputs and its last state. The state
    /// sets the sizes: with fewer outputs than cells there is a projection. `keep` is as in
    /// [`Tensor::lstm`].
    ///
    /// The weights are those of a one-layer `torch.nn.LSTM`, without its second bias.
    pub fn lstm(
        &mut self,
        name: &str,
        x: Tensor<'g>,
        state: LstmState<'g>,
        keep: Option<Tensor<'g>>,
    ) -> (Tensor<'g>, LstmState<'g>) {
        self.lstm_layer(name, 0, x, state, keep)
    }

    /// As [`Scope::lstm`] with a layer for each state, each reading the outputs of the one before.
    pub fn lstm_stack(
        &mut self,
        name: &str,
        mut x: Tensor<'g>,
        states: &[LstmState<'g>],
    ) -> (Tensor<'g>, Vec<LstmState<'g>>) {
        let mut last = states.to_vec();
        for (layer, state) in last.iter_mut().enumerate() {
            (x, *state) = self.lstm_layer(name, layer, x, *state, None);
        }
        (x, last)
    }

    fn lstm_layer(
        &mut self,
        name: &str,
        layer: usize,
        x: Tensor<'g>,
        state: LstmState<'g>,
        keep: Option<Tensor<'g>>,
    ) -> (Tensor<'g>, LstmState<'g>) {
        let [inputs, outputs, cells] =
            [x, state.hidden, state.cell].map(|tensor| tensor.length(Axis::CHANNEL));
        let init = Init::Uniform((cells as f32).sqrt().recip());
        let mut weight = |part: &str, shape: &[usize]| {
            self.parameter(name, &format!("{part}_l{layer}"), shape, init.clone())
        };

        let input_weight = weight("weight_ih", &[4 * cells, inputs]);
        let recurrent = weight("weight_hh", &[4 * cells, outputs]);
        let bias = weight("bias_ih", &[4 * cells]);
        let projection = (outputs != cells).then(|| weight("weight_hr", &[outputs, cells]));
        (x.linear(input_weight) + bias).lstm(LstmWeights { recurrent, projection }, state, keep)
    }
}
