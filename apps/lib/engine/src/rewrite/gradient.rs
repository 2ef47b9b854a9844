//! Reverse-mode differentiation. A layer's input gradient and weight gradient are separate nodes,
//! which is what lets a schedule pull them apart.

use std::collections::HashMap;

use super::rebuild;
use super::shares::Shares;
use crate::device::{Binary, ConvPass, DType, Reduction, Unary};
use crate::graph::node::{Ir, Linear, Node, NodeId, Op};
use crate::graph::{Graph, Tensor};

/// Replaces every `Gradient` node, with one backward pass for each loss.
pub fn expand_gradients(ir: &Ir, batch: bool) -> Ir {
    let mut passes: HashMap<(NodeId, Option<NodeId>), HashMap<NodeId, NodeId>> = HashMap::new();
    rebuild(ir, |pass, node| {
        let (Op::Gradient, &[loss, variable, ..]) = (&node.op, &node.inputs[..]) else {
            return None;
        };
        let source = |node: &Node| (node.inputs[0], node.inputs.get(2).copied());
        let gradients = passes.entry(source(node)).or_insert_with(|| {
            let requests = ir
                .nodes
                .iter()
                .filter(|other| other.op == Op::Gradient && source(other) == source(node));
            let variables: Vec<_> = requests.map(|node| pass.new[node.inputs[1]]).collect();
            let (loss, seed) = (pass.tensor(loss), source(node).1.map(|seed| pass.tensor(seed)));
            let seed = seed.unwrap_or_else(|| pass.graph.constant(1.0).expand(&loss.shape()));
            backward([loss, seed], &variables, batch)
        });
        Some(match gradients.get(&pass.new[variable]) {
            Some(&id) => Tensor { graph: pass.graph, id },
            None => pass.graph.constant(0.0).expand(&node.shape),
        })
    })
}

/// The gradient of `loss`, whose own is `seed`, for each node between it and `variables`.
fn backward(
    [loss, seed]: [Tensor; 2],
    variables: &[NodeId],
    batch: bool,
) -> HashMap<NodeId, NodeId> {
    let graph = loss.graph;
    let nodes = graph.ir.borrow().nodes[..=loss.id].to_vec();
    let (mut varies, mut uses) = (vec![false; nodes.len()], vec![0; nodes.len()]);
    for (id, node) in nodes.iter().enumerate() {
        varies[id] = variables.contains(&id) || node.inputs.iter().any(|&input| varies[input]);
        node.inputs.iter().for_each(|&input| uses[input] += 1);
    }
    // Joining the operands of a shared weight's layers pays if they are smaller than that weight.
    let is_batched = |layer: &Node| {
        let (x, weight) = (layer.inputs[0], layer.inputs[1]);
        let small = nodes[x].elements() + layer.elements() < nodes[weight].elements();
        batch && uses[weight] > 1 && layer.shape.len() == 2 && small
    };

    let (mut shares, mut gradients) = (Shares::new(graph), HashMap::new());
    shares.add(loss.id, seed);
    for (id, node) in nodes.iter().enumerate().rev() {
        let Some(gradient) = shares.total(id, &node.shape) else {
            continue;
        };
        gradients.insert(id, gradient.id);
        for (index, &input) in node.inputs.iter().enumerate().filter(|&(_, &input)| varies[input]) {
            match node.op {
                Op::Slice { axis, start } => shares.add_slice(input, axis, start, gradient),
                Op::Linear(Linear { pass: ConvPass::Forward, .. })
                    if index == 1 && is_batched(node) =>
                {
                    shares.add_layer(input, Tensor { graph, id: node.inputs[0] }, gradient)
                }
                _ => {
                    if let Some(share) = chain_rule(graph, id, node, index, gradient) {
                        shares.add(input, share);
                    }
                }
            }
        }
    }
    gradients
}

/// What a node with gradient `dy` passes to its input number `index`, if anything.
fn chain_rule<'g>(
    graph: &'g Graph,
    id: NodeId,
    node: &Node,
    index: usize,
    dy: Tensor<'g>,
) -> Option<Tensor<'g>> {
    let input = |index: usize| Tensor { graph, id: node.inputs[index] };
    let (x, y) = (input(index), Tensor { graph, id });
    let shape = x.shape();
    let (pass, operands) = match index {
        0 => (ConvPass::InputGradient, [dy, input(node.inputs.len() - 1)]),
        _ => (ConvPass::WeightGradient, [input(0), dy]),
    };
    Some(match node.op {
        Op::Unary(op) => unary_rule(op, x, y, dy)?.sum_to(&shape),
        Op::Binary(op) => match (op, index) {
            (Binary::Add, _) | (Binary::Subtract, 0) => dy.sum_to(&shape),
            (Binary::Subtract, _) => -dy.sum_to(&shape),
            (Binary::Multiply, _) => (dy * input(1 - index)).sum_to(&shape),
            (Binary::Divide, 0) => (dy / input(1)).sum_to(&shape),
            (Binary::Divide, _) => -(dy * y).sum_to(&shape) / x,
            (Binary::When, 0) => dy.when(input(1)).sum_to(&shape),
            (Binary::Equal | Binary::Noise | Binary::When, _) => return None,
        },
        Op::Reduce(Reduction::Sum) => dy.expand(&shape),
        Op::Row(Reduction::Sum) => dy.row_sum(),
        Op::Reduce(Reduction::Max) | Op::Row(Reduction::Max) => return None,
        Op::Reshape | Op::Split => dy.reshape(&shape),
        Op::Permute(ref order) => {
            let mut inverse = vec![0; order.len()];
            order.iter().enumerate().for_each(|(position, &axis)| inverse[axis] = position);
            dy.permute(&inverse)
        }
        Op::Concat { axis } => {
            let start: usize = (0..index).map(|earlier| input(earlier).shape()[axis]).sum();
            dy.slice(axis, start..start + shape[axis])
        }
        Op::Linear(Linear { pass: ConvPass::Forward, .. }) => {
            graph.push(Linear::plain(pass), &operands, shape)
        }
        Op::Convolution { pass: ConvPass::Forward, window, depthwise } => {
            graph.push(Op::Convolution { pass, window, depthwise }, &operands, shape)
        }
        Op::MaxPool(window) => {
            let winners =
                Node { op: Op::Second, inputs: vec![id], shape: y.shape(), dtype: DType::U8 };
            graph.push(Op::MaxPoolGradient(window), &[dy, graph.insert(winners)], shape)
        }
        Op::BatchProduct([left, right]) => match index {
            0 if left => input(1).batch_product(dy, [right, true]),
            0 => dy.batch_product(input(1), [false, !right]),
            _ if right => dy.batch_product(input(0), [true, left]),
            _ => input(0).batch_product(dy, [!left, false]),
        },
        Op::Gather if index == 0 => graph.push(Op::GatherGradient, &[dy, input(1)], shape),
        Op::Gather => return None,
        Op::Scatter(_) => graph.fail("gradient: a scatter has none".into()),
        _ => graph.fail("gradient: a gradient cannot be differentiated again".into()),
    })
}

/// Rules use the result `y` rather than the input `x` where they can, as the next layer keeps `y`.
fn unary_rule<'g>(op: Unary, x: Tensor<'g>, y: Tensor<'g>, dy: Tensor<'g>) -> Option<Tensor<'g>> {
    Some(match op {
        Unary::Copy => dy,
        Unary::Negate => -dy,
        Unary::Exp => dy * y,
        Unary::Log => dy / x,
        Unary::Sqrt => dy / y * 0.5,
        Unary::Rsqrt => dy * y * y * y * -0.5,
        Unary::Sigmoid => dy * y * (-y + 1.0),
        Unary::Tanh => dy * (-(y * y) + 1.0),
        Unary::Erf => dy * (-(x * x)).exp() * std::f32::consts::FRAC_2_SQRT_PI,
        Unary::Softplus => dy * x.sigmoid(),
        // The gradient of a scale reads what `x` is computed from anyway.
        Unary::Clamp(low, high) if is_scaled(x) => dy * x.unary(Unary::Between(low, high)),
        Unary::Clamp(low, high) => dy * y.unary(Unary::Between(low, high)),
        Unary::Between(..) => return None,
    })
}

/// Whether this is `a * b + c`.
fn is_scaled(x: Tensor) -> bool {
    let nodes = &x.graph.ir.borrow().nodes;
    let sum = &nodes[x.id];
    sum.op == Op::Binary(Binary::Add) && nodes[sum.inputs[0]].op == Op::Binary(Binary::Multiply)
}
