//! The optimiser and its settings. It is part of a graph, so no step waits for the host.

mod loss_scale;
mod state;
mod step;
mod update;

use xrun_engine::Tensor;

use super::{Parameter, RateSchedule};
pub use loss_scale::LossScale;
pub use state::{OptimiserState, Variable};
pub use update::Update;

/// How gradients move weights. The defaults are PyTorch's, or for LAMB NVIDIA's, with no weight decay.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(alias = "optimizer")]
pub struct Optimiser {
    algorithm: Algorithm,
    betas: [f64; 2],
    epsilon: f32,
    weight_decay: f32,
    exempt: Exempt,
    form: MomentForm,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Algorithm {
    Sgd,
    Momentum(f32),
    Adam,
    Adamax,
    Lamb,
}

/// The parameters that get neither weight decay nor LAMB's trust ratio.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exempt {
    /// None is spared.
    Nothing,
    /// The scales and shifts of norm layers.
    Norms,
    /// All with fewer than two axes.
    NormsAndBiases,
}

/// How the velocity and Adam's moments are kept. The forms give the same steps but for rounding,
/// and Adam's state in one cannot be resumed in the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MomentForm {
    /// As a decayed sum, `β·m + g`. This is momentum's default.
    Sum,
    /// By adding the change, which for Adam is `(1 - β)(g - m)`. This is Adam's default.
    Increment,
}

impl Optimiser {
    /// Plain SGD, which keeps no state.
    pub const SGD: Optimiser = Optimiser { algorithm: Algorithm::Sgd, ..Optimiser::ADAM };
    /// Adam (Kingma and Ba, 2015).
    pub const ADAM: Optimiser = Optimiser {
        algorithm: Algorithm::Adam,
        betas: [0.9, 0.999],
        epsilon: 1e-8,
        weight_decay: 0.0,
        exempt: Exempt::Nothing,
        form: MomentForm::Increment,
    };
    /// From the same paper: Adam with a decaying maximum in place of the root mean square.
    pub const ADAMAX: Optimiser = Optimiser { algorithm: Algorithm::Adamax, ..Optimiser::ADAM };
    /// LAMB (You et al., 2020), after the gradients are clipped to a joint norm of 1.
    pub const LAMB: Optimiser = Optimiser {
        algorithm: Algorithm::Lamb,
        epsilon: 1e-6,
        exempt: Exempt::NormsAndBiases,
        ..Optimiser::ADAM
    };

    /// SGD in which each update hands this fraction of the velocity to the next.
    pub const fn momentum(momentum: f32) -> Optimiser {
        Optimiser { algorithm: Algorithm::Momentum(momentum), ..Self::SGD.form(MomentForm::Sum) }
    }

    /// Sets the decay of the mean gradient, and of its size, for Adam, Adamax and LAMB.
    pub const fn betas(self, betas: [f64; 2]) -> Optimiser {
        Optimiser { betas, ..self }
    }

    /// Sets what those add to the gradient's size before they divide by it.
    pub const fn epsilon(self, epsilon: f32) -> Optimiser {
        Optimiser { epsilon, ..self }
    }

    /// Sets the fraction of a weight that SGD adds to its gradient, and the others to their step.
    pub const fn weight_decay(self, weight_decay: f32, exempt: Exempt) -> Optimiser {
        Optimiser { weight_decay, exempt, ..self }
    }

    /// Sets how the moments are kept.
    pub const fn form(self, form: MomentForm) -> Optimiser {
        Optimiser { form, ..self }
    }

    /// Makes each run of the graph of `loss` update the parameters. For a schedule, loss scaling,
    /// gradient accumulation or a second optimiser in one engine, see [`Update`].
    pub fn minimise<'g>(self, loss: Tensor<'g>, parameters: &[Parameter<'g>], rate: Tensor<'g>) {
        let gradients: Vec<_> = parameters.iter().map(|each| loss.gradient(each.tensor)).collect();
        Update::new(loss.graph(), "optimiser", false).apply(self, rate, parameters, &gradients, 1);
    }
}
