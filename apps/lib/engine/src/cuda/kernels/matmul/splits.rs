//! Specialises `splits.cu`, and completes the launch of a kernel that is built on it.

use super::column_sums;
use super::problem::Problem;
use crate::cuda::kernels::spec::{Defines, LaunchSpec, Pass, pack_width};
use crate::device::View;
use crate::kernel::Kernel;

/// How many results are stored at once.
pub fn width(problem: &Problem, kernel: &Kernel) -> usize {
    let View { offset, dtype, .. } = kernel.outputs[0];
    pack_width([&View { offset, ..View::dense(dtype, &[problem.m, problem.n]) }]).min(4)
}

pub fn defines(problem: &Problem, kernel: &Kernel) -> Defines {
    Defines::new(width(problem, kernel)).float_type("RESULT", kernel.outputs[0].dtype)
}

/// The second axis of the grid of `pass` counts the splits.
pub fn spec(source: String, pass: Pass, problem: &Problem, steps_per_split: usize) -> LaunchSpec {
    let (splits, results) = (pass.grid[1], problem.m * problem.n);
    let sum = (splits > 1).then(|| column_sums("split_k_sum", splits, results));
    LaunchSpec {
        source,
        passes: [pass].into_iter().chain(sum).collect(),
        operands: vec![problem.factors[0].operand, problem.factors[1].operand, 2],
        numbers: [problem.numbers(), vec![splits, steps_per_split]].concat(),
        workspace_bytes: if splits > 1 { splits * results * 4 } else { 0 },
    }
}
