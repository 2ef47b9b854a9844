//! Inserts a copy wherever a kernel could not use its operand as it lies in memory.
//!
//! Afterwards every part of a concatenation can be written straight into it.

use std::collections::{HashMap, HashSet};

use super::{Rebuild, rebuild};
use crate::device::{DType, View};
use crate::graph::node::{Ir, Node, NodeId};
use crate::ops::rules::{InPlace, Layout};
use crate::ops::{Op, ViewOp};

pub fn insert_copies(ir: &Ir, in_place: bool) -> Ir {
    let wanted_dense = ir.wanted_dense();
    let mut placed = HashSet::new();
    // In a simplified graph, the users of a view share its copy.
    let mut copies = HashMap::new();
    rebuild(ir, |pass, node| {
        let mut inputs = pass.inputs(node);
        for (index, (input, &id)) in inputs.iter_mut().zip(&node.inputs).enumerate() {
            if let Op::Concat { axis } = node.op {
                let is_placeable = ir.nodes[id].op.writes(InPlace::Concat)
                    || is_channel_sums(&ir.nodes[id])
                    || is_reshaped_map(pass, id);
                let fits = in_place
                    && Layout::Rows.survives_cut(axis, &node.shape)
                    && is_placeable
                    && ir.nodes[id].dtype == node.dtype
                    && !wanted_dense[id]
                    && placed.insert(id);
                if !fits {
                    *input = input.cast(node.dtype);
                }
            } else if !has_layout(ir, id, node.op.layout(index)) {
                let dtype = if input.dtype() == DType::U8 { DType::F32 } else { input.dtype() };
                if !ir.is_simplified {
                    copies.clear();
                }
                input.id = *copies.entry(id).or_insert_with(|| input.cast(dtype).id);
            }
        }
        Some(pass.copy(node, &inputs, node.dtype))
    })
}

/// A node that is wanted dense is never a part of a concatenation, so only views can have gaps.
fn has_layout(ir: &Ir, id: NodeId, layout: Layout) -> bool {
    let node = &ir.nodes[id];
    let Op::View(view) = &node.op else { return true };
    // An input that the view needs dense has been made so.
    view.keeps(layout, &node.shape)
        && (view.layout() == Layout::Dense || has_layout(ir, node.inputs[0], layout))
}

/// Whether it is a reshape of what element-wise kernels write for it alone, and strides can undo that
/// reshape even if its rows have gaps.
fn is_reshaped_map(pass: &Rebuild, id: NodeId) -> bool {
    let (nodes, node) = (&pass.old.nodes, &pass.old.nodes[id]);
    if node.op != Op::View(ViewOp::Reshape) || pass.uses[id] > 1 {
        return false;
    }
    let is_private_map = |&id: &NodeId| pass.uses[id] == 1 && nodes[id].op.is_elementwise();
    let (source, last) = (node.inputs[0], node.shape.len() - 1);
    let is_written = if matches!(nodes[source].op, Op::Concat { .. }) {
        pass.uses[source] == 1 && nodes[source].inputs.iter().all(is_private_map)
    } else {
        is_private_map(&source)
    };
    let wider = View::dense(node.dtype, &[&node.shape[..last], &[node.columns() + 1]].concat());
    is_written && wider.slice(last, 0..node.columns()).reshape(&nodes[source].shape).is_some()
}

/// Other reductions need a result with no gaps.
fn is_channel_sums(node: &Node) -> bool {
    matches!(node.op, Op::Reduce(_)) && node.shape.len() == 1
}
