//! Inserts a copy wherever a kernel could not use its operand as it lies in memory.
//!
//! Afterwards every part of a concatenation can be written straight into it.

use std::collections::HashSet;

use super::rebuild;
use crate::device::DType;
use crate::graph::node::{Ir, Node, NodeId, Op};

pub fn insert_copies(ir: &Ir, in_place: bool) -> Ir {
    let wanted_dense = ir.wanted_dense();
    let mut placed = HashSet::new();
    rebuild(ir, |pass, node| {
        let mut fits = |index: usize, id: NodeId| {
            let op = &ir.nodes[id].op;
            match node.op {
                Op::Concat { axis } => {
                    let writes_rows = op.is_elementwise()
                        || matches!(op, Op::Linear(_) | Op::MaxPool(_) | Op::Concat { .. });
                    in_place
                        && keeps_rows(axis, node)
                        && writes_rows
                        && ir.nodes[id].dtype == node.dtype
                        && !wanted_dense[id]
                        && placed.insert(id)
                }
                _ if node.op.needs_dense(index) => is_dense(ir, id),
                Op::Linear(_)
                | Op::MaxPool(_)
                | Op::MaxPoolGradient(_)
                | Op::Gather
                | Op::GatherGradient
                | Op::Scatter(_)
                | Op::Attention { .. } => has_rows(ir, id),
                _ => true,
            }
        };
        let mut copied = node.clone();
        for (index, input) in pass.inputs(node).into_iter().enumerate() {
            let dtype = match node.op {
                Op::Concat { .. } => node.dtype,
                _ => Some(input.node().dtype).filter(|dtype| dtype.is_half()).unwrap_or(DType::F32),
            };
            let usable = if fits(index, node.inputs[index]) { input } else { input.cast(dtype) };
            copied.inputs[index] = usable.id;
        }
        Some(pass.graph.insert(copied))
    })
}

fn has_rows(ir: &Ir, id: NodeId) -> bool {
    let node = &ir.nodes[id];
    match node.op {
        Op::Permute(_) | Op::Split => false,
        Op::Slice { axis, .. } => keeps_rows(axis, node) && has_rows(ir, node.inputs[0]),
        _ => true,
    }
}

/// A node that is wanted dense is never a part of a concatenation, so only views can have gaps.
fn is_dense(ir: &Ir, id: NodeId) -> bool {
    let node = &ir.nodes[id];
    match node.op {
        Op::Permute(_) | Op::Split => false,
        Op::Slice { axis, .. } => axis == 0 && is_dense(ir, node.inputs[0]),
        _ => true,
    }
}

/// Whether a cut along this axis leaves rows that are evenly spaced.
fn keeps_rows(axis: usize, node: &Node) -> bool {
    axis == 0 || axis + 1 == node.shape.len()
}
