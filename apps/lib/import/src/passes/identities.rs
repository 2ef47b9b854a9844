//! Reads past the ops that change nothing, such as `contiguous`, so that later passes need not.

use crate::ops::View;
use crate::program::{Op, Program};

pub fn skip_identities(program: &mut Program) {
    let mut sources: Vec<_> = (0..program.tensors.len()).collect();
    for instruction in &mut program.instructions {
        for (_, argument) in &mut instruction.node.arguments {
            *argument = argument.map_tensors(|tensor| sources[tensor]);
        }
        if let (Op::View(View::Reshape | View::Expand), Some(operand)) =
            (&instruction.op, instruction.operands().next())
        {
            let result = instruction.node.results[0];
            let [from, to] = [operand, result].map(|it| &program.tensors[it]);
            let is_alike = from.dtype == to.dtype || (from.dtype.is_float() && to.dtype.is_float());
            if from.shape == to.shape && is_alike && instruction.node.tracks_gradients {
                sources[result] = operand;
            }
        }
    }
}
