//! Drops the nodes that only steer gradients, once those have been taken.

use super::rebuild;
use crate::graph::node::Ir;
use crate::ops::Elementwise;

pub fn drop_detaches(ir: &Ir) -> Ir {
    rebuild(ir, |pass, node| {
        (node.op == Elementwise::Detach.into()).then(|| pass.tensor(node.inputs[0]))
    })
}
