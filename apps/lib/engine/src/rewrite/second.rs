//! Gives each op that has two results exactly one node for the second, as its kernel writes both
//! however many users that has.

use super::rebuild;
use crate::device::DType;
use crate::graph::Tensor;
use crate::graph::node::{Ir, Node, Op};

/// This must be the last pass, since any other would drop the nodes that nothing uses.
pub fn settle_second_results(ir: &Ir) -> Ir {
    rebuild(ir, |pass, node| {
        let (shape, dtype) = match node.op {
            Op::MaxPool(_) => (node.shape.clone(), DType::U8),
            Op::Recurrence(sizes) => (vec![sizes.batch, sizes.cells], DType::F32),
            Op::Second => {
                return Some(Tensor { graph: pass.graph, id: pass.new[node.inputs[0]] + 1 });
            }
            _ => return None,
        };
        let first = pass.copy(node, &pass.inputs(node), node.dtype);
        pass.graph.insert(Node { op: Op::Second, inputs: vec![first.id], shape, dtype });
        Some(first)
    })
}
