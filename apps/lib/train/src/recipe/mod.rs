//! Training whose whole state is on the device, so that no step waits for the host.

mod rule;
mod schedule;

use std::num::NonZeroUsize;

use xrun_engine::{Axis, Graph, Init, Tensor};
use xrun_nn::Parameter;

use crate::learner::Variable;
pub use rule::Rule;
pub use schedule::{Decay, Plateau, Schedule};

/// These two are the defaults of PyTorch's `GradScaler`.
const FIRST_SCALE: f32 = 65536.0;
const UPDATES_TO_DOUBLE: f32 = 2000.0;

/// How gradients become updates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recipe {
    /// The optimiser.
    pub rule: Rule,
    /// Its rate in each update.
    pub schedule: Schedule,
    /// The minibatches whose mean gradient makes one update.
    pub accumulation: NonZeroUsize,
    /// Whether the loss is multiplied by a scale, as f16 needs. An update whose gradients are not
    /// all finite is then left out, and halves the scale; 2000 good ones in a row double it.
    pub scales_loss: bool,
}

/// The variables that a learner has in one graph.
pub(crate) struct Memory<'g> {
    graph: &'g Graph,
    learner: String,
    pub variables: Vec<Variable>,
    scale: Option<Tensor<'g>>,
}

impl<'g> Memory<'g> {
    pub fn new(graph: &'g Graph, learner: &str, recipe: &Recipe) -> Memory<'g> {
        let mut memory =
            Memory { graph, learner: learner.into(), variables: Vec::new(), scale: None };
        memory.scale = recipe.scales_loss.then(|| memory.variable("scale", &[], FIRST_SCALE));
        memory
    }

    /// What to take the gradients of.
    pub fn scaled(&self, loss: Tensor<'g>) -> Tensor<'g> {
        self.scale.map_or(loss, |scale| loss * scale)
    }

    fn variable(&mut self, part: &str, shape: &[usize], first: f32) -> Tensor<'g> {
        let name = format!("{}/{part}", self.learner);
        self.variables.push(Variable { name: name.clone(), shape: shape.into() });
        self.graph.variable(&name, shape, Init::Fill(first))
    }
}

/// Whether this update counts, as 1 or 0. Without loss scaling, all do.
#[derive(Clone, Copy)]
struct Gate<'g>(Option<Tensor<'g>>);

impl<'g> Gate<'g> {
    /// Adds to a variable if the update counts, and gives its new value.
    fn add(self, variable: Tensor<'g>, change: Tensor<'g>) -> Tensor<'g> {
        let after = variable + self.0.map_or(change, |is_open| change.when(is_open));
        variable.assign(after);
        after
    }
}

impl Recipe {
    /// Adds one update to the graph. Each gradient is of the scaled loss, summed over `batches`.
    pub(crate) fn update<'g>(
        &self,
        memory: &mut Memory<'g>,
        parameters: &[Parameter<'g>],
        gradients: &[Tensor<'g>],
        batches: usize,
    ) {
        let share = memory.graph.constant((batches as f32).recip());
        let factor = memory.scale.map_or(share, |scale| once(share / scale));
        // Unless the rule or the scale asks for this, it is never computed.
        let squares = gradients.iter().map(|&gradient| sum_of_squares(gradient * factor));
        let norm = once(squares.fold(memory.graph.constant(0.0), |sum, next| sum + next).sqrt());
        let gate = Gate(memory.scale.map(|scale| adjust_scale(memory, scale, norm)));

        let updates = memory.variable("updates", &[], 0.0);
        updates.assign(updates + 1.0);
        let length = memory.variable("length", &[], 1.0);
        let rate = self.schedule.rate(updates, length) * memory.variable("rate_factor", &[], 1.0);
        let shared = rule::Shared { rate, factor, norm, gate };
        self.rule.update(memory, shared, parameters, gradients);
    }
}

/// Moves the scale on, and gives 1 if the gradients' norm is finite, else 0.
fn adjust_scale<'g>(memory: &mut Memory<'g>, scale: Tensor<'g>, norm: Tensor<'g>) -> Tensor<'g> {
    let graph = memory.graph;
    let is_finite = once((norm * 0.0).equals(graph.constant(0.0)));
    let [streak, skipped] = ["streak", "skipped"].map(|part| memory.variable(part, &[], 0.0));
    let longer = (streak + 1.0) * is_finite;
    let doubles = longer.equals(graph.constant(UPDATES_TO_DOUBLE));
    streak.assign(longer - doubles * UPDATES_TO_DOUBLE);
    scale.assign(scale * ((is_finite + 1.0) * 0.5 + doubles));
    skipped.assign(skipped + 1.0 - is_finite);
    is_finite
}

/// A single number that is stored, as a view's operand must be. The engine would otherwise work it
/// out again for each element of each weight.
fn once(number: Tensor) -> Tensor {
    number.reshape(&[])
}

/// It keeps the axes of `x`, each with length one.
fn sum_of_squares(x: Tensor) -> Tensor {
    let axes: Vec<_> = (0..x.shape().len() as isize).map(Axis).collect();
    (x * x).sum(&axes)
}
