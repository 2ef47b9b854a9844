//! A concatenation that only adds a part to an earlier one holds that one as a whole.
//!
//! A part can be written straight into one concatenation only. torchvision's DenseNet joins all earlier
//! layers anew for each layer, which would copy them every time.

use std::collections::HashMap;

use super::rebuild;
use crate::graph::Tensor;
use crate::graph::node::{Ir, NodeId};
use crate::ops::Op;

pub fn nest_concats(ir: &Ir) -> Ir {
    let mut known: HashMap<(usize, &[NodeId]), NodeId> = HashMap::new();
    rebuild(ir, |pass, node| {
        let (Op::Concat { axis }, parts) = (&node.op, &ir.nodes[pass.id].inputs[..]) else {
            return None;
        };
        let (&last, earlier) = parts.split_last()?;
        let inputs = match known.get(&(*axis, earlier)) {
            Some(&id) => vec![Tensor { graph: pass.graph, id }, pass.tensor(last)],
            None => pass.inputs(node),
        };
        let whole = pass.copy(node, &inputs, node.dtype);
        known.insert((*axis, parts), whole.id);
        Some(whole)
    })
}
