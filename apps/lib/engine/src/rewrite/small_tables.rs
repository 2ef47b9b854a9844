//! The gradient of an embedding with a few rows, such as BERT's two token types, is a masked sum for
//! each row. The kernel for large tables adds a row's terms one after another.

use super::rebuild;
use crate::graph::Axis;
use crate::graph::node::Ir;
use crate::ops::{Embedding, KernelOp};

/// The sums read every term once for each row.
const MOST_ROWS: usize = 8;
const LEAST_TERMS: usize = 256;

pub fn sum_small_tables(ir: &Ir) -> Ir {
    rebuild(ir, |pass, node| {
        if node.op != KernelOp::Embedding(Embedding::GatherGradient).into() {
            return None;
        }
        let [terms, numbers] = [0, 1].map(|input| pass.tensor(node.inputs[input]));
        let (rows, count) = (node.shape[0], numbers.elements());
        (rows <= MOST_ROWS && count >= LEAST_TERMS).then(|| {
            let chosen = numbers.reshape(&[count, 1]).clamp(0.0, (rows - 1) as f32).floor();
            let is_chosen = chosen.equals(pass.graph.count_to(rows).reshape(&[rows, 1, 1]));
            terms.when(is_chosen).sum(&[Axis(1)]).reshape(&node.shape)
        })
    })
}
