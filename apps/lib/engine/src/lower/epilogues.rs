//! Epilogue fusion: joins each matmul or convolution with the map that reads its result.

use super::{Program, Storage, Task};
use crate::device::View;
use crate::kernel::{FusedEpilogue, Kernel, Operation};

pub fn fuse_epilogues(program: &mut Program) {
    let dependencies = program.dependencies();
    let mut readers: Vec<Vec<usize>> = vec![Vec::new(); program.tasks.len()];
    for (task, dependencies) in dependencies.iter().enumerate() {
        for earlier in dependencies.iter().filter(|earlier| earlier.carries_data) {
            readers[earlier.task].push(task);
        }
    }
    let mut tasks: Vec<Option<Task>> =
        std::mem::take(&mut program.tasks).into_iter().map(Some).collect();
    for (second, dependencies) in dependencies.iter().enumerate() {
        // The map moves up to the last task that it depends on.
        let Some(first) = dependencies.iter().map(|earlier| earlier.task).max() else { continue };
        let read_elsewhere = readers[first].iter().any(|&reader| reader != second);
        if let (Some(leader), Some(map)) = (&tasks[first], &tasks[second])
            && let Some(fused) = join(leader, map, read_elsewhere)
        {
            (tasks[first], tasks[second]) = (Some(fused), None);
        }
    }
    program.tasks = tasks.into_iter().flatten().collect();
}

fn join(first: &Task, second: &Task, read_elsewhere: bool) -> Option<Task> {
    let result = first.outputs()[0];
    let (first_inputs, second_inputs) = (first.inputs(), second.inputs());
    let mut feeds = (0..second_inputs.len()).filter(|&input| second_inputs[input] == result);
    let (Some(fed), None) = (feeds.next(), feeds.next()) else { return None };
    // Other blocks of a joint kernel would still be reading the first two operands.
    let clobbers = |output: &Storage| *output != result && first_inputs.contains(output);
    if first.is_weight_gradient || second.outputs().iter().any(clobbers) {
        return None;
    }
    let columns = *first.kernel.outputs[0].shape.last()?;
    let map = with_columns(&second.kernel, columns)?;
    let mut outputs = second.outputs().iter().zip(&map.outputs);
    let overwritten = outputs.any(|(&output, view)| output == result && *view == map.inputs[fed]);
    let keeps_result = read_elsewhere && !overwritten;
    let fused = FusedEpilogue { first: first.kernel.clone(), second: map, fed, keeps_result };
    if !fused.fits() || first_inputs.iter().take(2).any(|&input| input == result) {
        return None;
    }
    let mut arguments = [first_inputs, second_inputs, &[result], second.outputs()].concat();
    arguments.remove(first_inputs.len() + fed);
    Some(Task { kernel: fused.kernel(), arguments, is_weight_gradient: false })
}

/// A map with its last axis split again, where that was merged with the rows.
fn with_columns(kernel: &Kernel, columns: usize) -> Option<Kernel> {
    // The autotuner compares an epilogue's results as floats.
    if !matches!(&kernel.operation, Operation::Map(map) if !map.has_integers()) {
        return None;
    }
    let last = *kernel.outputs[0].shape.last()?;
    let split = |view: &View| if last == columns { view.clone() } else { view.split_last(columns) };
    let split_all = |views: &[View]| views.iter().map(split).collect();
    (last % columns == 0).then(|| Kernel {
        operation: kernel.operation.clone(),
        inputs: split_all(&kernel.inputs),
        outputs: split_all(&kernel.outputs),
    })
}
