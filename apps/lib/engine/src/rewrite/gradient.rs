//! Reverse-mode differentiation. A layer's input gradient and weight gradient are separate nodes,
//! which is what lets a schedule pull them apart.

use std::collections::HashMap;

use super::accumulate::Accumulator;
use super::rebuild;
use crate::device::DType;
use crate::graph::Tensor;
use crate::graph::node::{Ir, Node, NodeId};
use crate::kernel::ConvPass;
use crate::ops::rules::Backward;
use crate::ops::{Linear, Op, ViewOp};

/// The node that holds each node's gradient.
type Gradients = HashMap<NodeId, NodeId>;

/// Replaces every `Gradient` node, with one backward pass for each loss.
pub fn expand_gradients(ir: &Ir, batch: bool) -> Ir {
    let mut passes: HashMap<(NodeId, Option<NodeId>), Gradients> = HashMap::new();
    rebuild(ir, |pass, node| {
        let (Op::Gradient, &[loss, variable, ..]) = (&node.op, &node.inputs[..]) else {
            return None;
        };
        let source = |node: &Node| (node.inputs[0], node.inputs.get(2).copied());
        let gradients = passes.entry(source(node)).or_insert_with(|| {
            let requests = ir.nodes.iter().filter(|other| other.op == Op::Gradient);
            let requests = requests.filter(|other| source(other) == source(node));
            let variables: Vec<_> = requests.map(|node| pass.new[node.inputs[1]]).collect();
            let (loss, seed) = (pass.tensor(loss), source(node).1.map(|seed| pass.tensor(seed)));
            let seed = seed.unwrap_or_else(|| pass.graph.constant(1.0).expand(&loss.shape()));
            backward(loss, seed, &variables, batch)
        });
        Some(match gradients.get(&pass.new[variable]) {
            Some(&id) => Tensor { graph: pass.graph, id },
            None => pass.graph.constant(0.0).expand(&node.shape),
        })
    })
}

/// The gradient of `loss`, whose own is `seed`, for each node between it and `variables`.
fn backward(loss: Tensor, seed: Tensor, variables: &[NodeId], batch: bool) -> Gradients {
    let graph = loss.graph;
    let nodes = graph.ir.borrow().nodes[..=loss.id].to_vec();
    let (mut varies, mut uses) = (vec![false; nodes.len()], vec![0; nodes.len()]);
    variables.iter().filter(|&&id| id <= loss.id).for_each(|&id| varies[id] = true);
    for (id, node) in nodes.iter().enumerate() {
        varies[id] |= node.dtype != DType::I32 && node.inputs.iter().any(|&input| varies[input]);
        node.inputs.iter().for_each(|&input| uses[input] += 1);
    }
    // Joining the operands of a shared weight's layers pays if they are smaller than that weight.
    let is_batched = |layer: &Node| {
        let (x, weight) = (layer.inputs[0], layer.inputs[1]);
        let small = nodes[x].elements() + layer.elements() < nodes[weight].elements();
        batch && uses[weight] > 1 && layer.shape.len() == 2 && small
    };

    let (mut accumulator, mut gradients) = (Accumulator::new(graph), HashMap::new());
    accumulator.add(loss.id, seed);
    for (id, node) in nodes.iter().enumerate().rev() {
        let Some(dy) = accumulator.total(id, &node.shape) else { continue };
        gradients.insert(id, dy.id);
        let y = Tensor { graph, id };
        for (index, &input) in node.inputs.iter().enumerate().filter(|&(_, &input)| varies[input]) {
            if node.op == Linear::plain(ConvPass::Forward) && index == 1 && is_batched(node) {
                accumulator.add_layer(input, y.input(0), dy);
            } else if let Some(term) =
                node.op.gradient(Backward { x: y.input(index), index, y, dy })
            {
                if let Op::View(ViewOp::Slice { axis, start }) = node.op {
                    accumulator.add_slice(input, axis, start, term);
                } else {
                    accumulator.add(input, term);
                }
            }
        }
    }
    gradients
}
