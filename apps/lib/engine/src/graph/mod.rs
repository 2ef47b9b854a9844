//! One step of a computation, as a graph with static shapes.

mod activations;
pub(crate) mod node;
mod noise;
mod tensor;
mod variable;

use std::cell::RefCell;

use crate::device::DType;
use crate::ops::{Elementwise, Op};
use node::{Assignment, Ir, Node};
pub use tensor::{Axis, Tensor};
pub use variable::Init;
pub(crate) use variable::Variable;

/// A graph that cannot be computed, such as a sum of tensors whose shapes differ.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct GraphError(pub(crate) String);

/// A step under construction: it reads variables, computes, and assigns to variables. Every read
/// sees the value from before the step.
///
/// Building never fails, so that a model reads like its formulas. The first mistake is kept, and
/// [`Engine::compile`](crate::Engine::compile) returns it.
#[derive(Default)]
pub struct Graph {
    pub(crate) ir: RefCell<Ir>,
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Graph {
        Graph::default()
    }

    /// An empty graph in mixed precision, if `dtype` is one of the 16-bit floats. Matmuls,
    /// convolutions and attention then take operands of that type, and the tensors between them are
    /// stored in it. Variables keep their types, and all sums and other arithmetic stay in f32.
    pub fn mixed(dtype: DType) -> Graph {
        let half = dtype.is_half().then_some(dtype);
        Graph { ir: Ir { half, ..Ir::default() }.into() }
    }

    /// This graph, to be built by a program that spells out every view and repeats itself, as an
    /// importer does. Views are then composed, so that they cancel or need no copy, and equal expressions
    /// are computed once. Rows of up to 16,384 elements are combined in one kernel, rather than 1,024.
    pub fn simplified(mut self) -> Graph {
        self.ir.get_mut().is_simplified = true;
        self
    }

    /// The type that its matmuls and convolutions take.
    pub fn operand_type(&self) -> DType {
        self.ir.borrow().half.unwrap_or(DType::F32)
    }

    pub(crate) fn is_simplified(&self) -> bool {
        self.ir.borrow().is_simplified
    }

    /// The first mistake so far, for a caller that knows what to blame it on.
    pub fn check(&self) -> Result<(), GraphError> {
        self.ir.borrow().error.clone().map_or(Ok(()), Err)
    }

    /// A variable that the caller writes before a step. It can be assigned to instead.
    pub fn input(&self, name: &str, dtype: DType, shape: &[usize]) -> Tensor<'_> {
        let (name, shape) = (name.into(), shape.into());
        let init = Init::Fill(0.0);
        self.declare(Variable { name, dtype, shape, init, is_input: true, rounds: None })
    }

    /// An f32 variable that starts as `init`: a weight, or state such as a running mean.
    pub fn variable(&self, name: &str, shape: &[usize], init: Init) -> Tensor<'_> {
        self.typed_variable(name, DType::F32, shape, init)
    }

    /// A variable of any type, whose first values are rounded to it. Weights and caches in the type of
    /// a [mixed](Graph::mixed) graph take a third of the memory of f32 weights with their 16-bit copies.
    pub fn typed_variable(
        &self,
        name: &str,
        dtype: DType,
        shape: &[usize],
        init: Init,
    ) -> Tensor<'_> {
        let (name, shape) = (name.into(), shape.into());
        self.declare(Variable { name, dtype, shape, init, is_input: false, rounds: None })
    }

    /// Stores `value` in a new variable, for the caller to read after a step.
    pub fn output<'g>(&'g self, name: &str, value: Tensor<'g>) {
        self.variable(name, &value.shape(), Init::Fill(0.0)).assign(value);
    }

    /// A number, as a tensor with no axes.
    pub fn constant(&self, value: f32) -> Tensor<'_> {
        self.push(Elementwise::Constant(value.into()), &[], Vec::new())
    }

    /// The numbers from 0 to `count - 1`.
    pub fn count_to(&self, count: usize) -> Tensor<'_> {
        let name = count_name(count);
        let numbers = || Init::Values((0..count).map(|number| number as f32).collect());
        self.find(&name).unwrap_or_else(|| self.variable(&name, &[count], numbers()))
    }

    /// A new variable that holds another, rounded to `dtype`.
    pub(crate) fn rounded(&self, variable: usize, dtype: DType) -> Tensor<'_> {
        let source = self.ir.borrow().variables[variable].clone();
        let (name, shape) = (format!("rounded.{dtype:?}.{}", source.name), source.shape.clone());
        let (init, rounds) = (Init::Fill(0.0), Some(variable));
        self.declare(Variable { name, dtype, shape, init, is_input: false, rounds })
    }

    /// The variable of this name, if it has been declared.
    pub(crate) fn find(&self, name: &str) -> Option<Tensor<'_>> {
        let variable = *self.ir.borrow().names.get(name)?;
        Some(self.read(variable))
    }

    /// The one node that reads a variable.
    fn read(&self, variable: usize) -> Tensor<'_> {
        let declared = self.ir.borrow().variables[variable].clone();
        let (op, shape) = (Op::Variable(variable), declared.shape.clone());
        self.insert(Node { op, inputs: Vec::new(), shape, dtype: declared.dtype })
    }

    fn declare(&self, variable: Variable) -> Tensor<'_> {
        let (name, shape) = (&variable.name, &variable.shape);
        let size = shape.iter().try_fold(4usize, |bytes, &length| bytes.checked_mul(length));
        if matches!(size, None | Some(0)) {
            return self.fail(format!("`{name}` cannot have the shape {shape:?}"));
        }
        if matches!(&variable.init, Init::Values(values) if Some(4 * values.len()) != size) {
            return self.fail(format!("the initial values of `{name}` do not fill {shape:?}"));
        }
        if self.ir.borrow().names.contains_key(name) {
            return self.fail(format!("`{name}` is declared twice"));
        }
        let index = self.ir.borrow().variables.len();
        self.ir.borrow_mut().names.insert(name.clone(), index);
        self.ir.borrow_mut().variables.push(variable.into());
        self.read(index)
    }

    fn assign(&self, target: Tensor, value: Tensor) {
        let (Node { op, shape: own, dtype, .. }, shape) = (target.node(), value.shape());
        let Op::Variable(variable) = op else {
            self.fail("assign: the target is not a variable".into());
            return;
        };
        let name = self.ir.borrow().variables[variable].name.clone();
        let given = value.dtype();
        if own != shape || !(dtype.is_float() || dtype == given) {
            self.fail(format!("assign: `{name}` is {dtype:?} {own:?}, not {given:?} {shape:?}"));
        } else if !self.ir.borrow_mut().assigned.insert(variable) {
            self.fail(format!("assign: `{name}` is assigned twice"));
        } else {
            self.ir.borrow_mut().assignments.push(Assignment { variable, value: value.id });
        }
    }

    /// Adds a node, which is f32 unless it is a view.
    pub(crate) fn push(
        &self,
        op: impl Into<Op>,
        inputs: &[Tensor],
        shape: Vec<usize>,
    ) -> Tensor<'_> {
        self.push_as(DType::F32, op, inputs, shape)
    }

    pub(crate) fn push_as(
        &self,
        dtype: DType,
        op: impl Into<Op>,
        inputs: &[Tensor],
        shape: Vec<usize>,
    ) -> Tensor<'_> {
        if inputs.iter().any(|input| !std::ptr::eq(input.graph, self)) {
            return self.fail("tensors of two graphs cannot be combined".into());
        }
        let inputs = inputs.iter().map(|input| input.id).collect();
        self.insert(Node { op: op.into(), inputs, shape, dtype })
    }

    pub(crate) fn insert(&self, mut node: Node) -> Tensor<'_> {
        let mut ir = self.ir.borrow_mut();
        if node.op.is_view() {
            node.dtype = ir.nodes[node.inputs[0]].dtype;
        }
        let next = ir.nodes.len();
        let id = if let Op::Variable(variable) = node.op {
            *ir.readers.entry(variable).or_insert(next)
        } else {
            next
        };
        ir.nodes.extend((id == next).then_some(node));
        Tensor { graph: self, id }
    }

    /// Adds a node, unless an equal one has been added this way.
    pub(crate) fn shared(&self, node: Node) -> Tensor<'_> {
        if let Some(&id) = self.ir.borrow().shared.get(&node) {
            return Tensor { graph: self, id };
        }
        let added = self.insert(node.clone());
        self.ir.borrow_mut().shared.insert(node, added.id);
        added
    }

    /// Keeps the first mistake, and gives the model something to carry on with.
    pub(crate) fn fail(&self, message: String) -> Tensor<'_> {
        self.ir.borrow_mut().error.get_or_insert(GraphError(message));
        self.constant(f32::NAN)
    }
}

/// The variable behind [`Graph::count_to`].
fn count_name(count: usize) -> String {
    format!("count_to.{count}")
}
