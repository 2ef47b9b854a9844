//! Rules that move a weight against its gradient. They are PyTorch's.

use xrun_engine::Tensor;

/// With the usual 1e-8, the rounding of gradients near zero would steer their weights, and a run
/// would depend on how its minibatches are shared among ranks.
const ADAM_EPSILON: f32 = 1e-6;

/// Moves each weight against its gradient, by `rate` times that gradient.
pub fn sgd<'g>(loss: Tensor<'g>, weights: impl IntoIterator<Item = Tensor<'g>>, rate: Tensor<'g>) {
    for weight in weights {
        weight.assign(weight - rate * loss.gradient(weight));
    }
}

/// A rule that remembers earlier gradients.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Optimiser {
    /// SGD with momentum.
    Momentum {
        /// The factor on the velocity.
        rate: f32,
        /// The share of the velocity that one step hands to the next.
        momentum: f32,
    },
    /// Adam (Kingma and Ba, 2015).
    Adam {
        /// Roughly how far a step moves a weight.
        rate: f32,
        /// The decay of the mean gradient, and of the mean squared gradient.
        betas: [f32; 2],
    },
}

impl Optimiser {
    /// Assigns a weight its next value. `memory` gives a variable of a name and shape, which must
    /// start as zeros; setting it to zeros again resets the optimiser.
    pub(crate) fn update<'g>(
        self,
        weight: Tensor<'g>,
        gradient: Tensor<'g>,
        mut memory: impl FnMut(&str, &[usize]) -> Tensor<'g>,
    ) {
        let mut accumulate = |name: &str, decay: f32, value: Tensor<'g>| {
            let before = memory(name, &value.shape());
            let after = before * decay + value;
            before.assign(after);
            after
        };
        let change = match self {
            Optimiser::Momentum { rate, momentum } => {
                accumulate("velocity", momentum, gradient) * rate
            }
            Optimiser::Adam { rate, betas } => {
                // Dividing by the same decayed sum of ones is Adam's correction for its bias.
                let mut average = |name: &str, decay: f32, value: Tensor<'g>| {
                    let one = weight.graph().constant(1.0);
                    accumulate(name, decay, value)
                        / accumulate(&format!("{name}_steps"), decay, one)
                };
                let mean = average("gradients", betas[0], gradient);
                let square = average("squares", betas[1], gradient * gradient);
                mean / (square.sqrt() + ADAM_EPSILON) * rate
            }
        };
        weight.assign(weight - change);
    }
}
