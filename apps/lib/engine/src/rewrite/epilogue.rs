//! Merges what follows a linear layer into its kernel, which saves a pass over its result.

use super::{Rebuild, rebuild};
use crate::device::{Binary, Unary};
use crate::graph::Tensor;
use crate::graph::node::{Ir, Linear, Node, NodeId, Op};

pub fn merge_epilogues(ir: &Ir) -> Ir {
    rebuild(ir, |pass, node| match (&node.op, &node.inputs[..]) {
        (Op::Binary(Binary::Add), &[left, right]) => {
            add(pass, node, right, left).or_else(|| add(pass, node, left, right))
        }
        (&Op::Unary(Unary::Clamp(low, high)), &[input]) if low == 0.0 && high == f32::INFINITY => {
            let (linear, product) = open_product(pass, node, input)?;
            Some(
                pass.graph
                    .insert(Node { op: Op::Linear(Linear { relu: true, ..linear }), ..product }),
            )
        }
        _ => None,
    })
}

fn add<'a>(pass: &Rebuild<'a>, sum: &Node, product: NodeId, term: NodeId) -> Option<Tensor<'a>> {
    let (mut linear, mut product) = open_product(pass, sum, product)?;
    let term = pass.tensor(term);
    let added = term.node();
    if linear.addend || !added.dtype.is_float() {
        return None;
    } else if added.shape == sum.shape && !added.op.is_elementwise() {
        // An element-wise term is left alone: its own kernel can do the sum for nothing.
        linear.addend = true;
    } else if added.shape[..] == [*sum.shape.last()?] && !linear.bias {
        linear.bias = true;
    } else {
        return None;
    }
    product.inputs.push(term.id);
    Some(pass.graph.insert(Node { op: Op::Linear(linear), ..product }))
}

/// The new form of `id`, if that is a product with no ReLU yet whose only user is `user`.
fn open_product(pass: &Rebuild, user: &Node, id: NodeId) -> Option<(Linear, Node)> {
    let node = pass.tensor(id).node();
    let Op::Linear(linear) = node.op else {
        return None;
    };
    (pass.uses[id] == 1 && !linear.relu && node.shape == user.shape).then_some((linear, node))
}
