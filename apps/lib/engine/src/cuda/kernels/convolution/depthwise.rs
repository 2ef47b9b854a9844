//! Specialises `depthwise.cu`.

use crate::cuda::kernels::map::expression::{self, Expression};
use crate::cuda::kernels::spec::{Chip, LaunchSpec, Pass, THREADS, pack_width};
use crate::kernel::{ConvPass, Convolution, Kernel};

/// For a depthwise convolution `first`, which is `kernel` or comes before its epilogue.
pub fn spec(convolution: Convolution, first: &Kernel, kernel: &Kernel, chip: Chip) -> LaunchSpec {
    let Convolution { pass, window, .. } = convolution;
    let [x, w, y] = pass.views(first);
    let expression = Expression::epilogue(kernel);
    let channels = x.shape[3];
    let widest = if pass == ConvPass::WeightGradient { 4 } else { expression.width() };
    let width = pack_width([x, y]).min(widest);
    let lanes = (channels / width).next_power_of_two().min(8);
    let block = [lanes, THREADS / lanes];
    let channel_tiles = channels.div_ceil(lanes * width);

    let strip = 4usize.next_multiple_of(window.stride);
    let walked = if pass == ConvPass::InputGradient { &x.shape } else { &y.shape };
    let strips_per_row = walked[2].div_ceil(strip);
    let strips = walked[0] * walked[1] * strips_per_row;
    let (function, section, filter_rows) = match pass {
        ConvPass::Forward => ("depthwise_forward", "FORWARD", 1),
        ConvPass::InputGradient => ("depthwise_input_gradient", "INPUT_GRADIENT", 1),
        ConvPass::WeightGradient => ("depthwise_weight_gradient", "WEIGHT_GRADIENT", window.size),
    };
    let leaves_partial_sums = pass == ConvPass::WeightGradient || expression.reductions() > 0;
    let blocks = chip.processors * if leaves_partial_sums { 6 } else { 16 };
    let splits = strips.div_ceil(block[1]).min(blocks / (channel_tiles * filter_rows)).max(1);

    let mut passes = vec![Pass::new(function, [channel_tiles, splits, filter_rows], block)];
    let mut partial_sums = channel_tiles * lanes * width * expression.reductions();
    if pass == ConvPass::WeightGradient {
        let grid = [w.elements().div_ceil(THREADS / 32), 1, 1];
        passes.push(Pass::new("depthwise_weight_sum", grid, [32, THREADS / 32]));
        partial_sums = w.elements();
    }
    let defines = expression.defines(width).window(window).element(x.dtype);
    let defines = defines.float_type("SECOND", first.inputs[1].dtype);
    let defines = defines.with("LANES", lanes).with("STRIP", strip).with(section, 1);
    let sizes =
        [channels, x.shape[1], x.shape[2], y.shape[1], y.shape[2], strips, strips_per_row, splits];
    LaunchSpec {
        source: defines.source(&[expression::SOURCE, include_str!("depthwise.cu")]),
        passes,
        operands: [&[0, 1], &expression.operands[..]].concat(),
        numbers: [&expression.numbers()[..], &sizes].concat(),
        workspace_bytes: splits * partial_sums * 4,
    }
}
