//! Decides which nodes are stored in memory.
//!
//! An element-wise node is stored only if it must be; each kernel that needs an unstored one
//! computes it again, which is cheaper than reading it.

use std::collections::BTreeSet;

use crate::graph::node::{Ir, Node, NodeId};
use crate::ops::{Elementwise, Op};

/// A shared value that would cost more full-size reads than this to compute again is stored.
const MOST_READS_TO_RECOMPUTE: usize = 2;
/// A bound on the inputs of one expression, and on the outputs of one kernel.
pub const MOST_OPERANDS: usize = 16;

/// Whether each node is read from memory by a kernel that cannot compute it, or through a view.
pub fn operands(ir: &Ir) -> Vec<bool> {
    let inlines = |op: &Op| op.is_elementwise() || matches!(op, Op::Reduce(_));
    let mut is_operand = vec![false; ir.nodes.len()];
    for node in ir.nodes.iter().filter(|node| !inlines(&node.op)) {
        node.inputs.iter().for_each(|&input| is_operand[input] = true);
    }
    is_operand
}

pub fn stored_nodes(ir: &Ir, fuse: bool) -> Vec<bool> {
    let mut stored = operands(ir);
    let mut is_summed_along_rows = vec![false; ir.nodes.len()];
    for node in ir.nodes.iter().filter(|node| reduces_rows(ir, node)) {
        is_summed_along_rows[node.inputs[0]] = true;
    }
    let uses = ir.uses();
    let mut reads: Vec<BTreeSet<NodeId>> = Vec::new();
    // Whether computing it takes whole rows, and whether it is then one value for each row.
    let (mut spans_rows, mut is_per_row) = (Vec::<bool>::new(), Vec::<bool>::new());
    for (id, node) in ir.nodes.iter().enumerate() {
        let own: BTreeSet<_> =
            node.inputs.iter().flat_map(|&input| &reads[input]).copied().collect();
        let is_row = matches!(node.op, Op::Elementwise(Elementwise::Row(_)));
        let spans = is_row || node.inputs.iter().any(|&input| spans_rows[input] && !stored[input]);
        let is_level = |&input: &NodeId| is_per_row[input] || ir.nodes[input].elements() == 1;
        let per_row = is_row || (spans && node.inputs.iter().all(is_level));

        let large =
            own.iter().filter(|&&read| ir.nodes[read].elements() == node.elements()).count();
        let costly = uses[id] > 1 && large > MOST_READS_TO_RECOMPUTE && node.shape.len() > 1;
        stored[id] |= !node.op.is_elementwise()
            || (costly && !per_row)
            || (spans && is_summed_along_rows[id])
            || own.len() > MOST_OPERANDS
            || (!fuse && !node.inputs.is_empty());
        reads.push(if stored[id] { BTreeSet::from([id]) } else { own });
        spans_rows.push(spans);
        is_per_row.push(per_row);
    }
    stored
}

/// Whether it is a reduction that combines along its input's last axis.
pub fn reduces_rows(ir: &Ir, node: &Node) -> bool {
    matches!(node.op, Op::Reduce(_)) && node.columns() < ir.nodes[node.inputs[0]].columns()
}
