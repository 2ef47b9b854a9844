//! Describes the kernel of each group of nodes.

use std::collections::HashMap;

use super::fuse::{Group, Output};
use super::storage::Placement;
use super::{Storage, Task};
use crate::device::{Kernel, Map, MapResult, Math, Operation, Step, Unary, View};
use crate::graph::Variable;
use crate::graph::node::{Ir, NodeId};
use crate::ops::{Elementwise, Op};

pub fn task(ir: &Ir, group: &Group, placement: &Placement, math: Math) -> Task {
    let locate_output = |output: &Output| match output.variable {
        Some(variable) => {
            let Variable { dtype, shape, .. } = &*ir.variables[variable];
            (Storage::Variable(variable), View::dense(*dtype, shape))
        }
        None => placement.locate(output.value),
    };
    let inputs = group.inputs.iter().map(|&input| placement.locate(input));
    let mut operands: Vec<_> = inputs.chain(group.outputs.iter().map(locate_output)).collect();

    let op = &ir.nodes[group.outputs[0].value].op;
    let operation = if let Some(shape) = &group.shape {
        let map = expression(ir, group);
        let views = operands.iter().map(|(_, view)| view.broadcast(shape)).collect();
        let merged = merge_axes(views, map.spans_rows());
        operands.iter_mut().zip(merged).for_each(|((_, view), merged)| *view = merged);
        Operation::Map(map)
    } else {
        let Op::Kernel(op) = op else { unreachable!("{op:?} is fused, so its group has a shape") };
        op.rules().lower(&mut operands, math)
    };
    let (arguments, mut inputs): (_, Vec<_>) = operands.into_iter().unzip();
    let outputs = inputs.split_off(group.inputs.len());
    let kernel = Kernel { operation, inputs, outputs };
    Task { kernel, arguments, is_weight_gradient: op.is_weight_gradient() }
}

fn expression(ir: &Ir, group: &Group) -> Map {
    let mut steps: Vec<Step> = (0..group.inputs.len()).map(Step::Load).collect();
    let mut known = group.inputs.iter().copied().zip(0..).collect();
    let result = |output: &Output| {
        let node = &ir.nodes[output.value];
        let reduction = if let Op::Reduce(reduction) = node.op { Some(reduction) } else { None };
        let value = if reduction.is_some() { node.inputs[0] } else { output.value };
        MapResult { step: step_for(ir, value, &mut steps, &mut known), reduction }
    };
    let results = group.outputs.iter().map(result).collect();
    Map { steps, results }
}

/// The step that computes each node so far.
type Known = HashMap<NodeId, usize>;

fn step_for(ir: &Ir, id: NodeId, steps: &mut Vec<Step>, known: &mut Known) -> usize {
    if let Some(&step) = known.get(&id) {
        return step;
    }
    let node = &ir.nodes[id];
    let operands: Vec<_> =
        node.inputs.iter().map(|&input| step_for(ir, input, steps, known)).collect();
    let Op::Elementwise(op) = node.op else { unreachable!("{node:?} is stored, so it is loaded") };
    if op == Elementwise::Unary(Unary::Copy) {
        return operands[0];
    }
    let step = op.lower(&operands);
    let index = steps.iter().position(|other| *other == step).unwrap_or_else(|| {
        steps.push(step);
        steps.len() - 1
    });
    known.insert(id, index);
    index
}

/// Drops axes of length one, and merges neighbours that every view walks as one axis.
fn merge_axes(views: Vec<View>, keeps_last: bool) -> Vec<View> {
    let shape = &views[0].shape;
    let mut merged: Vec<(usize, usize)> = Vec::new();
    for (axis, &length) in shape.iter().enumerate().filter(|&(_, &length)| length > 1) {
        let continues = |outer: usize| {
            !(keeps_last && axis + 1 == shape.len())
                && views.iter().all(|view| view.strides[outer] == view.strides[axis] * length)
        };
        match merged.last_mut() {
            Some(last) if continues(last.0) => *last = (axis, last.1 * length),
            _ => merged.push((axis, length)),
        }
    }
    let merge = |view: &View| match merged[..] {
        [] => View { shape: vec![1], strides: vec![1], ..*view },
        _ => View {
            shape: merged.iter().map(|&(_, length)| length).collect(),
            strides: merged.iter().map(|&(axis, _)| view.strides[axis]).collect(),
            ..*view
        },
    };
    views.iter().map(merge).collect()
}
