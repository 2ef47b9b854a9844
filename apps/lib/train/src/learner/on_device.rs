//! A learner whose gradients stay on the device, where the ranks' devices are joined. With one rank
//! and no gradient accumulation, the update is part of the model's own graph, and the gradients
//! are never copied into one vector.

use std::cmp::Reverse;
use std::num::NonZeroUsize;

use xrun_engine::device::ALIGNMENT;
use xrun_engine::{Engine, Graph, Init, Options, StepId, Tensor};
use xrun_mpi::World;
use xrun_nn::{LossScale, Optimiser, Parameter, RateSchedule, Update};

use super::gradients::joined;
use super::{Exchange, Gradients, Learner, Result};

/// When and how a [`Learner::on_device`] updates the weights.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct UpdateConfig {
    /// How gradients move the weights.
    pub optimiser: Optimiser,
    /// Its rate in each update.
    pub schedule: RateSchedule,
    /// Gradient accumulation: the minibatches whose mean gradient makes one update.
    pub accumulation: NonZeroUsize,
    /// Whether the loss is scaled, as in [`Update::new`].
    pub scales_loss: bool,
}

impl UpdateConfig {
    /// An update after each minibatch, with no loss scaling.
    pub fn new(optimiser: Optimiser, schedule: RateSchedule) -> UpdateConfig {
        UpdateConfig { optimiser, schedule, accumulation: NonZeroUsize::MIN, scales_loss: false }
    }
}

impl Learner {
    /// Adds the backward pass to the graph of `loss`, and compiles it. Run the step that this gives
    /// before each [`Learner::update`]. The loss is a mean over this rank's samples, of which all
    /// ranks have equally many. Call [`Learner::set_length`] if the rate is not constant.
    pub fn on_device<'g>(
        config: &UpdateConfig,
        (name, loss, parameters): (&str, Tensor<'g>, &[Parameter<'g>]),
        engine: &mut Engine,
        world: &World,
        options: &Options,
    ) -> Result<(Learner, StepId)> {
        let graph = loss.graph();
        let mut parameters = parameters.to_vec();
        // Odd sizes go last, where they put no other tensor of the vector out of line.
        let aligned = ALIGNMENT / size_of::<f32>();
        parameters
            .sort_by_key(|weight| Reverse((weight.tensor.elements() | aligned).trailing_zeros()));
        let gradients = Gradients::named(name, &parameters);

        let mut update = Update::new(graph, name, config.scales_loss);
        let (loss, accumulation) = (update.scaled(loss), config.accumulation.get());
        let batches = accumulation.saturating_mul(world.size());
        let (step, update, optimiser) = if batches == 1 {
            let each: Vec<_> = parameters.iter().map(|each| loss.gradient(each.tensor)).collect();
            let rate = update.rate(&config.schedule);
            let optimiser = update.apply(config.optimiser, rate, &parameters, &each, batches);
            (engine.compile(graph, options)?, None, optimiser)
        } else {
            let new = joined(loss, &parameters);
            let flat = graph.variable(&gradients.part("gradient"), &new.shape(), Init::Fill(0.0));
            flat.assign(if accumulation > 1 { flat + new } else { new });
            let step = engine.compile(graph, options)?;

            let graph = Graph::new();
            let (flat, parameters, parts) = gradients.declare(&graph, engine)?;
            let mut update = Update::new(&graph, name, config.scales_loss);
            let rate = update.rate(&config.schedule);
            let optimiser = update.apply(config.optimiser, rate, &parameters, &parts, batches);
            if accumulation > 1 {
                flat.assign(graph.constant(0.0).broadcast(&flat.shape()));
            }
            (step, Some(engine.compile(&graph, options)?), optimiser)
        };
        let exchange = Exchange::OnDevice { accumulation: accumulation as u64, batches: 0 };
        Ok((Learner { gradients, update, optimiser, exchange, samples: 0 }, step))
    }

    /// Tells the schedule how many updates the whole run has.
    pub fn set_length(&self, engine: &mut Engine, updates: u64) -> Result<()> {
        Ok(self.optimiser.set_length(engine, updates)?)
    }

    /// Multiplies the schedule's rates by this, in place of any factor before.
    pub fn set_rate_factor(&self, engine: &mut Engine, factor: f32) -> Result<()> {
        Ok(self.optimiser.set_rate_factor(engine, factor)?)
    }

    /// The state of a learner that scales the loss.
    pub fn loss_scale(&self, engine: &mut Engine) -> Result<LossScale> {
        Ok(self.optimiser.loss_scale(engine)?)
    }
}
