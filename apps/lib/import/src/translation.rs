//! Builds a program in a graph, one instruction after another.

use std::cell::Cell;

use xrun_engine::{Graph, Tensor};
use xrun_pt2::{Argument, ScalarType, TensorId, TensorMeta};

use crate::error::{Refusals, Translated, Unsupported, unsupported};
use crate::ops::{Call, integers};
use crate::program::{Instruction, Op, Program};
use crate::value::Value;
use crate::variables::Variables;

pub struct Translation<'g> {
    graph: &'g Graph,
    /// For each tensor. An empty one has none.
    values: Vec<Option<Value<'g>>>,
    pub variables: Variables<'g>,
}

impl<'g> Translation<'g> {
    /// It carries on with zeros for what it cannot translate, so that all such calls are found at once.
    pub fn new(
        graph: &'g Graph,
        program: &Program,
        inputs: Vec<(TensorId, Value<'g>)>,
        refusals: &mut Refusals,
    ) -> Self {
        let (mut values, mut variables) = (vec![None; program.tensors.len()], Variables::default());
        inputs.into_iter().for_each(|(tensor, value)| values[tensor] = Some(value));
        let users = program.users();
        for leaf in &program.leaves {
            values[leaf.tensor] =
                Some(variables.declare(graph, program, leaf, &users[leaf.tensor]));
        }

        let (tables, was_training) = (Cell::new(0), was_training(program));
        let is_read = program.reaching(program.results(), |_| true);
        for instruction @ Instruction { node, .. } in &program.instructions {
            let arguments = program.arguments(node);
            let call = Call {
                arguments,
                graph,
                mode: program.mode,
                was_training,
                values: &values,
                tables: &tables,
            };
            let was_sound = graph.check().is_ok();
            let results = translate(instruction, &call).and_then(|results| {
                graph.check().or_else(|error| {
                    if was_sound { unsupported(error.to_string()) } else { Ok(()) }
                })?;
                check_results(&call, &results, &is_read).map(|()| results)
            });
            let mut results =
                results.map_err(|why| refusals.add(node, why)).unwrap_or_default().into_iter();
            for &tensor in &node.results {
                let result = results.next().filter(|_| is_read[tensor]);
                let result = result.map(|it| finished(it, &program.tensors[tensor], instruction));
                let zeros = || Value::filled(graph, 0.0, &program.tensors[tensor].shape);
                values[tensor] = is_read[tensor].then(|| result.unwrap_or_else(zeros));
            }
        }
        Translation { graph, values, variables }
    }

    /// That of one of the program's results.
    pub fn value(&self, tensor: TensorId) -> Value<'g> {
        self.values[tensor].clone().unwrap_or_else(|| Value::new(self.graph.constant(f32::NAN)))
    }
}

fn translate<'g>(instruction: &Instruction, call: &Call<'_, 'g>) -> Translated<Vec<Value<'g>>> {
    match &instruction.op {
        Op::Call(rule) => {
            rule.apply(call).and_then(|results| call.check_all_read().map(|()| results))
        }
        Op::View(view) => Ok(vec![view.of(&call.x()?, call.shape())]),
        Op::Overwrite(view) => Ok(vec![view.overwrite(call, &call.x()?, &call.second()?)?]),
        Op::Moot => Ok(call
            .node
            .results
            .iter()
            .map(|&it| Value::filled(call.graph, 0.0, &call.tensors[it].shape))
            .collect()),
        Op::Unsupported(why) => Err(why.clone()),
    }
}

fn finished<'g>(result: Value<'g>, meta: &TensorMeta, by: &Instruction) -> Value<'g> {
    let is_view = matches!(by.op, Op::View(_));
    match meta.dtype {
        ScalarType::Bool => result,
        // In mixed precision an integer could otherwise be stored in 16 bits.
        dtype if !dtype.is_float() && is_view => result.map(Tensor::to_integers),
        dtype if !dtype.is_float() => result.map(|it| integers::wrapped(it, dtype)),
        _ if by.node.tracks_gradients => result,
        _ => result.map(Tensor::detach),
    }
}

/// PyTorch recorded the shape of each result, which is a check on every translation.
fn check_results(call: &Call, results: &[Value], is_read: &[bool]) -> Translated<()> {
    for (at, &tensor) in
        call.node.results.iter().enumerate().filter(|&(_, &tensor)| is_read[tensor])
    {
        let wanted = &call.tensors[tensor].shape;
        let given = results
            .get(at)
            .ok_or_else(|| Unsupported(format!("its result {} is not supported", at + 1)))?
            .shape();
        if given != wanted {
            return unsupported(format!(
                "it would give {given:?} here, and gives {wanted:?} in PyTorch"
            ));
        }
    }
    Ok(())
}

/// An export does not record the mode, but dropout and batch norms give it away if it has any.
fn was_training(program: &Program) -> Option<bool> {
    let arguments = program.export.nodes().iter().flat_map(|node| &node.arguments);
    let signs = arguments.filter_map(|(name, argument)| match (&**name, argument) {
        ("train" | "training", &Argument::Bool(flag)) => Some(flag),
        ("dropout_p", &Argument::Float(rate)) if rate > 0.0 => Some(true),
        _ => None,
    });
    signs.max()
}
