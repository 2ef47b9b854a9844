//! Our kernels for a matmul or a dense convolution, for the autotuner to choose from: `matmul.cu` and
//! `split_k.cu` in several shapes of tile, and those of `squares`.
//!
//! The libraries are built for large square matmuls. Those of a network are thin, and bound by
//! memory or latency, so a tile that fits them and an epilogue that saves a pass count for more.

mod epilogue;
mod problem;
mod shapes;
mod splits;
mod squares;
pub mod thin;
mod tile;

use super::map::expression;
use super::spec::{Chip, LaunchSpec, Pass};
use crate::device::DType;
use crate::kernel::{ConvPass, Kernel, Operation};
use epilogue::Epilogue;
use problem::Problem;
use tile::Tiling;

/// With more, a persistent block that starts late, behind another stream's, would end long after the rest.
const MOST_TILES_IN_BLOCK: usize = 16;

/// For the matmul or convolution `first`, which is `kernel` or comes before its epilogue.
pub fn specs(first: &Kernel, kernel: &Kernel, chip: Chip) -> Vec<LaunchSpec> {
    let Some(problem) = &Problem::new(first).filter(|_| chip.has_tf32()) else {
        return Vec::new();
    };
    let Kernel { operation, inputs, outputs } = kernel;
    let is_weight_gradient =
        matches!(operation, Operation::Convolution(op) if op.pass == ConvPass::WeightGradient);
    let is_plain = matches!(operation, Operation::Product(op) if !op.relu) && inputs.len() == 2;
    let splits_terms =
        is_weight_gradient || (is_plain && problem.factors[0].deep && outputs[0].is_dense());
    let tiling = |tile| Tiling { tile, problem, handed: DType::F32, final_bytes: 0, chip };
    let epilogue = (!splits_terms).then(|| Epilogue::new(first, kernel));
    let mut specs = match &epilogue {
        Some(epilogue) => squares::outputs::specs(problem, epilogue, chip),
        None => squares::weights::specs(problem, kernel, chip),
    };
    // No tile would be much faster, and each takes a while to compile.
    if !specs.is_empty() && squares::are_well_filled(problem) {
        return specs;
    }
    if let Some(epilogue) = &epilogue {
        let with_halo = problem.with_halo(&first.inputs[1]);
        let each = |problem| shapes::whole(problem, chip).into_iter().map(move |it| (it, problem));
        let tiles = with_halo.iter().chain([problem]).flat_map(each);
        let handed = epilogue.handed;
        let tilings = tiles.map(|(tile, problem)| Tiling { handed, problem, ..tiling(tile) });
        specs.extend(tilings.map(|tiling| whole(tiling, epilogue)));
    } else {
        let depths = |tile| [1, 2].map(|depth| split(&tiling(tile), kernel, depth));
        specs.extend(shapes::split(problem, chip).into_iter().flat_map(depths));
    }
    specs.retain(|spec| spec.passes[0].shared_bytes <= chip.shared_bytes);
    specs
}

fn whole(tiling: Tiling, epilogue: &Epilogue) -> LaunchSpec {
    let Tiling { tile, problem, chip, .. } = tiling;
    let tiling = Tiling { final_bytes: epilogue.final_bytes(tile), ..tiling };
    let [row_tiles, column_tiles] = tile.counts(problem);
    let row_blocks = if tile.is_persistent {
        let at_once = (chip.processors * tiling.resident() / column_tiles).max(1);
        let waves = row_tiles.div_ceil(at_once * MOST_TILES_IN_BLOCK);
        row_tiles.div_ceil(row_tiles.div_ceil(at_once * waves))
    } else {
        row_tiles
    };
    let own = concat!(include_str!("epilogue.cu"), include_str!("matmul.cu"));
    let source = tiling.source(epilogue.defines(), [expression::SOURCE, own]);
    epilogue.spec(source, tiling.pass("matmul", row_blocks * column_tiles, 1), problem, row_blocks)
}

/// With enough splits to fill the GPU, over `depth`.
fn split(tiling: &Tiling, kernel: &Kernel, depth: usize) -> LaunchSpec {
    let Tiling { tile, problem, chip, .. } = *tiling;
    let (tiles, steps) =
        (tile.counts(problem).iter().product::<usize>(), problem.k.div_ceil(tile.size[2]));
    let wanted = chip.processors * tiling.resident() / tiles;
    let steps_per_split = steps.div_ceil(wanted.clamp(1, steps.div_ceil(4)).div_ceil(depth));
    let own = concat!(include_str!("splits.cu"), include_str!("split_k.cu"));
    let source = tiling.source(splits::defines(problem, kernel), ["", own]);
    let pass = tiling.pass("split_k", tiles, steps.div_ceil(steps_per_split));
    splits::spec(source, pass, problem, steps_per_split)
}

/// A launch of a function built on `column_sum.cu`.
fn column_sums(function: &'static str, rows: usize, columns: usize) -> Pass {
    let down = rows.div_ceil(8).next_power_of_two().min(128);
    let across = (256 / down).max(8);
    Pass::new(function, [columns.div_ceil(across), 1, 1], [across, down])
}
