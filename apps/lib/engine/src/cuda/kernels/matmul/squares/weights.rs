//! Specialises `weights.cu`.

use super::{SIDE, span};
use crate::cuda::kernels::matmul::problem::{Factor, Form, Problem};
use crate::cuda::kernels::matmul::splits;
use crate::cuda::kernels::matmul::tile::BULK_SOURCE;
use crate::cuda::kernels::spec::{Chip, LaunchSpec, MMA_SOURCE, Pass, TensorMap};
use crate::device::DType;
use crate::kernel::Kernel;

/// The channels of the input that a warp takes, and the most of the output.
const WARP_CHANNELS: usize = 32;
/// What a processor holds, if each is to have the registers that it needs.
const MOST_THREADS: usize = 384;
const STAGES: usize = 2;
/// That of the window.
const SIZE: usize = 3;

pub fn specs(problem: &Problem, kernel: &Kernel, chip: Chip) -> Vec<LaunchSpec> {
    let Some(images) = super::images(problem, SIZE, chip) else { return Vec::new() };
    let ([dy, x], inputs, outputs) = (problem.factors, problem.n, images.source[3]);
    let is_packed = x.is_aligned && splits::width(problem, kernel) == 4;
    if problem.dtype != DType::F32
        || dy.form != Form::Mirrored
        || !is_packed
        || outputs > 2 * WARP_CHANNELS
    {
        return Vec::new();
    }
    let output_tile = outputs.div_ceil(outputs.div_ceil(WARP_CHANNELS)).next_multiple_of(8);
    let spec = |input_tile: usize, depth: usize| {
        let map = |factor: Factor, shape, side, channels| {
            let map = factor.tensor_map(DType::F32, shape, &[1, side, side, channels + 4]);
            TensorMap { is_swizzled: false, ..map }
        };
        let maps = [
            map(dy, &images.source, span(images), output_tile),
            map(x, &images.walked, SIDE, input_tile),
        ];
        let bytes =
            |map: &TensorMap| (4 * map.piece.iter().product::<usize>()).next_multiple_of(128);
        let barriers_start = STAGES * maps.iter().map(bytes).sum::<usize>();
        let (threads, shared_bytes) = (SIZE * input_tile, barriers_start + 8 * STAGES);
        let resident = chip.blocks_with(shared_bytes).min(MOST_THREADS / threads);
        let source = problem
            .defines(splits::defines(problem, kernel))
            .with("INPUT_TILE", input_tile)
            .with("OUTPUT_TILE", output_tile)
            .with("STAGES", STAGES)
            .with("RESIDENT", resident)
            .with("EXTRA_AT", barriers_start)
            .source(&[
                MMA_SOURCE,
                Problem::SOURCE,
                BULK_SOURCE,
                include_str!("../splits.cu"),
                super::SOURCE,
                include_str!("weights.cu"),
            ]);

        let (tiles, squares) =
            (inputs.div_ceil(input_tile) * outputs.div_ceil(output_tile), super::count(images));
        let steps = squares
            .div_ceil((chip.processors * resident / tiles).clamp(1, squares).div_ceil(depth));
        let pass = Pass::new("split_k", [tiles, squares.div_ceil(steps), 1], [threads, 1]);
        splits::spec(
            source,
            Pass { shared_bytes, tensor_maps: maps.map(Some), ..pass },
            problem,
            steps,
        )
    };
    let widest = inputs.next_multiple_of(WARP_CHANNELS).min(MOST_THREADS / SIZE);
    // Small blocks that do not fill the GPU leave fewer parts to add up.
    vec![spec(WARP_CHANNELS, 2), spec(WARP_CHANNELS, 4), spec(widest, 1)]
}
