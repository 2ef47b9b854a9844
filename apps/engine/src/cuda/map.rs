//! Specialises `kernels/map.cu` for an expression.

use std::fmt::Write;

use super::recipe::{Defines, Pass, Recipe, THREADS, pack_width};
use crate::device::{Binary, DType, Kernel, Map, Reduction, Scalar, Step, Unary, View};

/// The rows that a thread loads before it computes any.
const UNROLL: usize = 2;

pub fn recipe(map: &Map, kernel: &Kernel, processors: usize) -> Recipe {
    let (views, outer_rank) = arrange(map, kernel);
    let shape = &views[0].shape;
    let last = shape.len() - 1;
    let (outer, rows) = (
        shape[..outer_rank].iter().product::<usize>(),
        shape[outer_rank..last].iter().product::<usize>(),
    );
    let reductions = map.results.iter().filter(|result| result.reduction.is_some()).count();
    // Each reduction takes a block's worth of packs in shared memory, of which there are 48 KiB.
    let width = if reductions < 12 { pack_width(&views) } else { 1 };
    let packs = shape[last] / width;

    // Narrow blocks leave a reduction fewer partial results to combine.
    let widest = if reductions > 0 { 16 } else { 64 }.max(THREADS / rows);
    let column_tiles = packs.div_ceil(widest);
    let across = packs.div_ceil(column_tiles);
    let down = rows.min(THREADS / across);
    let tiles = outer * column_tiles;
    let most_blocks = processors * if reductions > 0 { 4 } else { 32 };
    let splits = rows.div_ceil(down * UNROLL).min(most_blocks / tiles).max(1);

    let letters = |letter: &dyn Fn(usize, &View) -> char| {
        format!(
            "{:?}",
            views.iter().enumerate().map(|(index, view)| letter(index, view)).collect::<String>()
        )
    };
    let along_rows = |index: usize, view: &View| {
        let result = index.checked_sub(kernel.inputs.len()).map(|output| map.results[output]);
        match result.and_then(|result| result.reduction) {
            Some(Reduction::Sum) => '+',
            Some(Reduction::Max) => '>',
            None if view.strides[outer_rank..last].iter().all(|&stride| stride == 0) => 'c',
            None => 'v',
        }
    };
    let types = |_, view: &View| match view.dtype {
        DType::F32 => 'f',
        DType::I32 => 'i',
        DType::U8 => 'u',
    };
    let defines = Defines::new(width)
        .with("INPUTS", kernel.inputs.len())
        .with("OUTPUTS", kernel.outputs.len())
        .with("REDUCTIONS", reductions)
        .with("RANK", shape.len())
        .with("OUTER_RANK", outer_rank)
        .with("UNROLL", UNROLL)
        .with("TYPES", letters(&types))
        .with("COLUMNS", letters(&|_, view| ['b', 'p', 's'][view.strides[last].min(2)]))
        .with("ROWS", letters(&along_rows))
        .with("EXPRESSION", expression(map));
    let strides = views.iter().flat_map(|view| &view.strides);
    Recipe {
        source: defines.source(include_str!("kernels/map.cu")),
        passes: vec![Pass { function: "map", grid: [tiles, splits, 1], block: [across, down] }],
        numbers: shape.iter().chain(strides).copied().chain([rows, column_tiles]).collect(),
        workspace_bytes: if splits > 1 {
            tiles * splits * reductions * across * width * 4
        } else {
            0
        },
    }
}

/// The operands with their axes as kept ones, rows, and one column axis, and how many are kept.
fn arrange(map: &Map, kernel: &Kernel) -> (Vec<View>, usize) {
    let mut views: Vec<View> = kernel.inputs.iter().chain(&kernel.outputs).cloned().collect();
    let reduced = map.results.iter().position(|result| result.reduction.is_some());
    let Some(reduced) = reduced.map(|output| kernel.inputs.len() + output) else {
        return (views, 0);
    };
    if views[reduced].strides.last() == Some(&0) {
        // The last axis joins the rows, which neighbouring threads then walk together.
        for view in &mut views {
            view.shape.push(1);
            view.strides.push(1);
        }
    }
    let strides = &views[reduced].strides;
    let last = strides.len() - 1;
    let (kept, rows): (Vec<usize>, Vec<usize>) = (0..last).partition(|&axis| strides[axis] != 0);
    let order = [&kept[..], &rows, &[last]].concat();
    (views.iter().map(|view| view.permute(&order)).collect(), kept.len())
}

fn expression(map: &Map) -> String {
    let literal = |value: Scalar| format!("__uint_as_float({:#x}u)", value.to_bits());
    let mut code = String::new();
    for (index, step) in map.steps.iter().enumerate() {
        let value = match *step {
            Step::Load(input) => format!("in[{input}]"),
            Step::Constant(value) => literal(value),
            Step::Unary(op, x) => match op {
                Unary::Copy => format!("v{x}"),
                Unary::Negate => format!("-v{x}"),
                Unary::Exp => format!("expf(v{x})"),
                Unary::Log => format!("logf(v{x})"),
                Unary::Rsqrt => format!("rsqrtf(v{x})"),
                Unary::Clamp(low, high) => {
                    format!("clamp(v{x}, {}, {})", literal(low), literal(high))
                }
                Unary::Between(low, high) => {
                    format!("v{x} > {} && v{x} < {}", literal(low), literal(high))
                }
            },
            Step::Binary(op, a, b) => match op {
                Binary::Add => format!("v{a} + v{b}"),
                Binary::Subtract => format!("v{a} - v{b}"),
                Binary::Multiply => format!("v{a} * v{b}"),
                Binary::Divide => format!("v{a} / v{b}"),
                Binary::Equal => format!("v{a} == v{b}"),
            },
        };
        let _ = write!(code, "const float v{index} = {value}; ");
    }
    for (index, result) in map.results.iter().enumerate() {
        let _ = write!(code, "out[{index}] = v{}; ", result.step);
    }
    code
}
