//! Specialises `expression.cu`, for a map of its own or for one that ends another kernel.

use super::axes::Axes;
use super::code::{Code, Input, code, downstream};
use crate::cuda::kernels::spec::{Defines, pack_width, type_letter};
use crate::device::{DType, View};
use crate::kernel::{Binary, Kernel, Map, MapResult, Operation, Reduction, Step, Unary};

pub const SOURCE: &str = concat!(
    include_str!("../noise.cu"),
    include_str!("../power.cu"),
    include_str!("approximate.cu"),
    include_str!("expression.cu")
);

pub struct Expression {
    map: Map,
    /// Inputs, then outputs, each with outer axes, then rows, then one column axis.
    views: Vec<View>,
    /// The kernel's operand behind each view.
    pub operands: Vec<usize>,
    outer_rank: usize,
    /// How many neighbouring outer positions each reduction combines.
    pub groups: usize,
    /// Whether the kernel hands in the first input.
    is_fed: bool,
    /// A step whose value is rounded to a 16-bit type.
    rounded: Option<(usize, DType)>,
}

impl Expression {
    pub fn of_map(map: &Map, kernel: &Kernel) -> Expression {
        let widest = widest_pack(map);
        let Axes { views, outer_rank, groups } = Axes::arrange(map, kernel, widest);
        let (map, operands) = (map.clone(), (0..views.len()).collect());
        Expression { map, operands, views, outer_rank, groups, is_fed: false, rounded: None }
    }

    /// All that follows the sums of a matmul or a convolution: bias, addend, ReLU, the store, and
    /// the map of a fused epilogue.
    pub fn epilogue(kernel: &Kernel) -> Expression {
        let fused = if let Operation::Pair(fused) = &kernel.operation { Some(fused) } else { None };
        let first = fused.map_or(kernel, |fused| &fused.first);
        let rows = |view: &View| view.as_rows().expect("the kernel was validated");
        let shape = fused.map_or_else(
            || rows(&first.outputs[0]).shape,
            |fused| fused.second.outputs[0].shape.clone(),
        );
        // A bias has one row, which every row of the result uses.
        let spread = |view: &View| {
            let (view, last) = (rows(view), shape.len() - 1);
            let pitch = if view.shape[0] == 1 { 0 } else { view.strides[0] };
            let dense = View::dense(view.dtype, &shape[..last]);
            let strides = dense.strides.iter().map(|rows| rows * pitch).chain([1]).collect();
            View { shape: shape.clone(), strides, ..view }
        };

        let result = (kernel.inputs.len(), spread(&first.outputs[0]));
        let (mut inputs, mut steps) = (vec![result.clone()], vec![Step::Load(0)]);
        for (operand, term) in first.inputs.iter().enumerate().skip(2) {
            let sum = Step::Binary(Binary::Add, steps.len() - 1, steps.len());
            steps.extend([Step::Load(inputs.len()), sum]);
            inputs.push((operand, spread(term)));
        }
        if matches!(first.operation, Operation::Product(matmul) if matmul.relu) {
            let relu = Unary::Clamp(0.0.into(), f32::INFINITY.into());
            steps.push(Step::Unary(relu, steps.len() - 1));
        }
        // The map must see the result as it would be stored. A bare sum is handed in rounded.
        let rounded = Some((steps.len() - 1, result.1.dtype))
            .filter(|(step, dtype)| *step > 0 && dtype.is_half() && fused.is_some());
        let (mut outputs, mut results) = (Vec::new(), Vec::new());
        if fused.is_none_or(|fused| fused.keeps_result) {
            outputs.push(result);
            results.push(MapResult { step: steps.len() - 1, reduction: None });
        }

        if let Some(fused) = fused
            && let [_, (second @ Kernel { operation: Operation::Map(map), .. }, operands)] =
                fused.parts()
        {
            let (base, loaded) = (steps.len(), inputs.len());
            steps.extend(map.steps.iter().map(|&step| match step {
                Step::Load(input) if input == fused.fed => Step::Unary(Unary::Copy, base - 1),
                Step::Load(input) => Step::Load(loaded + input - usize::from(input > fused.fed)),
                Step::Constant(_) | Step::Integer(_) => step,
                Step::Unary(op, x) => Step::Unary(op, base + x),
                Step::Binary(op, a, b) => Step::Binary(op, base + a, base + b),
                Step::Row(reduction, x) => Step::Row(reduction, base + x),
            }));
            let moved = |&result: &MapResult| MapResult { step: base + result.step, ..result };
            results.extend(map.results.iter().map(moved));
            let (read, written) = operands.split_at(second.inputs.len());
            inputs.extend(read.iter().copied().zip(second.inputs.clone()));
            inputs.remove(loaded + fused.fed);
            outputs.extend(written.iter().copied().zip(second.outputs.clone()));
        }
        let (operands, views) = inputs.into_iter().chain(outputs).unzip();
        let map = Map { steps, results };
        Expression { map, views, operands, outer_rank: 0, groups: 1, is_fed: true, rounded }
    }

    /// How many outer positions, rows and columns there are.
    pub fn extent(&self) -> [usize; 3] {
        let shape = &self.views[0].shape;
        let last = shape.len() - 1;
        [&shape[..self.outer_rank], &shape[self.outer_rank..last], &shape[last..]]
            .map(|axes| axes.iter().product())
    }

    pub fn reductions(&self) -> usize {
        reductions(&self.map)
    }

    pub fn width(&self) -> usize {
        pack_width(&self.views).min(widest_pack(&self.map)).min(if self.is_fed { 4 } else { 8 })
    }

    /// For a matmul's tile, which has few registers to spare.
    pub fn width_in_tile(&self) -> usize {
        let is_light = self.reductions() <= 2 && self.views.len() <= 10;
        if is_light { pack_width(&self.views) } else { self.width() }
    }

    /// Whether a reduction combines the columns, which must then be one pack.
    pub fn combines_columns(&self) -> bool {
        let mut results = self.map.results.iter().rev().zip(self.views.iter().rev());
        results.any(|(result, view)| result.reduction.is_some() && view.strides.last() == Some(&0))
    }

    /// The registers in which a thread keeps its totals, and the values that are the same in every row.
    pub fn held_registers(&self, width: usize) -> usize {
        let has_lanes = |step| matches!(step, Step::Load(it) if lanes(&self.views[it], width) > 1);
        let has_lanes = downstream(&self.map, has_lanes);
        let hoisted = self.code().hoisted.into_iter().filter(|&step| has_lanes[step]);
        (hoisted.count() + self.reductions()) * width
    }

    /// The registers in which a thread receives the inputs of one row.
    pub fn loaded_registers(&self, width: usize) -> usize {
        let loaded = self.inputs().iter().filter(|view| self.varies(view));
        let words = |view: &View| match view.strides.last() {
            Some(1) => (width * view.dtype.size()).div_ceil(4),
            _ => lanes(view, width),
        };
        loaded.map(words).sum()
    }

    fn code(&self) -> Code {
        let input = |(index, view): (usize, &View)| Input {
            is_half: view.dtype.is_half(),
            varies: self.varies(view) || self.is_fed && index == 0,
        };
        code(&self.map, &Vec::from_iter(self.views.iter().enumerate().map(input)), self.rounded)
    }

    /// Those that come from memory.
    fn inputs(&self) -> &[View] {
        &self.views[usize::from(self.is_fed)..self.views.len() - self.map.results.len()]
    }

    fn varies(&self, view: &View) -> bool {
        view.strides[self.outer_rank..view.shape.len() - 1].iter().any(|&stride| stride != 0)
    }

    /// The members of `Layout`.
    pub fn numbers(&self) -> Vec<usize> {
        let strides = self.views.iter().flat_map(|view| &view.strides);
        self.views[0].shape.iter().chain(strides).copied().chain([self.extent()[1]]).collect()
    }

    pub fn defines(&self, width: usize) -> Defines {
        let (inputs, last) =
            (self.views.len() - self.map.results.len(), self.views[0].shape.len() - 1);
        let letters = |letter: &dyn Fn(usize, &View) -> char| {
            let letters = self.views.iter().enumerate().map(|(index, view)| letter(index, view));
            format!("{:?}", String::from_iter(letters))
        };
        let reduction = |index: usize| self.map.results[index.checked_sub(inputs)?].reduction;
        let along_rows = |index: usize, view: &View| match reduction(index) {
            Some(Reduction::Sum) => '+',
            Some(Reduction::Max) => '>',
            None if self.is_fed && index == 0 => 'k',
            None if self.varies(view) => 'v',
            None => 'c',
        };
        let Code { hoist, hoisted, expression } = self.code();
        Defines::new(width)
            .with("INPUTS", inputs)
            .with("OUTPUTS", self.map.results.len())
            .with("REDUCTIONS", self.reductions())
            .with("RANK", last + 1)
            .with("OUTER_RANK", self.outer_rank)
            .with("TYPES", letters(&|_, view| type_letter(view.dtype)))
            .with("COLUMNS", letters(&|_, view| ['b', 'p', 's'][view.strides[last].min(2)]))
            .with("ROWS", letters(&along_rows))
            .with("HOISTED", hoisted.len())
            .with("HOIST", hoist)
            .with("EXPRESSION", expression)
    }
}

fn reductions(map: &Map) -> usize {
    map.results.iter().filter(|result| result.reduction.is_some()).count()
}

/// Each reduction takes most of a block's packs in shared memory, of which there are 48 KiB.
fn widest_pack(map: &Map) -> usize {
    match reductions(map) {
        ..4 => 8,
        4..8 => 4,
        _ => 1,
    }
}

/// How many different values a pack of this view has.
fn lanes(view: &View, width: usize) -> usize {
    if view.strides.last() == Some(&0) { 1 } else { width }
}
