//! Pads a large linear layer whose outputs are no multiple of eight, such as that to a vocabulary.
//!
//! A GPU's fast 16-bit kernels need rows that start every 16 bytes. So the weight gains rows of zeros,
//! and what is computed from the result element by element keeps the spare columns. Those hold
//! anything, and are masked wherever columns are combined.

use std::collections::{HashMap, HashSet};

use super::{Rebuild, rebuild};
use crate::graph::node::{Ir, Node, NodeId};
use crate::graph::{Axis, Tensor};
use crate::kernel::{ConvPass, Reduction};
use crate::ops::{Elementwise, KernelOp, Linear, Op, ViewOp};

/// The 16-bit elements in 16 bytes.
pub const PACK: usize = 8;
/// A smaller result does not repay the copy of its weight.
const LEAST_ROWS: usize = 512;
const LEAST_COLUMNS: usize = 1024;

/// This follows the gradients, which would otherwise flow through the spare columns.
pub fn pad_odd_widths(ir: &Ir) -> Ir {
    let mut padder = Padder::default();
    rebuild(ir, |pass, node| match node.op {
        Op::Kernel(KernelOp::Linear(Linear { pass: role, .. })) => padder.linear(pass, node, role),
        _ if !node.inputs.iter().any(|input| padder.follows.contains(input)) => None,
        Op::Elementwise(Elementwise::Row(_)) => None,
        Op::Elementwise(_) => {
            padder.follows.insert(pass.id);
            None
        }
        Op::View(ViewOp::Reshape) if node.columns() == ir.nodes[node.inputs[0]].columns() => {
            let wide = padder.wide(pass, node.inputs[0]).reshape(&wide_shape(node));
            Some(padder.result(pass, wide))
        }
        Op::Reduce(reduction) => Some(padder.reduce(pass, node, reduction)),
        Op::Variable(_) | Op::View(_) | Op::Concat { .. } | Op::Kernel(_) => None,
        Op::SecondResult | Op::Gradient => None,
    })
}

/// Its keys are nodes of the old graph.
#[derive(Default)]
struct Padder {
    /// The nodes that are computed from a padded result, and have its width.
    follows: HashSet<NodeId>,
    wide: HashMap<NodeId, NodeId>,
    masked: HashMap<NodeId, NodeId>,
    weights: HashMap<NodeId, NodeId>,
}

impl Padder {
    fn linear<'a>(
        &mut self,
        pass: &Rebuild<'a>,
        node: &Node,
        role: ConvPass,
    ) -> Option<Tensor<'a>> {
        let [x, weight, y] = role.roles([node.inputs[0], node.inputs[1], pass.id]);
        let (result, weight_shape) = (&pass.old.nodes[y], &pass.old.nodes[weight].shape);
        let outputs = result.columns();
        let spare = outputs.next_multiple_of(PACK) - outputs;
        let is_large = outputs >= LEAST_COLUMNS && result.elements() / outputs >= LEAST_ROWS;
        if spare == 0 || !is_large || weight_shape[0] != outputs {
            return None;
        }
        let mut padded_weight = || {
            let pad = || pass.tensor(weight).pad(Axis(0), [0, spare], 0.0).id;
            Tensor { graph: pass.graph, id: *self.weights.entry(weight).or_insert_with(pad) }
        };
        let push = |inputs: [Tensor; 2], shape| pass.graph.push(node.op.clone(), &inputs, shape);
        Some(match role {
            ConvPass::Forward => {
                let wide = push([pass.tensor(x), padded_weight()], wide_shape(node));
                self.result(pass, wide)
            }
            ConvPass::InputGradient => {
                let weight = padded_weight();
                push([self.masked(pass, y), weight], node.shape.clone())
            }
            ConvPass::WeightGradient => {
                let shape = [&[outputs + spare], &node.shape[1..]].concat();
                push([pass.tensor(x), self.masked(pass, y)], shape).narrow(Axis(0), 0..outputs)
            }
        })
    }

    fn reduce<'a>(&mut self, pass: &Rebuild<'a>, node: &Node, reduction: Reduction) -> Tensor<'a> {
        let (input, graph) = (node.inputs[0], pass.graph);
        let (wide, width) = (self.wide(pass, input), pass.old.nodes[input].columns());
        if node.columns() == width {
            let totals = graph.push(node.op.clone(), &[wide], wide_shape(node));
            return totals.narrow(Axis::CHANNEL, 0..width);
        }
        let terms = match reduction {
            Reduction::Sum => wide.when(is_real(wide, width)),
            Reduction::Max => is_real(wide, width).select(wide, graph.constant(f32::NEG_INFINITY)),
        };
        pass.copy(node, &[terms], node.dtype)
    }

    /// Takes the padded form of the current node, and gives its real columns.
    fn result<'a>(&mut self, pass: &Rebuild<'a>, wide: Tensor<'a>) -> Tensor<'a> {
        self.follows.insert(pass.id);
        self.wide.insert(pass.id, wide.id);
        wide.narrow(Axis::CHANNEL, 0..pass.old.nodes[pass.id].columns())
    }

    /// A node with spare columns, unless it has only one column to broadcast.
    fn wide<'a>(&mut self, pass: &Rebuild<'a>, id: NodeId) -> Tensor<'a> {
        let (node, graph, narrow) = (&pass.old.nodes[id], pass.graph, pass.tensor(id));
        let (width, padded) = (node.columns(), node.columns().next_multiple_of(PACK));
        let wide = match (self.wide.get(&id), &node.op) {
            (Some(&id), _) => Tensor { graph, id },
            _ if width == 1 => narrow,
            (_, Op::Elementwise(op)) if !matches!(op, Elementwise::Row(_)) => {
                let inputs = node.inputs.iter().map(|&input| self.wide(pass, input).id).collect();
                graph.insert(Node { inputs, shape: wide_shape(node), ..node.clone() })
            }
            (_, Op::Variable(_)) if narrow.is_count() => graph.count_to(padded),
            _ => narrow.pad(Axis::CHANNEL, [0, padded - width], 0.0),
        };
        self.wide.insert(id, wide.id);
        wide
    }

    /// A node with zeros in its spare columns.
    fn masked<'a>(&mut self, pass: &Rebuild<'a>, id: NodeId) -> Tensor<'a> {
        let width = pass.old.nodes[id].columns();
        let masked = match self.masked.get(&id) {
            Some(&id) => Tensor { graph: pass.graph, id },
            None if self.follows.contains(&id) => {
                let wide = self.wide(pass, id);
                wide.when(is_real(wide, width))
            }
            None => {
                pass.tensor(id).pad(Axis::CHANNEL, [0, width.next_multiple_of(PACK) - width], 0.0)
            }
        };
        self.masked.insert(id, masked.id);
        masked
    }
}

/// 1 for each of the first `width` columns, and 0 for the others.
fn is_real(wide: Tensor, width: usize) -> Tensor {
    wide.graph.count_to(wide.length(Axis::CHANNEL)).less(wide.graph.constant(width as f32))
}

fn wide_shape(node: &Node) -> Vec<usize> {
    [&node.shape[..node.shape.len() - 1], &[node.columns().next_multiple_of(PACK)]].concat()
}
