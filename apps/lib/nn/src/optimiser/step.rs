//! The arithmetic for one weight. It reads the weight, its gradient and its state in a single pass;
//! LAMB, which needs norms first, takes a second.

use xrun_engine::Tensor;

use super::update::{Update, stored, sum_of_squares};
use super::{Algorithm, Exempt, MomentForm, Optimiser, Parameter};

pub(super) struct Stepper<'a, 'g> {
    pub optimiser: Optimiser,
    pub update: &'a mut Update<'g>,
    pub parameters: &'a [Parameter<'g>],
    /// For each moment that is kept by increments, `1 / (1 - βᵗ)`, which corrects its bias.
    pub corrections: [Option<Tensor<'g>>; 2],
}

impl<'g> Stepper<'_, 'g> {
    /// Moves a weight against its gradient.
    pub fn descend(&mut self, parameter: &Parameter<'g>, gradient: Tensor<'g>, rate: Tensor<'g>) {
        let (Optimiser { algorithm, weight_decay, .. }, weight) =
            (self.optimiser, parameter.tensor);
        let is_exempt = self.is_exempt(parameter);
        let decayed =
            |x| if is_exempt || weight_decay == 0.0 { x } else { x + weight * weight_decay };
        let step = match algorithm {
            Algorithm::Sgd => decayed(gradient),
            Algorithm::Momentum(momentum) => {
                let velocity = self.state("velocity", parameter, &weight.shape());
                let next = match self.optimiser.form {
                    MomentForm::Sum => decayed(velocity * momentum + gradient),
                    MomentForm::Increment => {
                        velocity + (decayed(gradient) - velocity * (1.0 - momentum))
                    }
                };
                self.update.assign(velocity, next)
            }
            Algorithm::Adamax => decayed(self.adamax(parameter, gradient)),
            Algorithm::Lamb if !is_exempt => {
                let step = decayed(self.adam(parameter, gradient));
                step * trust_ratio(weight, step)
            }
            Algorithm::Adam | Algorithm::Lamb => decayed(self.adam(parameter, gradient)),
        };
        self.update.assign(weight, weight - rate * step);
    }

    fn adam(&mut self, parameter: &Parameter, gradient: Tensor<'g>) -> Tensor<'g> {
        let mean = self.moment(0, parameter, gradient);
        let square = self.moment(1, parameter, gradient * gradient);
        mean / (square.sqrt() + self.optimiser.epsilon)
    }

    fn adamax(&mut self, parameter: &Parameter, gradient: Tensor<'g>) -> Tensor<'g> {
        let mean = self.moment(0, parameter, gradient);
        let peak = self.state("peaks", parameter, &gradient.shape());
        let size = gradient.relu() + (-gradient).relu() + self.optimiser.epsilon;
        let fall = peak * (1.0 - self.optimiser.betas[1]) as f32;
        mean / self.update.assign(peak, peak + ((size - (peak - fall)).relu() - fall))
    }

    /// Adam's first or second moment, over the same average of ones, which corrects its bias.
    fn moment(&mut self, index: usize, parameter: &Parameter, value: Tensor<'g>) -> Tensor<'g> {
        let (kind, one) = (["gradients", "squares"][index], value.graph().constant(1.0));
        let moment = self.state(kind, parameter, &value.shape());
        if self.optimiser.form == MomentForm::Sum {
            let ones = self.state(&format!("{kind}_steps"), parameter, &[]);
            return self.average(index, moment, value) / self.average(index, ones, one);
        }
        let correction = self.corrections[index].unwrap_or_else(|| {
            let ones = self.update.variable(&format!("filled_{index}"), &[], 0.0);
            stored(one / self.average(index, ones, one))
        });
        self.corrections[index] = Some(correction);
        self.average(index, moment, value) * correction
    }

    /// Moves a running average on, with the first or second beta.
    fn average(&self, index: usize, average: Tensor<'g>, value: Tensor<'g>) -> Tensor<'g> {
        let beta = self.optimiser.betas[index];
        let next = match self.optimiser.form {
            MomentForm::Sum => average * beta as f32 + value,
            MomentForm::Increment => average + (value - average) * (1.0 - beta) as f32,
        };
        self.update.assign(average, next)
    }

    fn state(&mut self, kind: &str, parameter: &Parameter, shape: &[usize]) -> Tensor<'g> {
        self.update.variable(&format!("{kind}/{}", parameter.name), shape, 0.0)
    }

    fn is_exempt(&self, Parameter { name, tensor }: &Parameter) -> bool {
        match self.optimiser.exempt {
            Exempt::Nothing => false,
            Exempt::Norms => is_norm(name, self.parameters),
            Exempt::NormsAndBiases => tensor.shape().len() < 2,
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
