//! Specialises `map.cu`, `row_map.cu` and `long_row_map.cu`.

mod axes;
mod code;
pub mod expression;
mod pipeline;

use super::spec::{Chip, LaunchSpec, Pass, THREADS};
use crate::kernel::{Kernel, Map, Reduction, Step};
use expression::Expression;
use pipeline::Pipeline;

pub fn spec(map: &Map, kernel: &Kernel, chip: Chip) -> LaunchSpec {
    let expression = Expression::of_map(map, kernel);
    if map.spans_rows() {
        return row_spec(map, expression, chip);
    }
    let ([outer, _, columns], reductions) = (expression.extent(), expression.reductions());
    let width = Pipeline::width(&expression);
    let packs = columns / width;

    let pipeline = Pipeline::best(&expression, width, chip);
    let ([across, down], splits) = (pipeline.block, pipeline.splits);
    let column_tiles = packs.div_ceil(across);
    let groups = expression.groups;
    let [tiles, parts] = [outer / groups * column_tiles, groups * splits];
    let partial_sums = if parts > 1 { tiles * parts * reductions * across * width } else { 0 };

    let defines = pipeline.defines(expression.defines(width));
    LaunchSpec {
        source: defines.source(&[
            expression::SOURCE,
            include_str!("rows.cu"),
            include_str!("map.cu"),
        ]),
        passes: vec![Pass::new("map", [tiles, parts, 1], [across, down])],
        numbers: [expression.numbers(), vec![column_tiles, groups, splits]].concat(),
        operands: expression.operands,
        workspace_bytes: partial_sums * 4,
    }
}

fn row_spec(map: &Map, expression: Expression, chip: Chip) -> LaunchSpec {
    let ([outer, rows, columns], reductions, width) =
        (expression.extent(), expression.reductions(), expression.width());
    let is_long = columns > Map::SHORT_ROW;
    let across = match columns / width {
        _ if is_long => THREADS,
        packs @ ..32 => packs.next_power_of_two(),
        packs => packs.next_multiple_of(32),
    };
    // Every block leaves a whole row of each reduction, so those blocks are large and few.
    let threads = if !is_long && (1..8).contains(&reductions) { 2 * THREADS } else { THREADS };
    let block = [across, (threads / across).max(1)];
    let pipeline = Pipeline::new(&expression, width, block, across * block[1], chip);
    let splits = if is_long {
        rows.min(chip.processors * if reductions > 0 { 4 } else { 64 } / outer).max(1)
    } else {
        pipeline.splits
    };
    let pass = Pass::new("row_map", [outer, splits, 1], block);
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
        let defines = pipeline.defines(defines).with("ROW_THREADS", across);
        let defines = defines.with("BLOCK_THREADS", across * block[1]);
        let file = concat!(include_str!("rows.cu"), include_str!("row_map.cu"));
        (defines.with("ROW_STEPS", sweeps.len()), file)
    };
    LaunchSpec {
        source: defines.source(&[expression::SOURCE, file, include_str!("row_totals.cu")]),
        passes: [pass].into_iter().chain((reductions > 0).then_some(totals)).collect(),
        numbers: [expression.numbers(), vec![splits]].concat(),
        operands: expression.operands,
        workspace_bytes: outer * splits * reductions * columns * size_of::<f32>(),
    }
}
