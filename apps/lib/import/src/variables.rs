//! The engine's variables for a program's leaves, each laid out as the op that reads it wants.

use xrun_engine::{DType, Engine, Graph, Init, Tensor};
use xrun_pt2::{Argument, Array};

use crate::WHOLE_NUMBERS;
use crate::error::Error;
use crate::program::{Instruction, Leaf, Program, Source};
use crate::value::{Value, identity, inverse, moved, permuted};

const FILTERS: &str =
    "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d convolution";
const PRODUCTS: &str = "linear addmm";

#[derive(Default)]
pub struct Variables<'g>(pub Vec<Variable<'g>>);

pub struct Variable<'g> {
    pub leaf: Leaf,
    pub tensor: Tensor<'g>,
    /// PyTorch's axes, as they lie in it.
    pub order: Vec<usize>,
}

impl<'g> Variables<'g> {
    pub fn declare(
        &mut self,
        graph: &'g Graph,
        program: &Program,
        leaf: &Leaf,
        users: &[&Instruction],
    ) -> Value<'g> {
        let shape = &program.tensors[leaf.tensor].shape;
        // One number everywhere needs no memory. A constant that was refused has none.
        if let Source::Folded(numbers) = &leaf.source
            && numbers.windows(2).all(|pair| pair[0].to_bits() == pair[1].to_bits())
        {
            return Value::filled(graph, numbers.first().map_or(0.0, |&number| number), shape);
        }
        let wanted = users.iter().find_map(|user| wanted_order(leaf, shape.len(), user));
        let order = wanted.unwrap_or_else(|| identity(shape.len()));
        // What only matmuls read, and no step changes, need not be cast in each.
        let is_operand = leaf.is_constant()
            && !users.is_empty()
            && users
                .iter()
                .all(|user| user.calls(PRODUCTS) || user.calls(FILTERS) && is_dense(user));
        let dtype = if is_operand { graph.operand_type() } else { DType::F32 };
        let tensor =
            graph.typed_variable(&leaf.name, dtype, &permuted(shape, &order), Init::Fill(0.0));
        let value = Value::laid_out(tensor, shape, &order);
        self.0.push(Variable { leaf: leaf.clone(), tensor, order });
        value
    }

    /// Gives them their first values.
    pub fn load(&self, program: &Program, engine: &mut Engine) -> Result<(), Error> {
        for Variable { leaf, order, .. } in &self.0 {
            let numbers = program.numbers(leaf, order);
            let is_integer = !program.tensors[leaf.tensor].dtype.is_float();
            if is_integer && numbers.iter().any(|number| number.abs() >= WHOLE_NUMBERS as f32) {
                let why = format!(
                    "`{}` holds integers of 2^24 or more, which the engine would round",
                    leaf.name
                );
                return Err(Error::Model(program.export.path().into(), why));
            }
            engine.write_floats(&leaf.name, &numbers)?;
        }
        Ok(())
    }
}

impl Variable<'_> {
    /// Its numbers after the steps so far, in PyTorch's order.
    pub fn read(&self, engine: &mut Engine) -> Result<Vec<f32>, Error> {
        let numbers = engine.read::<f32>(&self.leaf.name)?;
        Ok(Array::of(&numbers, &self.tensor.shape()).permute(&inverse(&self.order)).to_floats())
    }
}

/// Depthwise convolutions work in f32.
fn is_dense(convolution: &Instruction) -> bool {
    convolution.argument("groups").is_none_or(|groups| *groups == Argument::Int(1))
}

/// A convolution wants its inputs' channels last, and so does a matmul by a weight on the right.
fn wanted_order(leaf: &Leaf, rank: usize, user: &Instruction) -> Option<Vec<usize>> {
    let is = |name| user.tensor(name) == Some(leaf.tensor);
    let is_filter = user.calls(FILTERS) && is("weight");
    let is_factor = user.calls("matmul mm addmm") && (is("other") || is("mat2"));
    match rank {
        2 if is_factor => Some(vec![1, 0]),
        3.. if is_filter => Some(moved(rank, 1, rank - 1)),
        _ => None,
    }
}
