//! Gives each op that has two results exactly one node for the second, as its kernel writes both
//! however many users that has.

use super::rebuild;
use crate::graph::Tensor;
use crate::graph::node::{Ir, Node};
use crate::ops::Op;

/// This must be the last pass, since any other would drop the nodes that nothing uses.
pub fn settle_second_results(ir: &Ir) -> Ir {
    rebuild(ir, |pass, node| {
        if node.op == Op::SecondResult {
            return Some(Tensor { graph: pass.graph, id: pass.new[node.inputs[0]] + 1 });
        }
        let Op::Kernel(op) = node.op else { return None };
        let (dtype, shape) = op.signature().second_result?;
        let first = pass.copy(node, &pass.inputs(node), node.dtype);
        let shape = shape.given(&node.shape);
        pass.graph.insert(Node { op: Op::SecondResult, inputs: vec![first.id], shape, dtype });
        Some(first)
    })
}
