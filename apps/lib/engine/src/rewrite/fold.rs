//! `(x * scale + shift) · wᵀ` becomes `x · (w * scale)ᵀ + w · shift`.
//!
//! The scaled copy of `x` is never made. As this runs before gradients are taken, those of `scale`
//! and `shift` also come from the small weight gradient rather than from a pass over `x`.

use super::{Rebuild, rebuild};
use crate::graph::Axis;
use crate::graph::node::{Ir, Node, NodeId};
use crate::kernel::{Binary, ConvPass};
use crate::ops::{Elementwise, Linear};

pub fn fold_affine_maps(ir: &Ir) -> Ir {
    let raw = ir.raw();
    rebuild(ir, |pass, node| {
        if node.op != Linear::plain(ConvPass::Forward) {
            return None;
        }
        let (scaled, shift) = per_channel(pass, node.inputs[0], Binary::Add)?;
        let (x, scale) = per_channel(pass, scaled, Binary::Multiply)?;
        // A matmul in TF32 or 16 bits would round away the digits that are left once `x` is centred.
        if raw[x] && (ir.half.is_some() || ir.is_simplified) {
            return None;
        }
        let [x, scale, shift, weight] = [x, scale, shift, node.inputs[1]].map(|id| pass.tensor(id));
        // In 16 bits a scaled weight costs a cast in every step. That buys nothing if `x` is computed
        // by a kernel that can scale it on the way, as in a layer norm.
        let is_free = ir.half.is_some() && x.node().op.is_elementwise();
        if is_free || x.elements() <= weight.elements() {
            return None;
        }
        let bias = (weight * shift).sum(&[Axis::CHANNEL]).reshape(&[weight.length(Axis(0))]);
        Some(x.linear(weight * scale) + bias)
    })
}

/// The operands of `tensor op vector`, where the vector has one value per channel.
fn per_channel(pass: &Rebuild, id: NodeId, op: Binary) -> Option<(NodeId, NodeId)> {
    let node: &Node = &pass.old.nodes[id];
    let &[tensor, vector] = &node.inputs[..] else { return None };
    let shape = |id: NodeId| &pass.old.nodes[id].shape;
    let matches = node.op == Elementwise::Binary(op).into()
        && pass.uses[id] == 1
        && *shape(tensor) == node.shape
        && shape(vector)[..] == [*node.shape.last()?];
    matches.then_some((tensor, vector))
}
