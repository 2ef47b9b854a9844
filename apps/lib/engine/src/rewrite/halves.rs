//! What is computed element by element from a tensor's two halves, joined anew, is computed by halves.
//!
//! Rotary positions are `x * cos + concat(-high, low) * sin`. One kernel then writes both halves of
//! the result, and the inner concatenation is never made. So it is with the gradient.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::{Rebuild, rebuild};
use crate::graph::node::{Ir, Node, NodeId};
use crate::graph::{Axis, Tensor};
use crate::kernel::Unary;
use crate::ops::{Elementwise, Op, ViewOp};

pub fn compute_by_halves(ir: &Ir) -> Ir {
    let assigned: HashSet<NodeId> = ir.assignments.iter().map(|it| it.value).collect();
    let mut known: HashMap<NodeId, [NodeId; 2]> = HashMap::new();
    rebuild(ir, |pass, node| {
        let halves = match node.inputs[..] {
            [a, b] if node.op == (Op::Concat { axis: node.shape.len().saturating_sub(1) }) => {
                let are_halves = ir.nodes[a].shape == ir.nodes[b].shape && node.columns() > 2;
                let halves = [moved(pass, a)?, moved(pass, b)?];
                are_halves.then_some(halves)?
            }
            _ if is_pointwise(node) && !assigned.contains(&pass.id) => {
                let is_halved = |&input: &NodeId| {
                    known.contains_key(&input)
                        && pass.uses[input] == 1
                        && ir.nodes[input].shape == node.shape
                };
                node.inputs.iter().any(is_halved).then_some(())?;
                let width = node.columns() / 2;
                [0, 1].map(|side| {
                    let half = |input: &NodeId| match known.get(input) {
                        Some(halves) if is_halved(input) => {
                            Tensor { graph: pass.graph, id: halves[side] }
                        }
                        _ => part(pass, *input, side * width..(side + 1) * width, 1),
                    };
                    narrowed(pass, node, node.inputs.iter().map(half).collect(), width)
                })
            }
            _ => return None,
        };
        known.insert(pass.id, halves.map(|half| half.id));
        Some(pass.graph.join(&halves, Axis::CHANNEL))
    })
}

/// The new form of a part that is only some columns of another tensor, or their negation.
fn moved<'a>(pass: &Rebuild<'a>, id: NodeId) -> Option<Tensor<'a>> {
    let node = &pass.old.nodes[id];
    if node.op == Op::Elementwise(Elementwise::Unary(Unary::Negate)) {
        return Some(-moved(pass, node.inputs[0])?);
    }
    let Op::View(ViewOp::Slice { axis, start }) = node.op else { return None };
    let columns = start..start + node.columns();
    (axis + 1 == node.shape.len()).then(|| part(pass, node.inputs[0], columns, 2))
}

/// Some columns of a node. If it has no more than so many users, they are computed by themselves.
fn part<'a>(pass: &Rebuild<'a>, id: NodeId, range: Range<usize>, users: usize) -> Tensor<'a> {
    let node = &pass.old.nodes[id];
    if node.columns() == 1 {
        pass.tensor(id)
    } else if is_pointwise(node) && pass.uses[id] <= users {
        let inputs = node.inputs.iter().map(|&input| part(pass, input, range.clone(), 1));
        narrowed(pass, node, inputs.collect(), range.len())
    } else {
        pass.tensor(id).narrow(Axis::CHANNEL, range)
    }
}

fn narrowed<'a>(pass: &Rebuild<'a>, node: &Node, inputs: Vec<Tensor>, width: usize) -> Tensor<'a> {
    let shape = [&node.shape[..node.shape.len() - 1], &[width]].concat();
    pass.copy(&Node { shape, ..node.clone() }, &inputs, node.dtype)
}

fn is_pointwise(node: &Node) -> bool {
    matches!(node.op, Op::Elementwise(op) if !matches!(op, Elementwise::Row(_)))
}
