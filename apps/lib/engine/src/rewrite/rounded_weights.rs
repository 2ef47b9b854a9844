//! A weight that a step would cast to 16 bits is read from a copy of that type instead.
//!
//! The kernel that updates the weight writes the copy too. If anything else changes the weight, the
//! runtime casts it again before the copy is next read.

use std::collections::{HashMap, HashSet};

use super::rebuild;
use crate::graph::Tensor;
use crate::graph::node::{Assignment, Ir, Node};
use crate::kernel::Unary;
use crate::ops::{Elementwise, Op, ViewOp};

pub fn keep_rounded_weights(ir: &Ir) -> Ir {
    let kernels = ir.nodes.iter().filter(|node| matches!(node.op, Op::Kernel(_)));
    let operands: HashSet<_> = kernels.flat_map(|node| &node.inputs).collect();
    let mut copies = HashMap::new();
    let mut ir = rebuild(ir, |pass, node| {
        let is_cast = node.op == Elementwise::Unary(Unary::Copy).into() && node.dtype.is_half();
        let mut source = &ir.nodes[*node.inputs.first().filter(|_| is_cast)?];
        while source.op == Op::View(ViewOp::Reshape) {
            source = &ir.nodes[source.inputs[0]];
        }
        let Op::Variable(weight) = source.op else { return None };
        let is_kept = operands.contains(&pass.id)
            && source.elements() == node.elements()
            && !ir.variables[weight].is_input;
        is_kept.then(|| {
            let rounded = || pass.graph.rounded(weight, node.dtype).id;
            let id = *copies.entry((weight, node.dtype)).or_insert_with(rounded);
            Tensor { graph: pass.graph, id }.reshaped(&node.shape)
        })
    });
    let updates: HashMap<_, _> = ir.assignments.iter().map(|it| (it.variable, it.value)).collect();
    for (variable, copy) in ir.variables.iter().enumerate() {
        if let Some(&update) = copy.rounds.and_then(|weight| updates.get(&weight)) {
            ir.assignments.push(Assignment { variable, value: ir.nodes.len() });
            ir.nodes.push(Node { dtype: copy.dtype, ..ir.nodes[update].clone() });
        }
    }
    ir
}
