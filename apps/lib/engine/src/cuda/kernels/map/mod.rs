//! Specialises `map.cu`, `row_map.cu` and `long_row_map.cu`.

mod code;
pub mod expression;

use super::spec::{Chip, LaunchSpec, Pass, THREADS};
use crate::kernel::{Kernel, Map, Reduction, Step};
use expression::Expression;

/// The rows that a thread loads before it computes any.
const UNROLL: usize = 2;

pub fn spec(map: &Map, kernel: &Kernel, chip: Chip) -> LaunchSpec {
    let expression = Expression::of_map(map, kernel);
    if map.spans_rows() {
        return row_spec(map, expression, chip);
    }
    let ([outer, rows, columns], reductions, width) =
        (expression.extent(), expression.reductions(), expression.width());
    let packs = columns / width;

    // Narrow blocks leave a reduction fewer partial results to combine.
    let widest = if reductions > 0 { 16 } else { 64 }.max(THREADS / rows);
    let column_tiles = packs.div_ceil(widest);
    let across = packs.div_ceil(column_tiles);
    let down = rows.min(THREADS / across);
    let tiles = outer * column_tiles;
    let most_blocks = chip.processors * if reductions > 0 { 4 } else { 32 };
    // A few more rows for each thread take less time than combining the results of several blocks.
    let one_block_will_do = reductions > 0 && rows <= 8 * down;
    let most_splits = if one_block_will_do { 1 } else { most_blocks / tiles };
    let splits = rows.div_ceil(down * UNROLL).min(most_splits).max(1);
    let partial_sums = if splits > 1 { tiles * splits * reductions * across * width } else { 0 };

    let defines = expression.defines(width).with("UNROLL", UNROLL);
    LaunchSpec {
        source: defines.source(&[expression::SOURCE, include_str!("map.cu")]),
        passes: vec![Pass::new("map", [tiles, splits, 1], [across, down])],
        numbers: [expression.numbers(), vec![column_tiles]].concat(),
        operands: expression.operands,
        workspace_bytes: partial_sums * 4,
    }
}

fn row_spec(map: &Map, expression: Expression, chip: Chip) -> LaunchSpec {
    let ([outer, rows, columns], reductions, width) =
        (expression.extent(), expression.reductions(), expression.width());
    let is_long = columns > Map::SHORT_ROW;
    let across = if is_long { THREADS } else { (columns / width).next_power_of_two() };
    let threads = across.max(THREADS);
    let most_blocks = chip.processors * if reductions > 0 { 4 } else { 64 };
    let splits = rows.div_ceil(threads / across).min(most_blocks / outer).max(1);
    let pass = Pass::new("row_map", [outer, splits, 1], [across, threads / across]);
    let totals =
        Pass::new("row_map_totals", [outer, (columns / width).div_ceil(2), 1], [2, THREADS / 2]);
    let sweep = |(number, step): (usize, &Step)| {
        let Step::Row(reduction, _) = *step else { return None };
        Some(format!("sweep<{}, {number}>(a, row, totals); ", reduction == Reduction::Sum))
    };
    let sweeps = Vec::from_iter(map.steps.iter().enumerate().filter_map(sweep));
    let defines = expression.defines(width);
    let (defines, file) = if is_long {
        let defines = defines.with("STEPS", map.steps.len()).with("SWEEPS", sweeps.concat());
        (defines.with("along_row", "a.template combined"), include_str!("long_row_map.cu"))
    } else {
        let defines = defines.with("ROW_THREADS", across).with("BLOCK_THREADS", threads);
        (defines.with("ROW_STEPS", sweeps.len()), include_str!("row_map.cu"))
    };
    LaunchSpec {
        source: defines.source(&[expression::SOURCE, file, include_str!("row_totals.cu")]),
        passes: [pass].into_iter().chain((reductions > 0).then_some(totals)).collect(),
        numbers: [expression.numbers(), vec![splits]].concat(),
        operands: expression.operands,
        workspace_bytes: outer * splits * reductions * columns * size_of::<f32>(),
    }
}
