//! Merges what follows a linear layer into its kernel, which saves a pass over its result.

use super::{Rebuild, rebuild};
use crate::graph::Tensor;
use crate::graph::node::{Ir, Node, NodeId};
use crate::kernel::{Binary, Unary};
use crate::ops::{Elementwise, KernelOp, Linear, Op};

pub fn merge_epilogues(ir: &Ir) -> Ir {
    let relu = Elementwise::Unary(Unary::Clamp(0.0.into(), f32::INFINITY.into()));
    rebuild(ir, |pass, node| match node.inputs[..] {
        [left, right] if node.op == Elementwise::Binary(Binary::Add).into() => {
            add(pass, node, right, left).or_else(|| add(pass, node, left, right))
        }
        [input] if node.op == relu.into() => {
            let (linear, matmul) = open_matmul(pass, node, input)?;
            let op = KernelOp::Linear(Linear { relu: true, ..linear }).into();
            Some(pass.graph.insert(Node { op, ..matmul }))
        }
        _ => None,
    })
}

fn add<'a>(pass: &Rebuild<'a>, sum: &Node, matmul: NodeId, term: NodeId) -> Option<Tensor<'a>> {
    let (mut linear, mut matmul) = open_matmul(pass, sum, matmul)?;
    let term = pass.tensor(term);
    let (added, source) = (term.node(), pass.graph.ir.borrow().source(term.id));
    // A sum is made in f32, and a kernel would have to round it for the matmul.
    let is_sum = matches!(pass.graph.ir.borrow().nodes[source].op, Op::Reduce(_));
    if linear.addend || !added.dtype.is_float() || (is_sum && pass.old.half.is_some()) {
        return None;
    } else if added.shape == sum.shape && !added.op.is_elementwise() {
        // An element-wise term is left alone: its own kernel can do the sum for nothing.
        linear.addend = true;
    } else if added.shape[..] == [*sum.shape.last()?] && !linear.bias {
        linear.bias = true;
    } else {
        return None;
    }
    matmul.inputs.push(term.id);
    Some(pass.graph.insert(Node { op: KernelOp::Linear(linear).into(), ..matmul }))
}

/// The new form of `id`, if that is a matmul with no ReLU yet whose only user is `user`.
fn open_matmul(pass: &Rebuild, user: &Node, id: NodeId) -> Option<(Linear, Node)> {
    let node = pass.tensor(id).node();
    let Op::Kernel(KernelOp::Linear(linear)) = node.op else { return None };
    (pass.uses[id] == 1 && !linear.relu && node.shape == user.shape).then_some((linear, node))
}
