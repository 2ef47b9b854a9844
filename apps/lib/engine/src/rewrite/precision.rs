//! Gives each node the type that it is stored in, and casts operands to what their kernels take.
//!
//! In a [mixed](crate::Graph::mixed) graph, activations and their gradients have 16 bits. Whatever is
//! computed from reductions and weight gradients alone keeps 32, and so the optimiser does.

use std::collections::{HashMap, HashSet};

use super::rebuild;
use crate::device::DType;
use crate::graph::Tensor;
use crate::graph::node::{Ir, Node, NodeId};
use crate::ops::rules::{InputType, ResultType};
use crate::ops::{Elementwise, Op};

pub fn settle_types(ir: &Ir) -> Ir {
    let half = ir.half.unwrap_or(DType::F32);
    let mut activations: HashSet<NodeId> = HashSet::new();
    let mut casts: HashMap<(NodeId, DType), NodeId> = HashMap::new();
    rebuild(ir, |pass, node| {
        let mut inputs = pass.inputs(node);
        let is_activation = |input: &Tensor| activations.contains(&input.id);
        let is_mixed = match node.op {
            _ if node.dtype == DType::I32 => false,
            Op::Variable(_) => node.dtype.is_half(),
            Op::Concat { .. } => {
                inputs.iter().any(is_activation)
                    && inputs.iter().all(|part| is_activation(part) || is_constant(*part))
            }
            Op::Elementwise(Elementwise::Row(_)) | Op::Reduce(_) => false,
            Op::Elementwise(_) => {
                inputs.iter().any(|input| is_activation(input) && input.shape() == node.shape)
            }
            Op::View(_) => is_activation(&inputs[0]),
            Op::Kernel(op) => match op.signature().result {
                ResultType::F32 => false,
                ResultType::Mixed => true,
                ResultType::Declared => node.dtype.is_half(),
                ResultType::LikeInput => is_activation(&inputs[0]),
            },
            Op::SecondResult | Op::Gradient => false,
        };
        let computed = if is_mixed { half } else { DType::F32 };
        let is_declared = node.dtype == DType::I32
            || matches!(node.op, Op::Variable(_) | Op::SecondResult)
            || matches!(node.op, Op::Kernel(op) if op.signature().result == ResultType::Declared);
        let dtype = if is_declared { node.dtype } else { computed };
        // Only kernels of their own are particular; a map reads any type.
        if let Op::Kernel(op) = node.op {
            for (input, (_, wanted)) in inputs.iter_mut().zip(op.signature().inputs) {
                let wanted = match wanted {
                    InputType::Any => continue,
                    InputType::Index if input.dtype() == DType::I32 => continue,
                    InputType::F32 | InputType::Index => DType::F32,
                    InputType::Mixed => half,
                    InputType::LikeResult => dtype,
                };
                if input.dtype() != wanted {
                    input.id =
                        *casts.entry((input.id, wanted)).or_insert_with(|| cast(*input, wanted).id);
                }
            }
        }
        let typed = pass.copy(node, &inputs, dtype);
        activations.extend((is_mixed && !node.op.is_weight_gradient()).then_some(typed.id));
        Some(typed)
    })
}

/// What is padded is cast on its way into the padding.
fn cast(x: Tensor, dtype: DType) -> Tensor {
    let node = x.node();
    let is_padded = matches!(node.op, Op::Concat { .. })
        && (0..node.inputs.len()).any(|part| is_constant(x.input(part)));
    if is_padded && dtype.is_half() {
        x.graph.insert(Node { dtype, ..node })
    } else {
        x.cast(dtype)
    }
}

fn is_constant(x: Tensor) -> bool {
    let Op::Elementwise(op) = x.node().op else { return false };
    matches!(op, Elementwise::Constant(_))
        || (matches!(op, Elementwise::Unary(_)) && x.input(0).shape().is_empty())
}
