//! Specialises `strips.cu`.

use super::Problem;
use crate::cuda::kernels::spec::{LaunchSpec, Pass, THREADS, pack_width};
use crate::kernel::ConvPass;

pub fn spec(problem: &Problem) -> LaunchSpec {
    let Problem { pass, window, x, y, ref expression, chip, .. } = *problem;
    let is_weight_gradient = pass == ConvPass::WeightGradient;
    let width = pack_width([x, y]).min(if is_weight_gradient { 4 } else { expression.width() });
    let lanes = (problem.channels() / width).next_power_of_two().min(8);
    let block = [lanes, THREADS / lanes];
    let channel_tiles = problem.channels().div_ceil(lanes * width);

    let ([images, rows, columns], strip) =
        (problem.walked(), 4usize.next_multiple_of(window.stride));
    let strips = images * rows * columns.div_ceil(strip);
    let filter_rows = if is_weight_gradient { window.size } else { 1 };
    let leaves_partial_sums = is_weight_gradient || expression.reductions() > 0;
    let blocks = chip.processors * if leaves_partial_sums { 6 } else { 16 };
    let splits = strips.div_ceil(block[1]).min(blocks / (channel_tiles * filter_rows)).max(1);

    let pass = Pass::new("depthwise", [channel_tiles, splits, filter_rows], block);
    let defines = problem.defines(width, lanes).with("STRIP", strip);
    problem.spec(defines, include_str!("strips.cu"), pass, width)
}
