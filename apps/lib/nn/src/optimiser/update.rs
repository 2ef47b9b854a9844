//! One update of all weights, and the numbers that they have in common.

use xrun_engine::{Axis, Graph, Init, Tensor};

use super::step::Stepper;
use super::{Algorithm, Optimiser, OptimiserState, Parameter, RateSchedule, Variable, loss_scale};

/// An optimiser's update while it is being added to a graph.
pub struct Update<'g> {
    graph: &'g Graph,
    state: OptimiserState,
    scale: Option<Tensor<'g>>,
    /// With loss scaling, 1 if this update counts and 0 if it is skipped.
    is_finite: Option<Tensor<'g>>,
}

impl<'g> Update<'g> {
    /// The names of the optimiser's variables will start with `name/`.
    ///
    /// With `scales_loss`, which f16 needs, an update whose gradients are not all finite is skipped,
    /// and halves the scale; 2000 good ones in a row double it.
    pub fn new(graph: &'g Graph, name: &str, scales_loss: bool) -> Update<'g> {
        let state = OptimiserState { name: name.into(), variables: Vec::new() };
        let mut update = Update { graph, state, scale: None, is_finite: None };
        update.scale = scales_loss.then(|| update.variable("scale", &[], loss_scale::FIRST));
        update
    }

    /// What to take the gradients of.
    pub fn scaled(&self, loss: Tensor<'g>) -> Tensor<'g> {
        self.scale.map_or(loss, |scale| loss * scale)
    }

    /// The rate that a schedule gives this update. See [`OptimiserState::set_length`].
    pub fn rate(&mut self, schedule: &RateSchedule) -> Tensor<'g> {
        let updates = self.variable("updates", &[], 0.0);
        updates.assign(updates + 1.0);
        let length = self.variable("length", &[], 1.0);
        stored(schedule.rate(updates, length) * self.variable("rate_factor", &[], 1.0))
    }

    /// Assigns each parameter its next value. Its gradient is of the scaled loss, and is a sum
    /// over so many `batches`.
    pub fn apply(
        mut self,
        optimiser: Optimiser,
        rate: Tensor<'g>,
        parameters: &[Parameter<'g>],
        gradients: &[Tensor<'g>],
        batches: usize,
    ) -> OptimiserState {
        let graph = self.graph;
        let mean = graph.constant((batches as f32).recip());
        let factor = self.scale.map_or(mean, |scale| stored(mean / scale));
        // Unless the scale or LAMB asks for this, it is never computed.
        let squares = gradients.iter().map(|&gradient| sum_of_squares(gradient * factor));
        let norm = stored(squares.fold(graph.constant(0.0), |sum, next| sum + next).sqrt());
        if let Some(scale) = self.scale {
            let is_finite = stored((norm * 0.0).equals(graph.constant(0.0)));
            let counts = ["streak", "skipped"].map(|part| self.variable(part, &[], 0.0));
            loss_scale::adjust(scale, counts, is_finite);
            self.is_finite = Some(is_finite);
        }
        let factor = match optimiser.algorithm {
            Algorithm::Lamb => Some(stored(factor / norm.clamp(1.0, f32::INFINITY))),
            _ => (batches > 1 || self.scale.is_some()).then_some(factor),
        };

        let mut stepper =
            Stepper { optimiser, update: &mut self, parameters, corrections: [None; 2] };
        for (parameter, &gradient) in parameters.iter().zip(gradients) {
            stepper.descend(parameter, factor.map_or(gradient, |factor| gradient * factor), rate);
        }
        self.state
    }

    /// Declares a part of the optimiser's state.
    pub(super) fn variable(&mut self, part: &str, shape: &[usize], first: f32) -> Tensor<'g> {
        let name = self.state.part(part);
        self.state.variables.push(Variable { name: name.clone(), shape: shape.into() });
        self.graph.variable(&name, shape, Init::Fill(first))
    }

    /// Assigns to a variable unless this update is skipped, and gives its new value.
    pub(super) fn assign(&self, variable: Tensor<'g>, value: Tensor<'g>) -> Tensor<'g> {
        let choose = |is_finite| value.when(is_finite) + variable.when(-is_finite + 1.0);
        let value = self.is_finite.map_or(value, choose);
        variable.assign(value);
        value
    }
}

/// A single number that is stored, as a view's operand must be. The engine would otherwise work it
/// out again for each element of each weight.
pub(super) fn stored(number: Tensor) -> Tensor {
    number.reshape(&[])
}

/// It keeps the axes of `x`, each with length one.
pub(super) fn sum_of_squares(x: Tensor) -> Tensor {
    let axes: Vec<_> = (0..x.shape().len() as isize).map(Axis).collect();
    (x * x).sum(&axes)
}
