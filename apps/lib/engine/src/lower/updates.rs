//! Horizontal fusion: short vectors of one length, such as norms' weights and running statistics, are
//! updated several to a kernel, as each alone takes less time than its launch.

use std::collections::HashMap;

use super::{Program, Storage, Task};
use crate::kernel::{Map, MapResult, Operation, Step};

/// Anything longer is likely to be a weight, whose update should stay free to follow its gradient.
const LONGEST: usize = 8192;
/// A GPU's thread holds some elements of every input at once.
const MOST_OPERANDS: usize = 24;

pub fn merge_updates(program: &mut Program) {
    let mut is_awaited = vec![false; program.tasks.len()];
    program.dependencies().iter().flatten().for_each(|earlier| is_awaited[earlier.task] = true);
    let mut tasks: Vec<Option<Task>> = Vec::new();
    // For each length, the last kernel so far. As nothing waits for it, it can move down to the next.
    let mut open: HashMap<usize, usize> = HashMap::new();
    for (mut task, is_awaited) in std::mem::take(&mut program.tasks).into_iter().zip(is_awaited) {
        if let Some(length) = vector_length(&task).filter(|_| !is_awaited)
            && let Some(earlier) = open.insert(length, tasks.len())
            && let Some(both) = tasks[earlier].as_ref().and_then(|first| merge(first, &task))
        {
            (tasks[earlier], task) = (None, both);
        }
        tasks.push(Some(task));
    }
    program.tasks = tasks.into_iter().flatten().collect();
}

/// The length of the variables that a task writes, if it is a short element-wise update.
fn vector_length(task: &Task) -> Option<usize> {
    let (Operation::Map(map), &[length]) =
        (&task.kernel.operation, &task.kernel.outputs[0].shape[..])
    else {
        return None;
    };
    let is_plain = !map.spans_rows() && map.results.iter().all(|it| it.reduction.is_none());
    let assigns = task.outputs().iter().all(|output| matches!(output, Storage::Variable(_)));
    (is_plain && assigns && length <= LONGEST).then_some(length)
}

fn merge(first: &Task, second: &Task) -> Option<Task> {
    let (Operation::Map(Map { steps, results }), Operation::Map(more)) =
        (&first.kernel.operation, &second.kernel.operation)
    else {
        return None;
    };
    let mut inputs = Vec::from_iter(first.inputs().iter().zip(&first.kernel.inputs));
    let mut number = |input: usize| {
        let operand = (&second.inputs()[input], &second.kernel.inputs[input]);
        inputs.iter().position(|&known| known == operand).unwrap_or_else(|| {
            inputs.push(operand);
            inputs.len() - 1
        })
    };
    let base = steps.len();
    let moved = more.steps.iter().map(|&step| match step {
        Step::Load(input) => Step::Load(number(input)),
        Step::Constant(_) | Step::Integer(_) => step,
        Step::Unary(op, x) => Step::Unary(op, base + x),
        Step::Binary(op, a, b) => Step::Binary(op, base + a, base + b),
        Step::Row(reduction, x) => Step::Row(reduction, base + x),
    });
    let steps = steps.iter().copied().chain(moved).collect();
    let moved = more.results.iter().map(|&result| MapResult { step: base + result.step, ..result });
    let map = Map { steps, results: results.iter().copied().chain(moved).collect() };

    let (read, views): (Vec<Storage>, Vec<_>) =
        inputs.into_iter().map(|(&storage, view)| (storage, view.clone())).unzip();
    let mut both = first.clone();
    both.arguments = [&read, first.outputs(), second.outputs()].concat();
    both.kernel.outputs.extend(second.kernel.outputs.iter().cloned());
    (both.kernel.operation, both.kernel.inputs) = (Operation::Map(map), views);
    (read.len().max(both.kernel.outputs.len()) <= MOST_OPERANDS).then_some(both)
}
