//! An LSTM layer with its weights.

use xrun_engine::{Axis, Init, LstmState, LstmWeights, Tensor};

use crate::Scope;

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
        let [inputs, outputs, cells] =
            [x, state.hidden, state.cell].map(|tensor| tensor.length(Axis::CHANNEL));
        let init = Init::Uniform((cells as f32).sqrt().recip());
        let mut weight =
            |part: &str, shape: &[usize]| self.parameter(name, part, shape, init.clone());

        let input_weight = weight("weight_ih_l0", &[4 * cells, inputs]);
        let recurrent = weight("weight_hh_l0", &[4 * cells, outputs]);
        let bias = weight("bias_ih_l0", &[4 * cells]);
        let projection = (outputs != cells).then(|| weight("weight_hr_l0", &[outputs, cells]));
        (x.linear(input_weight) + bias).lstm(LstmWeights { recurrent, projection }, state, keep)
    }
}
