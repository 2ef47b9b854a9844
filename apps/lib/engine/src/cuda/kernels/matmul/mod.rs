//! Specialises `matmul.cu` and `split_k.cu`, in several shapes of tile for
//! the autotuner to choose from.
//!
//! The libraries are built for large square matmuls. Those of a network are thin, and bound by
//! memory or latency, so a tile that fits them and an epilogue that saves a pass count for more.

mod problem;
pub mod thin;

use super::map::expression::{self, Expression};
use super::spec::{Chip, Defines, LaunchSpec, Pass, TF32_SOURCE, pack_width};
use crate::device::View;
use crate::kernel::{ConvPass, Kernel, Operation};
use problem::Problem;

const TILE_SOURCE: &str = include_str!("tile.cu");

#[derive(Clone, Copy)]
struct Tile {
    /// Rows, columns and terms.
    size: [usize; 3],
    /// The warps along each of those.
    warps: [usize; 3],
    stages: usize,
}

/// For the matmul or convolution `first`, which is `kernel` or comes before its epilogue.
pub fn specs(first: &Kernel, kernel: &Kernel, chip: Chip) -> Vec<LaunchSpec> {
    let Some(problem) = Problem::new(first).filter(|_| chip.has_tf32()) else {
        return Vec::new();
    };
    let Kernel { operation, inputs, outputs } = kernel;
    let is_weight_gradient =
        matches!(operation, Operation::Convolution(op) if op.pass == ConvPass::WeightGradient);
    let is_plain = matches!(operation, Operation::Product(op) if !op.relu) && inputs.len() == 2;
    let splits_terms =
        is_weight_gradient || (is_plain && problem.factors[0].deep && outputs[0].is_dense());
    let specs: Vec<LaunchSpec> = if splits_terms {
        let depths = |tile| [1, 2].map(|depth| split(&problem, kernel, tile, depth, chip));
        split_tiles(&problem).into_iter().flat_map(depths).collect()
    } else {
        let (expression, tiles) = (Expression::epilogue(kernel), whole_tiles(&problem, chip));
        tiles.into_iter().map(|tile| whole(&problem, &expression, tile, chip)).collect()
    };
    specs.into_iter().filter(|spec| spec.passes[0].shared_bytes <= chip.shared_bytes).collect()
}

/// The side, of those offered, that covers `length` at least cost. Each tile also costs something,
/// as the other operand is read again for it.
fn fitting(length: usize, sides: &[usize]) -> usize {
    let cost = |&side: &usize| length.div_ceil(side) * (side + 24);
    sides.iter().copied().min_by_key(cost).expect("there are sides to choose from")
}

fn whole_tiles(&Problem { m, n, k, .. }: &Problem, chip: Chip) -> Vec<Tile> {
    let (wide, narrow) = (fitting(n, &[16, 32, 48, 64, 96, 128]), fitting(n, &[16, 32, 48, 64]));
    let tile = |size, warps, stages| Tile { size, warps, stages };
    let halves = |columns: usize| if columns >= 64 { 2 } else { 1 };
    let (terms, stages) = if k < 96 { (16, 3) } else { (32, 2) };
    let blocks = |tile: &Tile| m.div_ceil(tile.size[0]) * n.div_ceil(tile.size[1]);
    let mut tiles = vec![
        tile([128, wide, terms], [4, halves(wide), 1], 3),
        tile([128, narrow, terms], [4, 1, 1], stages),
        tile([64, wide, terms], [4 / halves(wide), halves(wide), 1], 3),
    ];
    tiles.retain(|tile| 2 * blocks(tile) >= chip.processors);
    // Small problems need every processor, and a short way through their terms.
    let small = [
        tile([64, narrow, 32], [2, halves(narrow), 2], 4),
        tile([32, narrow.min(32), 64], [2, 1, 4], 3),
    ];
    tiles.extend(small.into_iter().filter(|tile| blocks(tile) <= 8 * chip.processors));
    tiles
}

fn split_tiles(&Problem { m, n, .. }: &Problem) -> Vec<Tile> {
    let sides = [16, 32, 48, 64, 96, 128];
    let size = |sides: &[usize]| [fitting(m, sides), fitting(n, sides)];
    let mut sizes = vec![size(&sides), size(&sides[..4])];
    sizes.dedup();
    let tile = |[rows, columns]: [usize; 2]| {
        let down = if rows >= 64 { 2 } else { 1 };
        let across =
            if columns >= 64 { 2 } else { 1 } * if (rows, columns) == (128, 128) { 2 } else { 1 };
        let deep = (4usize / (down * across)).max(1);
        Tile { size: [rows, columns, 32], warps: [down, across, deep], stages: 3 }
    };
    sizes.into_iter().map(tile).collect()
}

fn whole(problem: &Problem, expression: &Expression, tile: Tile, chip: Chip) -> LaunchSpec {
    let (row_tiles, sums) = (problem.m.div_ceil(tile.size[0]), expression.reductions() * problem.n);
    let least_shared = tile.threads() * expression.width_in_tile() * expression.reductions() * 4;
    let mut pass = tile.pass("matmul", problem, 1);
    pass.shared_bytes = pass.shared_bytes.max(least_shared);
    let defines = tile.defines(problem, expression.defines(expression.width_in_tile()), chip);
    let files = [expression::SOURCE, TF32_SOURCE, TILE_SOURCE, include_str!("matmul.cu")];
    let totals = (sums > 0).then(|| column_sums("matmul_sums", row_tiles, sums));
    let factors = problem.factors.map(|factor| factor.operand);
    LaunchSpec {
        source: defines.source(&files),
        passes: [pass].into_iter().chain(totals).collect(),
        operands: [&factors[..], &expression.operands].concat(),
        numbers: [expression.numbers(), problem.numbers()].concat(),
        workspace_bytes: row_tiles * sums * 4,
    }
}

/// With enough splits to fill the GPU, over `depth`.
fn split(problem: &Problem, kernel: &Kernel, tile: Tile, depth: usize, chip: Chip) -> LaunchSpec {
    let (tiles, steps) = (tile.pass("", problem, 1).grid[0], problem.k.div_ceil(tile.size[2]));
    let wanted =
        (chip.processors * tile.resident(problem, chip) / tiles).clamp(1, steps.div_ceil(4));
    let steps_per_split = steps.div_ceil(wanted.div_ceil(depth));
    let (splits, results) = (steps.div_ceil(steps_per_split), problem.m * problem.n);
    let View { offset, dtype, .. } = kernel.outputs[0];
    let result = View { offset, ..View::dense(dtype, &[problem.m, problem.n]) };
    let sum = (splits > 1).then(|| column_sums("split_k_sum", splits, results));
    let defines = tile.defines(problem, Defines::new(pack_width([&result])), chip);
    LaunchSpec {
        source: defines.source(&[TF32_SOURCE, TILE_SOURCE, include_str!("split_k.cu")]),
        passes: [tile.pass("split_k", problem, splits)].into_iter().chain(sum).collect(),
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

impl Tile {
    fn threads(self) -> usize {
        32 * self.warps.iter().product::<usize>()
    }

    /// As `tile.cu` lays it out: the pieces of both operands, and later the result in their place.
    fn shared_bytes(self, problem: &Problem) -> usize {
        let [rows, columns, terms] = self.size;
        let piece = |length: usize, deep: bool| {
            if deep { terms * (length + 8) } else { length * (terms + 4) }
        };
        let pieces = piece(rows, problem.factors[0].deep) + piece(columns, problem.factors[1].deep);
        4 * (self.stages * pieces).max(self.warps[2] * rows * (columns + 8))
    }

    /// How many blocks a processor should hold at once, if each thread may have 128 registers.
    fn resident(self, problem: &Problem, chip: Chip) -> usize {
        (chip.shared_bytes / (self.shared_bytes(problem) + 512)).clamp(1, 512 / self.threads())
    }

    fn pass(self, function: &'static str, problem: &Problem, splits: usize) -> Pass {
        let tiles = problem.m.div_ceil(self.size[0]) * problem.n.div_ceil(self.size[1]);
        let pass = Pass::new(function, [tiles, splits, 1], [self.threads(), 1]);
        Pass { shared_bytes: self.shared_bytes(problem), ..pass }
    }

    fn defines(self, problem: &Problem, defines: Defines, chip: Chip) -> Defines {
        let defines = problem.defines(defines).with("STAGES", self.stages);
        let defines = defines.with("RESIDENT", self.resident(problem, chip));
        ["M", "N", "K"].into_iter().enumerate().fold(defines, |defines, (axis, name)| {
            defines
                .with(&format!("TILE_{name}"), self.size[axis])
                .with(&format!("WARPS_{name}"), self.warps[axis])
        })
    }
}
