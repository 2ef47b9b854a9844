//! All of a model's gradients as one vector, which is what ranks exchange.

use xrun_engine::{Axis, DType, Engine, Error, Graph, Init, Options, StepId, Tensor};
use xrun_nn::Parameter;

use crate::Optimiser;

/// The name and shape of a variable in the engine.
pub struct Variable {
    pub name: String,
    pub shape: Vec<usize>,
}

impl Variable {
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }
}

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
        let variable = |Parameter { name, tensor }: &Parameter| Variable {
            name: name.clone(),
            shape: tensor.shape(),
        };
        Gradients { name: name.into(), weights: parameters.iter().map(variable).collect() }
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

    /// Compiles the step that applies the mean gradient, and lists the optimiser's variables.
    pub(super) fn compile_update(
        &self,
        engine: &mut Engine,
        optimiser: Optimiser,
        options: &Options,
    ) -> Result<(StepId, Vec<Variable>), Error> {
        // This fails unless the model is compiled, which must be what gives the weights their values.
        let length = engine.length::<f32>(&self.part("gradient"))?;
        let graph = Graph::new();
        let zeros = |name: &str, shape: &[usize]| graph.variable(name, shape, Init::Fill(0.0));
        let flat = zeros(&self.part("gradient"), &[length]);
        let samples = graph.input(&self.part("samples"), DType::F32, &[]);
        let (mut memory, mut start) = (Vec::new(), 0);
        for weight in &self.weights {
            let end = start + weight.elements();
            let gradient = flat.narrow(Axis(0), start..end).reshape(&weight.shape) / samples;
            optimiser.update(zeros(&weight.name, &weight.shape), gradient, |kind, shape| {
                let name = self.part(&format!("{kind}/{}", weight.name));
                memory.push(Variable { name: name.clone(), shape: shape.into() });
                zeros(&name, shape)
            });
            start = end;
        }
        Ok((engine.compile(&graph, options)?, memory))
    }
}

/// The gradients of `loss`, one after another.
pub(super) fn joined<'g>(loss: Tensor<'g>, parameters: &[Parameter<'g>]) -> Tensor<'g> {
    let flat = |&Parameter { tensor, .. }: &Parameter<'g>| {
        loss.gradient(tensor).reshape(&[tensor.elements()])
    };
    loss.graph().join(&parameters.iter().map(flat).collect::<Vec<_>>(), Axis(0))
}
