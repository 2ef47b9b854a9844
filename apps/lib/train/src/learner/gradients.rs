//! All of a model's gradients as one vector, which is what ranks exchange.

use xrun_engine::{Axis, Engine, Error, Graph, Init, Tensor};
use xrun_nn::{Parameter, Variable};

/// The gradients that a graph leaves for a [`Learner`](crate::Learner).
pub struct Gradients {
    pub(super) name: String,
    pub(super) weights: Vec<Variable>,
}

impl Gradients {
    /// Makes the graph of `loss` store its gradients. The loss is a sum over this rank's samples,
    /// not their mean. `name` tells the learners of one engine apart.
    pub fn of<'g>(name: &str, loss: Tensor<'g>, parameters: &[Parameter<'g>]) -> Gradients {
        let gradients = Gradients::named(name, parameters);
        loss.graph().output(&gradients.part("gradient"), joined(loss, parameters));
        gradients
    }

    pub(super) fn named(name: &str, parameters: &[Parameter]) -> Gradients {
        Gradients { name: name.into(), weights: parameters.iter().map(Variable::from).collect() }
    }

    /// The name under which the engine or a checkpoint keeps a part of this learner.
    pub(super) fn part(&self, part: &str) -> String {
        format!("{}/{part}", self.name)
    }

    /// The weights as one vector, in the order of their gradients.
    pub(super) fn read_weights(&self, engine: &mut Engine) -> Result<Vec<f32>, Error> {
        let mut flat = Vec::new();
        for weight in &self.weights {
            flat.extend(engine.read::<f32>(&weight.name)?);
        }
        Ok(flat)
    }

    pub(super) fn write_weights(&self, engine: &mut Engine, mut flat: &[f32]) -> Result<(), Error> {
        for weight in &self.weights {
            let values;
            (values, flat) = flat.split_at(weight.elements());
            engine.write(&weight.name, values)?;
        }
        Ok(())
    }

    /// Declares the vector and the weights in a graph for the update alone, and gives them with
    /// each weight's part of the vector.
    pub(super) fn declare<'g>(
        &self,
        graph: &'g Graph,
        engine: &Engine,
    ) -> Result<(Tensor<'g>, Vec<Parameter<'g>>, Vec<Tensor<'g>>), Error> {
        let zeros = |name: &str, shape: &[usize]| graph.variable(name, shape, Init::Fill(0.0));
        // This fails unless the model is compiled, which must be what gives the weights their values.
        let flat = zeros(&self.part("gradient"), &[engine.length::<f32>(&self.part("gradient"))?]);
        let (mut parameters, mut parts, mut start) = (Vec::new(), Vec::new(), 0);
        for weight @ Variable { name, shape, .. } in &self.weights {
            parameters.push(Parameter { name: name.clone(), tensor: zeros(name, shape) });
            parts.push(flat.narrow(Axis(0), start..start + weight.elements()).reshape(shape));
            start += weight.elements();
        }
        Ok((flat, parameters, parts))
    }
}

/// The gradients of `loss`, one after another.
pub(super) fn joined<'g>(loss: Tensor<'g>, parameters: &[Parameter<'g>]) -> Tensor<'g> {
    let flat = |&Parameter { tensor, .. }: &Parameter<'g>| {
        loss.gradient(tensor).reshape(&[tensor.elements()])
    };
    loss.graph().join(&parameters.iter().map(flat).collect::<Vec<_>>(), Axis(0))
}
