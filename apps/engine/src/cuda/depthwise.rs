//! Specialises `kernels/depthwise.cu`.

use super::recipe::{Defines, Pass, Recipe, THREADS};
use crate::device::{ConvPass, Convolution, Kernel};

pub fn recipe(
    Convolution { pass, window, .. }: Convolution,
    kernel: &Kernel,
    processors: usize,
) -> Recipe {
    let [x, w, y] = pass.roles([&kernel.inputs[0], &kernel.inputs[1], &kernel.outputs[0]]);
    let channels = x.shape[3];
    let width =
        if [channels, x.offset, y.offset].iter().all(|number| number % 4 == 0) { 4 } else { 1 };
    let lanes = (channels / width).next_power_of_two().min(8);
    let block = [lanes, THREADS / lanes];
    let channel_tiles = channels.div_ceil(lanes * width);

    let strip = 4usize.next_multiple_of(window.stride);
    let walked = if pass == ConvPass::InputGradient { &x.shape } else { &y.shape };
    let strips_per_row = walked[2].div_ceil(strip);
    let strips = walked[0] * walked[1] * strips_per_row;
    let (function, filter_rows, blocks_per_processor) = match pass {
        ConvPass::Forward => ("depthwise_forward", 1, 16),
        ConvPass::InputGradient => ("depthwise_input_gradient", 1, 16),
        ConvPass::WeightGradient => ("depthwise_weight_gradient", window.size, 3),
    };
    let most_splits = processors * blocks_per_processor / (channel_tiles * filter_rows);
    let splits = strips.div_ceil(block[1]).min(most_splits).max(1);

    let mut passes = vec![Pass { function, grid: [channel_tiles, splits, filter_rows], block }];
    let mut workspace_bytes = 0;
    if pass == ConvPass::WeightGradient {
        let block = [32, THREADS / 32];
        passes.push(Pass {
            function: "depthwise_weight_sum",
            grid: [w.elements().div_ceil(block[1]), 1, 1],
            block,
        });
        workspace_bytes = splits * w.elements() * 4;
    }
    let defines = Defines::new(width).window(window).with("LANES", lanes).with("STRIP", strip);
    Recipe {
        source: defines.source(include_str!("kernels/depthwise.cu")),
        passes,
        numbers: vec![
            channels,
            x.shape[1],
            x.shape[2],
            y.shape[1],
            y.shape[2],
            strips,
            strips_per_row,
            splits,
        ],
        workspace_bytes,
    }
}
