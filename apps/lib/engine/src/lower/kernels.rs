//! Describes the kernel of each group of nodes.

use super::expression::expression;
use super::fuse::{Group, Output};
use super::storage::Placement;
use super::{Storage, Task};
use crate::device::{DType, View};
use crate::graph::Variable;
use crate::graph::node::Ir;
use crate::kernel::{Kernel, Math, Operation};
use crate::ops::Op;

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
        let (map, keeps_bits) = expression(ir, group);
        for (_, view) in operands.iter_mut().filter(|(_, it)| keeps_bits && it.dtype == DType::I32)
        {
            view.dtype = DType::F32;
        }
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
