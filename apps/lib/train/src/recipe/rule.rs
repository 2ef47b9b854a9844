//! The optimisers of a recipe. Each reads a weight, its gradient and its state in a single pass;
//! LAMB, which needs norms first, takes a second.

use xrun_engine::Tensor;
use xrun_nn::Parameter;

use super::{Gate, Memory, once, sum_of_squares};

/// The decay of the mean gradient, and of its size.
const BETAS: [f64; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;
const LAMB_EPSILON: f32 = 1e-6;

/// An optimiser. What is not a field here is at PyTorch's default, or for LAMB at NVIDIA's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Rule {
    /// Adam (Kingma and Ba, 2015).
    Adam,
    /// From the same paper: Adam with a decaying maximum in place of the root mean square.
    Adamax,
    /// SGD with momentum.
    Sgd {
        /// The share of the velocity that one update hands to the next.
        momentum: f32,
        /// The share of a weight that is added to its gradient, except in norm layers.
        decay: f32,
    },
    /// LAMB (You et al., 2020), after the gradients are clipped to a joint norm of 1. Norm layers
    /// and biases get neither decay nor the trust ratio.
    Lamb {
        /// The share of a weight that is added to Adam's step.
        decay: f32,
    },
}

/// The numbers that all weights of an update have in common.
pub(super) struct Shared<'g> {
    pub rate: Tensor<'g>,
    /// It turns the given gradients into those of the mean loss.
    pub factor: Tensor<'g>,
    /// Of all gradients together, after that factor.
    pub norm: Tensor<'g>,
    pub gate: Gate<'g>,
}

impl Rule {
    pub(super) fn update<'g>(
        self,
        memory: &mut Memory<'g>,
        Shared { rate, factor, norm, gate }: Shared<'g>,
        parameters: &[Parameter<'g>],
        gradients: &[Tensor<'g>],
    ) {
        let graph = memory.graph;
        let average = |variable: Tensor<'g>, value: Tensor<'g>, moment: usize| {
            gate.add(variable, (value - variable) * (1.0 - BETAS[moment]) as f32)
        };
        // The same average of ones is 1 - βᵗ, by which Adam corrects its bias.
        let [mean_gain, square_gain] = [0, 1].map(|moment| {
            let (filled, one) =
                (memory.variable(&format!("filled_{moment}"), &[], 0.0), graph.constant(1.0));
            once(one / average(filled, one, moment))
        });
        let rate = once(rate);
        let factor = match self {
            Rule::Lamb { .. } => once(factor / norm.clamp(1.0, f32::INFINITY)),
            _ => factor,
        };

        for (Parameter { name, tensor: weight }, &gradient) in parameters.iter().zip(gradients) {
            let (weight, gradient) = (*weight, gradient * factor);
            let mut state = |kind| memory.variable(&format!("{kind}/{name}"), &weight.shape(), 0.0);
            let mut adam = |epsilon: f32| {
                let mean = average(state("gradients"), gradient, 0);
                let square = average(state("squares"), gradient * gradient, 1);
                mean * mean_gain / ((square * square_gain).sqrt() + epsilon)
            };
            let step = match self {
                Rule::Adam => adam(EPSILON),
                Rule::Adamax => {
                    let (mean, peak) = (average(state("gradients"), gradient, 0), state("peaks"));
                    let size = gradient.relu() + (-gradient).relu() + EPSILON;
                    let fall = peak * (1.0 - BETAS[1]) as f32;
                    mean * mean_gain / gate.add(peak, (size - (peak - fall)).relu() - fall)
                }
                Rule::Sgd { momentum, decay } => {
                    let velocity = state("velocity");
                    let push = if is_norm(name, parameters) {
                        gradient
                    } else {
                        gradient + weight * decay
                    };
                    gate.add(velocity, push - velocity * (1.0 - momentum))
                }
                Rule::Lamb { .. } if weight.shape().len() < 2 => adam(LAMB_EPSILON),
                Rule::Lamb { decay } => {
                    let step = adam(LAMB_EPSILON) + weight * decay;
                    step * trust_ratio(weight, step)
                }
            };
            gate.add(weight, -(step * rate));
        }
    }
}

/// The weight's norm over the step's, or 1 if either is zero.
fn trust_ratio<'g>(weight: Tensor<'g>, step: Tensor<'g>) -> Tensor<'g> {
    let [weight, step] = [weight, step].map(sum_of_squares);
    let is_unset = (weight.equals(weight * 0.0) + step.equals(step * 0.0)).clamp(0.0, 1.0);
    (weight / step).sqrt().when(-is_unset + 1.0) + is_unset
}

/// Whether a parameter is of a layer whose weight is a vector, which only a norm's is.
fn is_norm(name: &str, parameters: &[Parameter]) -> bool {
    let layer = name.rsplit_once('.').map_or(name, |(layer, _)| layer);
    let is_scale = |other: &Parameter| {
        other.name.strip_suffix(".weight") == Some(layer) && other.tensor.shape().len() == 1
    };
    parameters.iter().any(is_scale)
}
