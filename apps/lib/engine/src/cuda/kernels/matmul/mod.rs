//! Specialises `matmul.cu` and `split_k.cu`, in several shapes of tile for
//! the autotuner to choose from.
//!
//! The libraries are built for large square matmuls. Those of a network are thin, and bound by
//! memory or latency, so a tile that fits them and an epilogue that saves a pass count for more.

mod problem;
mod shapes;
pub mod thin;
mod tile;

use super::map::expression::{self, Expression};
use super::spec::{Chip, Defines, LaunchSpec, Pass, pack_width};
use crate::device::{DType, View};
use crate::kernel::{ConvPass, Kernel, Operation};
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
    let mut specs: Vec<LaunchSpec> = if splits_terms {
        let depths = |tile| [1, 2].map(|depth| split(&tiling(tile), kernel, depth));
        shapes::split(problem, chip).into_iter().flat_map(depths).collect()
    } else {
        let expression = Expression::epilogue(kernel);
        // A bias or an addend joins the sum before it is rounded.
        let handed = if first.inputs.len() == 2 { first.outputs[0].dtype } else { DType::F32 };
        let with_halo = problem.with_halo(&first.inputs[1]);
        let each = |problem| shapes::whole(problem, chip).into_iter().map(move |it| (it, problem));
        let tiles = with_halo.iter().chain([problem]).flat_map(each);
        let tilings = tiles.map(|(tile, problem)| Tiling { handed, problem, ..tiling(tile) });
        tilings.map(|tiling| whole(tiling, &expression)).collect()
    };
    specs.retain(|spec| spec.passes[0].shared_bytes <= chip.shared_bytes);
    specs
}

fn whole(tiling: Tiling, expression: &Expression) -> LaunchSpec {
    let (Tiling { tile, problem, chip, .. }, width) = (tiling, expression.width_in_tile());
    let final_bytes = tile.threads() * width * expression.reductions() * 4;
    let tiling = Tiling { final_bytes, ..tiling };
    let [row_tiles, column_tiles] = tile.counts(problem);
    let row_blocks = if tile.is_persistent {
        let at_once = (chip.processors * tiling.resident() / column_tiles).max(1);
        let waves = row_tiles.div_ceil(at_once * MOST_TILES_IN_BLOCK);
        row_tiles.div_ceil(row_tiles.div_ceil(at_once * waves))
    } else {
        row_tiles
    };
    let sums = expression.reductions() * problem.n;
    let defines = expression.defines(width).with("ROWS_IN_FLIGHT", (16 / width).min(4));
    let totals = (sums > 0).then(|| column_sums("matmul_sums", row_blocks, sums));
    let factors = problem.factors.map(|factor| factor.operand);
    let pass = tiling.pass("matmul", row_blocks * column_tiles, 1);
    LaunchSpec {
        source: tiling.source(defines, [expression::SOURCE, include_str!("matmul.cu")]),
        passes: [pass].into_iter().chain(totals).collect(),
        operands: [&factors[..], &expression.operands].concat(),
        numbers: [expression.numbers(), problem.numbers(), vec![row_blocks]].concat(),
        workspace_bytes: row_blocks * sums * 4,
    }
}

/// With enough splits to fill the GPU, over `depth`.
fn split(tiling: &Tiling, kernel: &Kernel, depth: usize) -> LaunchSpec {
    let Tiling { tile, problem, chip, .. } = *tiling;
    let (tiles, steps) =
        (tile.counts(problem).iter().product::<usize>(), problem.k.div_ceil(tile.size[2]));
    let wanted = chip.processors * tiling.resident() / tiles;
    let steps_per_split = steps.div_ceil(wanted.clamp(1, steps.div_ceil(4)).div_ceil(depth));
    let (splits, results) = (steps.div_ceil(steps_per_split), problem.m * problem.n);
    let View { offset, dtype, .. } = kernel.outputs[0];
    let result = View { offset, ..View::dense(dtype, &[problem.m, problem.n]) };
    let sum = (splits > 1).then(|| column_sums("split_k_sum", splits, results));
    let defines = Defines::new(pack_width([&result]).min(4)).float_type("RESULT", dtype);
    LaunchSpec {
        source: tiling.source(defines, ["", include_str!("split_k.cu")]),
        passes: [tiling.pass("split_k", tiles, splits)].into_iter().chain(sum).collect(),
        operands: vec![problem.factors[0].operand, problem.factors[1].operand, 2],
        numbers: [problem.numbers(), vec![splits, steps_per_split]].concat(),
        workspace_bytes: if splits > 1 { splits * results * 4 } else { 0 },
    }
}

/// A launch of a function built on `column_sum`.
fn column_sums(function: &'static str, rows: usize, columns: usize) -> Pass {
    let down = rows.div_ceil(8).next_power_of_two().min(128);
    let across = (256 / down).max(8);
    Pass::new(function, [columns.div_ceil(across), 1, 1], [across, down])
}
