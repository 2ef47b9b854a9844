//! A batch norm counts its batches, and nothing reads the count. It is worked out when the state is
//! saved, which spares each norm a kernel.

use std::collections::HashMap;

use xrun_pt2::{Argument, TensorId};

use crate::program::{Instruction, Leaf, Program};

/// What each step adds to some buffers.
pub type Counters = HashMap<TensorId, i64>;

pub fn take_counters(program: &mut Program) -> Counters {
    let producers = program.producers();
    let counter = |leaf: &Leaf| Some((leaf.tensor, increment(leaf, &producers)?));
    let integers =
        program.leaves.iter().filter(|leaf| !program.tensors[leaf.tensor].dtype.is_float());
    let mut counters: Counters = integers.filter_map(counter).collect();

    let others = program.leaves.iter().filter(|leaf| !counters.contains_key(&leaf.tensor));
    let outputs = program.outputs.iter().map(|&(_, tensor)| tensor);
    let is_read = program.reaching(outputs.chain(others.filter_map(|leaf| leaf.updated)), |_| true);
    counters.retain(|&tensor, _| !is_read[tensor]);
    program.leaves.retain(|leaf| !counters.contains_key(&leaf.tensor));
    counters
}

fn increment(leaf: &Leaf, producers: &[Option<&Instruction>]) -> Option<i64> {
    let (mut tensor, mut total) = (leaf.updated?, 0i64);
    while tensor != leaf.tensor {
        let add = producers[tensor].filter(|it| it.calls("add"))?;
        let [(_, Argument::Tensor(before)), (_, Argument::Int(more))] = add.node.arguments[..]
        else {
            return None;
        };
        (tensor, total) = (before, total.checked_add(more)?);
    }
    Some(total)
}
