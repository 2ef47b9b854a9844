//! The steps of the map that computes a group of nodes.

use std::collections::HashMap;

use super::fuse::{Group, Output};
use crate::device::DType;
use crate::graph::node::{Ir, NodeId};
use crate::kernel::{Map, MapResult, Step, Unary};
use crate::ops::{Elementwise, Op};

/// A group's map, and whether that computes integers. If it does, its i32 operands must be described
/// as f32, so that their bits are loaded and stored as they are.
pub fn expression(ir: &Ir, group: &Group) -> (Map, bool) {
    let plain = Builder::build(ir, group, false);
    if plain.1 { Builder::build(ir, group, true) } else { plain }
}

struct Builder<'a> {
    ir: &'a Ir,
    steps: Vec<Step>,
    /// The number of each step.
    numbers: HashMap<Step, usize>,
    /// The step that computes each node so far.
    known: HashMap<NodeId, usize>,
    /// Whether the step of an i32 node holds its bits, rather than its value as an f32.
    keeps_bits: bool,
    computes_integers: bool,
}

impl Builder<'_> {
    fn build(ir: &Ir, group: &Group, keeps_bits: bool) -> (Map, bool) {
        let mut builder = Builder {
            ir,
            steps: (0..group.inputs.len()).map(Step::Load).collect(),
            numbers: HashMap::new(),
            known: group.inputs.iter().copied().zip(0..).collect(),
            keeps_bits,
            computes_integers: false,
        };
        let result = |output: &Output| {
            let node = &ir.nodes[output.value];
            let reduction = if let Op::Reduce(kind) = node.op { Some(kind) } else { None };
            let value = if reduction.is_some() { node.inputs[0] } else { output.value };
            builder.computes_integers |= node.dtype == DType::I32;
            MapResult { step: builder.operand(value, node.dtype), reduction }
        };
        let results = group.outputs.iter().map(result).collect();
        (Map { steps: builder.steps, results }, builder.computes_integers)
    }

    /// A node's value for a user of this type.
    fn operand(&mut self, id: NodeId, user: DType) -> usize {
        let step = self.step_for(id);
        match [self.ir.nodes[id].dtype, user].map(|dtype| self.keeps_bits && dtype == DType::I32) {
            [false, true] => self.push(Step::Unary(Unary::ToInteger, step)),
            [true, false] => self.push(Step::Unary(Unary::FromInteger, step)),
            _ => step,
        }
    }

    fn step_for(&mut self, id: NodeId) -> usize {
        if let Some(&step) = self.known.get(&id) {
            return step;
        }
        let node = &self.ir.nodes[id];
        let Op::Elementwise(op) = node.op else {
            unreachable!("{node:?} is stored, so it is loaded")
        };
        self.computes_integers |= node.dtype == DType::I32;
        let operands = Vec::from_iter(node.inputs.iter().map(|&x| self.operand(x, node.dtype)));
        let is_copy = op == Elementwise::Unary(Unary::Copy);
        let step = if is_copy { operands[0] } else { self.push(op.lower(&operands)) };
        self.known.insert(id, step);
        step
    }

    fn push(&mut self, step: Step) -> usize {
        *self.numbers.entry(step).or_insert_with(|| {
            self.steps.push(step);
            self.steps.len() - 1
        })
    }
}
