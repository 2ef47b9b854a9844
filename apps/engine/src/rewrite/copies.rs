//! Inserts a copy wherever a kernel could not use its operand as it lies in memory.
//!
//! Afterwards every part of a concatenation can be written straight into it.

use std::collections::HashSet;

use super::rebuild;
use crate::graph::node::{Ir, NodeId, Op};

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
                        && axis + 1 == node.shape.len()
                        && writes_rows
                        && !wanted_dense[id]
                        && placed.insert(id)
                }
                _ if node.op.needs_dense(index) => !matches!(op, Op::Permute(_) | Op::Slice { .. }),
                Op::Linear(_) | Op::MaxPool(_) | Op::MaxPoolGradient(_) => has_rows(ir, id),
                _ => true,
            }
        };
        let mut copied = node.clone();
        for (index, input) in pass.inputs(node).into_iter().enumerate() {
            let usable =
                if fits(index, node.inputs[index]) { input } else { input.expand(&input.shape()) };
            copied.inputs[index] = usable.id;
        }
        Some(pass.graph.insert(copied))
    })
}

fn has_rows(ir: &Ir, id: NodeId) -> bool {
    let node = &ir.nodes[id];
    match node.op {
        Op::Permute(_) => false,
        Op::Slice { axis, .. } => axis + 1 == node.shape.len() && has_rows(ir, node.inputs[0]),
        _ => true,
    }
}
