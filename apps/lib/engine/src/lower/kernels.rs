//! Describes the kernel of each group of nodes.

use std::collections::HashMap;

use super::fuse::{Group, Output};
use super::storage::Layout;
use super::{Storage, Task};
use crate::device::{
    Attention, ConvPass, Convolution, Kernel, Map, MapResult, Math, Matmul, Operation, Step, Unary,
    View,
};
use crate::graph::Variable;
use crate::graph::node::{Ir, Linear, NodeId, Op};

pub fn task(ir: &Ir, group: &Group, layout: &Layout, math: Math) -> Task {
    let locate_output = |output: &Output| match output.variable {
        Some(variable) => {
            let Variable { dtype, shape, .. } = &ir.variables[variable];
            (Storage::Variable(variable), View::dense(*dtype, shape))
        }
        None => layout.locate(output.value),
    };
    let inputs = group.inputs.iter().map(|&input| layout.locate(input));
    let (mut arguments, mut views): (Vec<_>, Vec<_>) =
        inputs.chain(group.outputs.iter().map(locate_output)).unzip();

    let op = &ir.nodes[group.outputs[0].value].op;
    let operation = match (&group.shape, op) {
        (Some(shape), _) => {
            let map = expression(ir, group);
            views = merge_axes(
                views.iter().map(|view| view.broadcast(shape)).collect(),
                map.spans_rows(),
            );
            Operation::Map(map)
        }
        (None, &Op::Linear(linear)) => {
            Operation::Product(product(linear, &mut views, &mut arguments, math))
        }
        (None, &Op::Convolution { pass, window, depthwise }) => {
            Operation::Convolution(Convolution { pass, window, depthwise, math })
        }
        (None, &Op::MaxPool(window)) => Operation::MaxPool(window),
        (None, &Op::MaxPoolGradient(window)) => Operation::MaxPoolGradient(window),
        (None, &Op::Recurrence(sizes)) => Operation::Recurrence(sizes),
        (None, &Op::BatchProduct(transposed)) => {
            for (view, _) in views.iter_mut().zip(transposed).filter(|&(_, flip)| flip) {
                *view = view.permute(&[0, 2, 1]);
            }
            Operation::BatchProduct(math)
        }
        (None, Op::GatherGradient) => Operation::GatherGradient,
        (None, Op::Gather) => Operation::Gather,
        (None, Op::Scatter(_)) => Operation::Scatter,
        (None, &Op::Attention { heads }) => {
            Operation::Attention(Attention { heads, limited: group.inputs.len() > 3, math })
        }
        (None, op) => unreachable!("{op:?} has no kernel of its own"),
    };
    let outputs = views.split_off(group.inputs.len());
    let kernel = Kernel { operation, inputs: views, outputs };
    Task { kernel, arguments, is_weight_gradient: op.is_weight_gradient() }
}

/// Turns a linear layer's operands into the matrices of a product.
fn product(
    Linear { pass, bias, addend, relu }: Linear,
    views: &mut [View],
    arguments: &mut [Storage],
    math: Math,
) -> Matmul {
    for (_, view) in views.iter_mut().enumerate().filter(|&(index, _)| !(bias && index == 2)) {
        *view = view.as_rows().expect("copies were inserted where an operand has no rows");
    }
    match pass {
        ConvPass::Forward => views[1] = views[1].permute(&[1, 0]),
        ConvPass::InputGradient => {}
        ConvPass::WeightGradient => {
            arguments.swap(0, 1);
            views.swap(0, 1);
            views[0] = views[0].permute(&[1, 0]);
        }
    }
    Matmul { bias, addend, relu, math }
}

fn expression(ir: &Ir, group: &Group) -> Map {
    let mut steps: Vec<Step> = (0..group.inputs.len()).map(Step::Load).collect();
    let mut known = group.inputs.iter().copied().zip(0..).collect();
    let result = |output: &Output| {
        let node = &ir.nodes[output.value];
        let (value, reduction) = match node.op {
            Op::Reduce(reduction) => (node.inputs[0], Some(reduction)),
            _ => (output.value, None),
        };
        MapResult { step: step_for(ir, value, &mut steps, &mut known), reduction }
    };
    let results = group.outputs.iter().map(result).collect();
    Map { steps, results }
}

fn step_for(
    ir: &Ir,
    id: NodeId,
    steps: &mut Vec<Step>,
    known: &mut HashMap<NodeId, usize>,
) -> usize {
    if let Some(&step) = known.get(&id) {
        return step;
    }
    let node = &ir.nodes[id];
    let operands: Vec<_> =
        node.inputs.iter().map(|&input| step_for(ir, input, steps, known)).collect();
    let step = match node.op {
        Op::Unary(Unary::Copy) => return operands[0],
        Op::Constant(value) => Step::Constant(value),
        Op::Unary(op) => Step::Unary(op, operands[0]),
        Op::Binary(op) => Step::Binary(op, operands[0], operands[1]),
        Op::Row(reduction) => Step::Row(reduction, operands[0]),
        ref op => unreachable!("{op:?} is stored, so it is loaded"),
    };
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
