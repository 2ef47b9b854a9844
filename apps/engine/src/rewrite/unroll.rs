//! Turns an LSTM's recurrence into its time steps, and attention into its products, where they cannot
//! run as one kernel.

use std::collections::HashMap;

use super::rebuild;
use crate::device::Recurrence;
use crate::graph::node::{Ir, NodeId, Op};
use crate::graph::{LstmState, LstmWeights, Tensor, attention, lstm};

/// In a graph that takes gradients they never can, as the backward pass needs every gate and score.
pub fn spell_out_sequences(ir: &Ir, runs_whole: &dyn Fn(Recurrence) -> bool) -> Ir {
    let is_trained = ir.nodes.iter().any(|node| node.op == Op::Gradient);
    let mut last_cells: HashMap<NodeId, NodeId> = HashMap::new();
    rebuild(ir, |pass, node| match node.op {
        Op::Recurrence(sizes) if is_trained || ir.half.is_some() || !runs_whole(sizes) => {
            let [gates, recurrent, hidden, cell] = pass.inputs(node)[..] else { return None };
            let weights = LstmWeights { recurrent, projection: None };
            let (outputs, last) = lstm::unroll(gates, weights, LstmState { hidden, cell }, None);
            last_cells.insert(outputs.id, last.cell.id);
            Some(outputs)
        }
        Op::Attention { heads } if is_trained => {
            Some(attention::spell_out(&pass.inputs(node), heads, 0.0))
        }
        Op::Second => {
            last_cells.get(&pass.new[node.inputs[0]]).map(|&id| Tensor { graph: pass.graph, id })
        }
        _ => None,
    })
}
