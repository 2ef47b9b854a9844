//! Turns an LSTM's recurrence into its time steps, unless the device can run it as one kernel.

use std::collections::HashMap;

use super::rebuild;
use crate::device::Recurrence;
use crate::graph::node::{Ir, NodeId, Op};
use crate::graph::{LstmState, LstmWeights, Tensor, lstm};

/// A graph that takes gradients is always unrolled, as the backward pass needs every gate.
pub fn unroll_recurrences(ir: &Ir, runs_whole: &dyn Fn(Recurrence) -> bool) -> Ir {
    let is_trained = ir.nodes.iter().any(|node| node.op == Op::Gradient);
    let mut last_cells: HashMap<NodeId, NodeId> = HashMap::new();
    rebuild(ir, |pass, node| match node.op {
        Op::Recurrence(sizes) if is_trained || !runs_whole(sizes) => {
            let [gates, recurrent, hidden, cell] = pass.inputs(node)[..] else { return None };
            let weights = LstmWeights { recurrent, projection: None };
            let (outputs, last) = lstm::unroll(gates, weights, LstmState { hidden, cell }, None);
            last_cells.insert(outputs.id, last.cell.id);
            Some(outputs)
        }
        Op::Second => {
            last_cells.get(&pass.new[node.inputs[0]]).map(|&id| Tensor { graph: pass.graph, id })
        }
        _ => None,
    })
}
