//! The layers that transformers are made of. Sequences are `[batch, length, features]`.

use serde::Deserialize;
use xrun_engine::{Axis, Init, Tensor};

use crate::Scope;
use crate::start::Start;
use crate::weights::Layout;

/// An activation function, by its name in a `config.json`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Activation {
    /// With the error function.
    Gelu,
    /// GELU approximated with tanh.
    #[serde(alias = "gelu_pytorch_tanh", alias = "gelu_fast")]
    GeluNew,
    /// GELU approximated with a sigmoid.
    QuickGelu,
    /// `max(x, 0)`
    Relu,
    /// `x * sigmoid(x)`
    #[serde(alias = "swish")]
    Silu,
}

impl Activation {
    pub(crate) fn of(self, x: Tensor) -> Tensor {
        match self {
            Activation::Gelu => x.gelu(),
            Activation::GeluNew => {
                let inner = (x + x * x * x * 0.044715) * std::f32::consts::FRAC_2_PI.sqrt();
                x * (inner.tanh() + 1.0) * 0.5
            }
            Activation::QuickGelu => x * (x * 1.702).sigmoid(),
            Activation::Relu => x.relu(),
            Activation::Silu => x.silu(),
        }
    }
}

/// Whether a linear layer has a bias.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Bias {
    With,
    Without,
}

impl<'g> Scope<'g> {
    /// A table with a row for each of `count` tokens or positions.
    pub(crate) fn embedding(&mut self, name: &str, count: usize, width: usize) -> Tensor<'g> {
        let shape = [count, width];
        self.parameter(name, "weight", &shape, Start::Deviation(0.02).weight(&shape))
    }

    /// Normalises along the last axis, with a trained scale and shift.
    pub(crate) fn layer_norm(&mut self, name: &str, x: Tensor<'g>, epsilon: f32) -> Tensor<'g> {
        let shape = [x.length(Axis::CHANNEL)];
        let scale = self.parameter(name, "weight", &shape, Init::Fill(1.0));
        let shift = self.parameter(name, "bias", &shape, Init::Fill(0.0));
        let centred = x - x.row_mean();
        let variance = (centred * centred).row_mean();
        centred * (variance + epsilon).rsqrt() * scale + shift
    }

    /// Several linear layers on one input, such as a query, a key and a value, as one product.
    pub(crate) fn linears<const N: usize>(
        &mut self,
        names: [&str; N],
        x: Tensor<'g>,
        outputs: usize,
        bias: Bias,
    ) -> [Tensor<'g>; N] {
        let name = names.join("+");
        let mut y = x.linear(self.weight(&name, &[N * outputs, x.length(Axis::CHANNEL)]));
        self.stored_as(&names, "weight", Layout::Same);
        if bias == Bias::With {
            y = y + self.parameter(&name, "bias", &[N * outputs], Init::Fill(0.0));
            self.stored_as(&names, "bias", Layout::Same);
        }
        split(y)
    }

    /// A linear layer whose checkpoints hold `[inputs, outputs]`, as those of GPT-2 do.
    pub(crate) fn transposed_linear(
        &mut self,
        name: &str,
        x: Tensor<'g>,
        outputs: usize,
    ) -> Tensor<'g> {
        let weight = self.weight(name, &[outputs, x.length(Axis::CHANNEL)]);
        self.stored_as(&[name], "weight", Layout::Transposed);
        x.linear(weight) + self.parameter(name, "bias", &[outputs], Init::Fill(0.0))
    }
}

/// The last axis in equal parts.
pub(crate) fn split<const N: usize>(x: Tensor<'_>) -> [Tensor<'_>; N] {
    let width = x.length(Axis::CHANNEL) / N;
    std::array::from_fn(|part| x.narrow(Axis::CHANNEL, part * width..(part + 1) * width))
}
