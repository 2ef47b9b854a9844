//! Turns an LSTM's recurrence into its time steps, and attention into its products, where they cannot
//! run as one kernel.

use std::collections::HashMap;

use super::rebuild;
use crate::device::Recurrence;
use crate::graph::node::{Ir, NodeId, Op};
use crate::graph::{LstmState, LstmWeights, Tensor, attention, lstm};

/// In a graph that takes gradients they never can, as the backward pass needs every gate and score.
pub fn spell_out_sequences(ir: &Ir, runs_whole: &dyn Fn(Recurrence) -> bool) -> Ir {
    let is_trained =
        ir.nodes.iter().zip(ir.uses()).any(|(node, uses)| uses > 0 && node.op == Op::Gradient);
    let mut last_cells: HashMap<NodeId, NodeId> = HashMap::new();
    rebuild(ir, |pass, node| match node.op {
        Op::Recurrence(sizes) if is_trained || !runs_whole(sizes) => {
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

#[cfg(test)]
mod tests {
    use crate::device::Operation;
    use crate::{Axis, DType, Graph, LstmState, LstmWeights, Options};

    #[test]
    fn a_gradient_that_nothing_uses_leaves_a_recurrence_whole_in_any_precision() {
        for dtype in [DType::F32, DType::F16] {
            let graph = Graph::mixed(dtype);
            let weights =
                LstmWeights { recurrent: graph.input("w", dtype, &[64, 16]), projection: None };
            let gates = graph.input("gates", dtype, &[3, 2, 64]);
            let (y, _) = gates.lstm(weights, LstmState::zeros(&graph, 2, 16, 16), None);
            y.sum(&[0, 1, 2].map(Axis)).gradient(gates);
            graph.output("y", y);
            let tasks =
                crate::runtime::program(&graph, &Options::default(), &|_| true).unwrap().tasks;
            assert!(tasks.iter().all(|task| task.kernel.validate().is_ok()));
            assert!(
                tasks.iter().any(|task| matches!(task.kernel.operation, Operation::Recurrence(_)))
            );
        }
    }
}
