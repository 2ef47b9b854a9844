//! A learner that follows a [`Recipe`]. With one rank and no accumulation, the update is part of
//! the model's own graph, and the gradients are never copied into one vector.

use std::cmp::Reverse;

use xrun_engine::device::ALIGNMENT;
use xrun_engine::{Axis, Engine, Graph, Init, Options, StepId, Tensor};
use xrun_mpi::World;
use xrun_nn::Parameter;

use super::{Exchange, Gradients, Learner, LearnerError, Result, Share, Variable};
use crate::recipe::{Memory, Recipe};

/// What the updates of a [`Learner::following`] have come to.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LossScale {
    /// The factor on the loss.
    pub scale: f32,
    /// The updates left out because their gradients were not finite.
    pub skipped: u64,
}

impl Learner {
    /// Adds the backward pass to the graph of `loss`, and compiles it. Run the step that this gives
    /// before each [`Learner::update`]. The loss is a mean over this rank's samples, of which all
    /// ranks have equally many. Call [`Learner::set_length`] if the rate is not constant.
    pub fn following<'g>(
        recipe: &Recipe,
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

        let mut memory = Memory::new(graph, name, recipe);
        let loss = memory.scaled(loss);
        let (accumulation, flat_name) = (recipe.accumulation.get(), gradients.part("gradient"));
        let batches = accumulation.saturating_mul(world.size());
        let (step, update, memory) = if batches == 1 {
            let each = parameters.iter().map(|weight| loss.gradient(weight.tensor));
            recipe.update(&mut memory, &parameters, &each.collect::<Vec<_>>(), batches);
            (engine.compile(graph, options)?, None, memory.variables)
        } else {
            let new = super::gradients::joined(loss, &parameters);
            let flat = graph.variable(&flat_name, &new.shape(), Init::Fill(0.0));
            flat.assign(if accumulation > 1 { flat + new } else { new });
            let step = engine.compile(graph, options)?;
            let (update, memory) = compile_update(&gradients, recipe, batches, engine, options)?;
            (step, Some(update), memory)
        };
        let exchange = Exchange::Resident { accumulation: accumulation as u64, batches: 0 };
        Ok((Learner { gradients, update, memory, exchange, samples: 0 }, step))
    }

    /// Tells the schedule of a [`Recipe`] how many updates the whole run has.
    pub fn set_length(&self, engine: &mut Engine, updates: u64) -> Result<()> {
        Ok(engine.write(&self.gradients.part("length"), &[updates.max(1) as f32])?)
    }

    /// Multiplies the rates of a [`Recipe`] by this, in place of any factor before.
    pub fn set_rate_factor(&self, engine: &mut Engine, factor: f32) -> Result<()> {
        Ok(engine.write(&self.gradients.part("rate_factor"), &[factor])?)
    }

    /// The state of a [`Recipe`] that scales the loss.
    pub fn loss_scale(&self, engine: &mut Engine) -> Result<LossScale> {
        let mut read =
            |part| engine.read::<f32>(&self.gradients.part(part)).map(|values| values[0]);
        Ok(LossScale { scale: read("scale")?, skipped: read("skipped")? as u64 })
    }

    /// Counts a minibatch and, if it `is_due`, applies the gradients that all ranks have gathered.
    pub(super) fn update_resident(
        &mut self,
        engine: &mut Engine,
        world: &World,
        share: Share,
        is_due: bool,
    ) -> Result<()> {
        if share.own * world.size() != share.all {
            return Err(LearnerError::Shares(share.own * world.size(), share.all));
        }
        self.samples += share.all as u64;
        let (Some(update), true) = (self.update, is_due) else { return Ok(()) };
        let name = self.gradients.part("gradient");
        if engine.device().is_joined() {
            engine.all_reduce(&name, &name)?;
        } else if world.size() > 1 {
            super::rewrite(engine, &name, |gradient| Ok(world.all_reduce_sum(gradient)?))?;
        }
        Ok(engine.run(update)?)
    }
}

fn compile_update(
    gradients: &Gradients,
    recipe: &Recipe,
    batches: usize,
    engine: &mut Engine,
    options: &Options,
) -> Result<(StepId, Vec<Variable>)> {
    let (graph, flat_name) = (Graph::new(), gradients.part("gradient"));
    let flat = graph.variable(&flat_name, &[engine.length::<f32>(&flat_name)?], Init::Fill(0.0));
    let (mut parameters, mut parts, mut start) = (Vec::new(), Vec::new(), 0);
    for weight @ Variable { name, shape } in &gradients.weights {
        let tensor = graph.variable(name, shape, Init::Fill(0.0));
        parameters.push(Parameter { name: name.clone(), tensor });
        parts.push(flat.narrow(Axis(0), start..start + weight.elements()).reshape(shape));
        start += weight.elements();
    }
    let mut memory = Memory::new(&graph, &gradients.name, recipe);
    recipe.update(&mut memory, &parameters, &parts, batches);
    if recipe.accumulation.get() > 1 {
        flat.assign(graph.constant(0.0).broadcast(&flat.shape()));
    }
    Ok((engine.compile(&graph, options)?, memory.variables))
}
