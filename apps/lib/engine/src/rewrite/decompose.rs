//! Replaces each op that cannot run as one kernel by simpler ones, such as an LSTM by its time steps.

use std::collections::HashMap;

use super::rebuild;
use crate::graph::Tensor;
use crate::graph::node::{Ir, NodeId};
use crate::kernel::Recurrence;
use crate::ops::{Elementwise, Op};

pub fn decompose(ir: &Ir, runs_whole: &dyn Fn(Recurrence) -> bool) -> Ir {
    let is_trained =
        ir.nodes.iter().zip(ir.uses()).any(|(node, uses)| uses > 0 && node.op == Op::Gradient);
    let mut second_results: HashMap<NodeId, NodeId> = HashMap::new();
    rebuild(ir, |pass, node| {
        if node.op == Op::SecondResult {
            let id = *second_results.get(&pass.new[node.inputs[0]])?;
            return Some(Tensor { graph: pass.graph, id });
        }
        if node.op == Elementwise::IfTrained.into() {
            return Some(pass.tensor(node.inputs[usize::from(!is_trained)]));
        }
        let Op::Kernel(op) = node.op else { return None };
        let results = op.decompose(&pass.inputs(node), is_trained, runs_whole)?;
        second_results.extend(results.get(1).map(|second| (results[0].id, second.id)));
        Some(results[0])
    })
}

#[cfg(test)]
mod tests {
    use crate::kernel::Operation;
    use crate::runtime::program;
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
            let tasks = program(&graph, &Options::default(), &|_| true).unwrap().tasks;
            assert!(tasks.iter().all(|task| task.kernel.validate().is_ok()));
            let mut operations = tasks.iter().map(|task| &task.kernel.operation);
            assert!(operations.any(|operation| matches!(operation, Operation::Recurrence(_))));
        }
    }
}
