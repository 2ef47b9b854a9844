//! The sums over a batch of channels that were concatenated are those of the parts.
//!
//! Each layer of a DenseNet normalises all the channels before it. With this pass a channel is summed
//! once, by the kernel that makes it, and the gradient of its statistics is applied once too.

use std::collections::HashMap;

use super::rebuild;
use crate::graph::node::{Ir, Node, NodeId};
use crate::graph::{Axis, Tensor};
use crate::kernel::{Binary, Reduction};
use crate::ops::{Elementwise, Op};

/// A tensor, and whether it is its squares that are summed.
type Terms = (NodeId, bool);

pub fn share_sums(ir: &Ir) -> Ir {
    let mut known: HashMap<Terms, NodeId> = HashMap::new();
    rebuild(ir, |pass, node| {
        let terms @ (whole, is_squared) = batch_sum(ir, node)?;
        let Node { op, inputs: parts, shape, .. } = &ir.nodes[whole];
        let is_joined = *op == Op::Concat { axis: shape.len().saturating_sub(1) }
            && parts.iter().any(|&part| known.contains_key(&(part, is_squared)));
        let mut sum_of = |part: NodeId| {
            let id = *known.entry((part, is_squared)).or_insert_with(|| {
                let x = pass.tensor(part);
                if is_squared { x * x } else { x }.channel_sums().id
            });
            Tensor { graph: pass.graph, id }
        };
        let sum = match is_joined {
            true => {
                pass.graph.join(&Vec::from_iter(parts.iter().map(|&it| sum_of(it))), Axis::CHANNEL)
            }
            false => pass.copy(node, &pass.inputs(node), node.dtype),
        };
        known.entry(terms).or_insert(sum.id);
        Some(sum)
    })
}

/// What a node sums, if it keeps only the last axis.
fn batch_sum(ir: &Ir, node: &Node) -> Option<Terms> {
    let terms = &ir.nodes[*node.inputs.first()?];
    let keeps_channels = node.op == Op::Reduce(Reduction::Sum)
        && terms.shape.last().is_some_and(|&channels| node.shape == [channels]);
    keeps_channels.then(|| match terms.inputs[..] {
        [a, b] if a == b && terms.op == Elementwise::Binary(Binary::Multiply).into() => (a, true),
        _ => (node.inputs[0], false),
    })
}
