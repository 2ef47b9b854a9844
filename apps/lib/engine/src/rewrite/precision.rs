//! Gives each node the type that it is stored in, and casts operands to what their kernels take.
//!
//! In a [mixed](crate::Graph::mixed) graph, activations and their gradients have 16 bits. Whatever is
//! computed from reductions and weight gradients alone keeps 32, and so the optimiser does.

use std::collections::{HashMap, HashSet};

use super::rebuild;
use crate::device::DType;
use crate::graph::Tensor;
use crate::graph::node::{Ir, Node, NodeId, Op};

pub fn settle_types(ir: &Ir) -> Ir {
    let half = ir.half.unwrap_or(DType::F32);
    let mut activations: HashSet<NodeId> = HashSet::new();
    let mut casts: HashMap<(NodeId, DType), NodeId> = HashMap::new();
    rebuild(ir, |pass, node| {
        let mut inputs = pass.inputs(node);
        let is_activation = |input: &Tensor| activations.contains(&input.id);
        let passes_on = match node.op {
            Op::Variable(_) => node.dtype.is_half(),
            Op::Concat { .. } => {
                inputs.iter().any(is_activation)
                    && inputs.iter().all(|part| is_activation(part) || is_constant(*part))
            }
            Op::Unary(_) | Op::Binary(_) => {
                inputs.iter().any(|input| is_activation(input) && input.shape() == node.shape)
            }
            Op::MaxPool(_) | Op::MaxPoolGradient(_) => is_activation(&inputs[0]),
            _ if node.op.is_view() => is_activation(&inputs[0]),
            _ => multiplies(node) && !node.op.is_weight_gradient(),
        };
        let dtype = match node.op {
            Op::Variable(_) | Op::Second => node.dtype,
            // cuDNN gives a weight gradient in the type of its operands.
            Op::Convolution { .. } if multiplies(node) => half,
            _ if passes_on => half,
            _ => DType::F32,
        };
        for (index, input) in inputs.iter_mut().enumerate() {
            let wanted = match (&node.op, index) {
                (Op::Attention { .. }, 3) => DType::F32,
                (Op::Linear(_), 0 | 1) => half,
                (Op::MaxPoolGradient(_), 1)
                | (Op::Second | Op::Reduce(_) | Op::Concat { .. }, _) => continue,
                (op, _) if op.is_elementwise() || op.is_view() => continue,
                _ => dtype,
            };
            if input.node().dtype != wanted {
                input.id =
                    *casts.entry((input.id, wanted)).or_insert_with(|| input.cast(wanted).id);
            }
        }
        let typed = pass.copy(node, &inputs, dtype);
        activations.extend(passes_on.then_some(typed.id));
        Some(typed)
    })
}

/// Whether its kernel gains from 16-bit operands.
fn multiplies(node: &Node) -> bool {
    matches!(
        node.op,
        Op::Linear(_)
            | Op::BatchProduct(_)
            | Op::Attention { .. }
            | Op::Convolution { depthwise: false, .. }
    )
}

fn is_constant(x: Tensor) -> bool {
    let node = x.node();
    let inputs = || node.inputs.iter().map(|&id| Tensor { id, ..x });
    matches!(node.op, Op::Constant(_))
        || (matches!(node.op, Op::Unary(_)) && inputs().all(|input| input.shape().is_empty()))
}
