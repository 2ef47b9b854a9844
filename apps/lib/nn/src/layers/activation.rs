//! Activation functions that a model's config chooses between.

use serde::Deserialize;
use xrun_engine::Tensor;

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
    /// Applies it to each element.
    pub fn of(self, x: Tensor) -> Tensor {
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
