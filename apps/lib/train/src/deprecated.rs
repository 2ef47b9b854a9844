//! Earlier names, each for the very same item as its new one, and earlier descriptions of an
//! optimiser, each of which converts to an [`xrun_nn::Optimiser`].

#![allow(deprecated)]

use std::num::NonZeroUsize;

use xrun_engine::{Engine, Options, StepId, Tensor};
use xrun_mpi::World;
use xrun_nn::{Exempt, MomentForm, Parameter};

use crate::{Gradients, Learner, LearnerError, Method, UpdateConfig};

// rustdoc's JSON does not follow a re-export into another crate, so cargo-semver-checks would take
// these items for missing. rustdoc alone is given their source files, and so their real signatures.
#[cfg(doc)]
#[path = "../../nn/src/loss.rs"]
mod loss;
#[cfg(doc)]
#[path = "../../nn/src/optimiser/loss_scale.rs"]
mod loss_scale;
#[cfg(doc)]
#[path = "../../nn/src/schedule.rs"]
mod schedule;
#[cfg(not(doc))]
use {xrun_nn as loss, xrun_nn as loss_scale, xrun_nn as schedule};

#[deprecated = "use the same name in `xrun_nn`"]
pub use loss::{
    Mixup, cross_entropy, dice_loss, mean_squared_error, one_hot, pretraining_loss,
    smoothed_cross_entropy,
};
#[deprecated = "use `SampleMetrics` and `sample_metrics` in `xrun_nn`"]
pub use loss::{SampleMetrics as Marks, sample_metrics as mark};
#[deprecated = "use `xrun_nn::LossScale`"]
pub use loss_scale::LossScale;
#[deprecated = "use `Plateau`, `RateDecay` and `RateSchedule` in `xrun_nn`"]
pub use schedule::{Plateau, RateDecay as Decay, RateSchedule as Schedule};

#[deprecated = "use `BatchSize` and `Replication`"]
pub use crate::{BatchSize as Share, Replication as Holder};

/// Moves each weight against its gradient, by `rate` times that gradient.
#[deprecated = "use `xrun_nn::Optimiser::SGD.minimise`"]
pub fn sgd<'g>(loss: Tensor<'g>, weights: impl IntoIterator<Item = Tensor<'g>>, rate: Tensor<'g>) {
    let unnamed = weights.into_iter().map(|tensor| Parameter { name: String::new(), tensor });
    xrun_nn::Optimiser::SGD.minimise(loss, &unnamed.collect::<Vec<_>>(), rate);
}

/// SGD with momentum, or Adam with an epsilon of 1e-6, at a constant rate.
#[deprecated = "use `xrun_nn::Optimiser`"]
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Optimiser {
    Momentum { rate: f32, momentum: f32 },
    Adam { rate: f32, betas: [f32; 2] },
}

/// An optimiser without its rate. SGD does not decay norms, and LAMB neither norms nor biases.
#[deprecated = "use `xrun_nn::Optimiser`"]
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Rule {
    Adam,
    Adamax,
    Sgd { momentum: f32, decay: f32 },
    Lamb { decay: f32 },
}

/// An [`UpdateConfig`] with a [`Rule`] for its optimiser.
#[deprecated = "use `UpdateConfig`"]
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Recipe {
    pub rule: Rule,
    pub schedule: Schedule,
    pub accumulation: NonZeroUsize,
    pub scales_loss: bool,
}

impl From<Recipe> for UpdateConfig {
    fn from(Recipe { rule, schedule, accumulation, scales_loss }: Recipe) -> UpdateConfig {
        use xrun_nn::Optimiser;
        let optimiser = match rule {
            Rule::Adam => Optimiser::ADAM,
            Rule::Adamax => Optimiser::ADAMAX,
            Rule::Sgd { momentum, decay } => Optimiser::momentum(momentum)
                .weight_decay(decay, Exempt::Norms)
                .form(MomentForm::Increment),
            Rule::Lamb { decay } => Optimiser::LAMB.weight_decay(decay, Exempt::NormsAndBiases),
        };
        UpdateConfig { optimiser, schedule, accumulation, scales_loss }
    }
}

impl Learner {
    /// [`Learner::on_host`] for an [`Optimiser`].
    #[deprecated = "use `Learner::on_host`"]
    pub fn new(
        engine: &mut Engine,
        gradients: Gradients,
        optimiser: Optimiser,
        method: Method,
        options: &Options,
    ) -> Result<Learner, LearnerError> {
        let (optimiser, rate) = match optimiser {
            Optimiser::Momentum { rate, momentum } => {
                (xrun_nn::Optimiser::momentum(momentum), rate)
            }
            Optimiser::Adam { rate, betas } => {
                (xrun_nn::Optimiser::ADAM.betas(betas.map(f64::from)).epsilon(1e-6), rate)
            }
        };
        let optimiser = (optimiser.form(MomentForm::Sum), rate);
        Learner::on_host(engine, gradients, optimiser, method, options)
    }

    /// [`Learner::on_device`] for a [`Recipe`].
    #[deprecated = "use `Learner::on_device`"]
    pub fn following<'g>(
        recipe: &Recipe,
        model: (&str, Tensor<'g>, &[Parameter<'g>]),
        engine: &mut Engine,
        world: &World,
        options: &Options,
    ) -> Result<(Learner, StepId), LearnerError> {
        Learner::on_device(&(*recipe).into(), model, engine, world, options)
    }

    /// The same as [`Learner::synchronise`].
    #[deprecated = "use `Learner::synchronise`"]
    pub fn meet(&mut self, engine: &mut Engine, world: &World) -> Result<(), LearnerError> {
        self.synchronise(engine, world)
    }
}
