//! A model in a graph: what it takes, gives and trains.

use std::collections::HashSet;

use xrun_engine::{Engine, Graph, Tensor};
use xrun_nn::Parameter;
use xrun_pt2::{Export, Role, ScalarType, TensorId};

use crate::error::{Error, Refusals};
use crate::magnitudes::input_limit;
use crate::passes::{self, Counters};
use crate::program::Program;
use crate::translation::Translation;
use crate::value::Value;
use crate::variables::{Variable, Variables};
use crate::{Input, Mode};

/// An exported model, built in a graph.
pub struct Model<'g> {
    pub(crate) program: Program<'g>,
    pub(crate) variables: Variables<'g>,
    pub(crate) counters: Counters,
    inputs: Vec<Input>,
    outputs: Vec<Output<'g>>,
    parameters: Vec<Parameter<'g>>,
}

/// A tensor that `forward` gives.
#[derive(Clone)]
#[non_exhaustive]
pub struct Output<'g> {
    /// Its key or number in what `forward` returns, or `output` if it is alone.
    pub name: String,
    /// The type that PyTorch gives it.
    pub dtype: ScalarType,
    /// In PyTorch's order of axes.
    pub shape: Vec<usize>,
    tensor: TensorId,
    value: Value<'g>,
}

impl<'g> Output<'g> {
    /// With PyTorch's axes.
    pub fn tensor(&self) -> Tensor<'g> {
        self.value.plain()
    }

    /// With one of its axes moved to the end. For an image's channels that costs nothing.
    ///
    /// # Panics
    /// If it has no such axis.
    pub fn with_axis_last(&self, axis: usize) -> Tensor<'g> {
        self.value.move_axis(axis, self.shape.len() - 1).plain()
    }
}

impl<'g> Model<'g> {
    /// Adds the forward pass to a graph, with the updates of buffers such as running statistics. The
    /// graph should be [simplified](Graph::simplified), or the step may copy more than it need.
    pub fn new(graph: &'g Graph, export: &'g Export, mode: Mode) -> Result<Model<'g>, Error> {
        let (mut program, mut refusals) = (Program::new(export, mode)?, Refusals::default());
        let counters = passes::simplify(&mut program, &mut refusals)?;
        let users = program.users();
        let given =
            export.inputs().iter().filter(|input| program.tensors[input.tensor].elements() > 0);
        let (tensors, mut inputs): (Vec<_>, Vec<_>) =
            given.map(|named| (named.tensor, Input::new(&program, &users, named))).unzip();
        let limit = input_limit(
            &program,
            &Vec::from_iter(tensors.iter().copied().zip(&inputs)),
            &mut refusals,
        );
        inputs.iter_mut().for_each(|input| input.limit = limit);
        let values =
            tensors.into_iter().zip(inputs.iter().map(|input| input.declare(graph))).collect();
        let translation = Translation::new(graph, &program, values, &mut refusals);
        if !refusals.is_empty() {
            return Err(Error::Ops(export.path().into(), refusals));
        } else if program.outputs.is_empty() {
            return Err(Error::Model(
                export.path().into(),
                "forward returns no tensor; let it return its output or loss".into(),
            ));
        }

        let output = |(name, tensor): &(String, TensorId)| {
            let (meta, value) = (&program.tensors[*tensor], translation.value(*tensor));
            Output {
                name: name.clone(),
                dtype: meta.dtype,
                shape: meta.shape.clone(),
                tensor: *tensor,
                value,
            }
        };
        let outputs = program.outputs.iter().map(output).collect();
        for Variable { leaf, tensor, order } in &translation.variables.0 {
            if let Some(updated) = leaf.updated {
                let shape = &program.tensors[leaf.tensor].shape;
                tensor.assign(translation.value(updated).expand(shape).in_order(order));
            }
        }
        let variables = translation.variables;
        let parameters = parameters(&variables, |_| true);
        Ok(Model { program, variables, counters, inputs, outputs, parameters })
    }

    /// The tensors that `forward` takes, in its order.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// The tensors that it gives. There is at least one.
    pub fn outputs(&self) -> &[Output<'g>] {
        &self.outputs
    }

    /// What can be trained; in inference, nothing. Layers that were joined share one, named `a+b`.
    pub fn parameters(&self) -> &[Parameter<'g>] {
        &self.parameters
    }

    /// Those that get a gradient from one output. PyTorch's optimisers leave the others alone.
    pub fn parameters_of(&self, output: &Output) -> Vec<Parameter<'g>> {
        let reaches = self.program.gradients_of(output.tensor);
        parameters(&self.variables, |tensor| reaches[tensor])
    }

    /// The names of the export's parameters that require a gradient, and get none from one output.
    pub fn untrained_by(&self, output: &Output) -> Vec<&str> {
        let (program, reaches) = (&self.program, self.program.gradients_of(output.tensor));
        let reached = program.leaves.iter().filter(|leaf| reaches[leaf.tensor]);
        let reached: HashSet<_> = reached.flat_map(|leaf| leaf.stored()).collect();
        let all = program.export.stored().iter().zip(&program.ties);
        all.filter(|(stored, first)| stored.role == Role::Parameter && !reached.contains(first))
            .map(|(stored, _)| &*stored.name)
            .collect()
    }

    /// Writes the weights and constants, once the graph has been compiled.
    pub fn load(&self, engine: &mut Engine) -> Result<(), Error> {
        self.variables.load(&self.program, engine)
    }
}

fn parameters<'g>(
    variables: &Variables<'g>,
    is_wanted: impl Fn(TensorId) -> bool,
) -> Vec<Parameter<'g>> {
    let trained = variables.0.iter().filter(|it| it.leaf.is_trained && is_wanted(it.leaf.tensor));
    trained.map(|it| Parameter { name: it.leaf.name.clone(), tensor: it.tensor }).collect()
}
