//! Specialises `expression.cu`, for a map of its own or for one that ends another kernel.

use super::code::code;
use crate::cuda::kernels::spec::{Defines, pack_width, type_letter};
use crate::device::{DType, View};
use crate::kernel::{Binary, Kernel, Map, MapResult, Operation, Reduction, Step, Unary};

pub const SOURCE: &str = concat!(include_str!("../noise.cu"), include_str!("expression.cu"));

pub struct Expression {
    map: Map,
    /// Inputs, then outputs, each with kept axes, then rows, then one column axis.
    views: Vec<View>,
    /// The kernel's operand behind each view.
    pub operands: Vec<usize>,
    outer_rank: usize,
    /// Whether the kernel hands in the first input.
    is_fed: bool,
    /// A step whose value is rounded to a 16-bit type.
    rounded: Option<(usize, DType)>,
}

impl Expression {
    pub fn of_map(map: &Map, kernel: &Kernel) -> Expression {
        let mut views: Vec<View> = kernel.operands().cloned().collect();
        let mut outer_rank = 0;
        if let Some(output) = map.results.iter().position(|result| result.reduction.is_some()) {
            let reduced = kernel.inputs.len() + output;
            if views[reduced].strides.last() == Some(&0) {
                // The last axis joins the rows, which neighbouring threads then walk together.
                for view in &mut views {
                    view.shape.push(1);
                    view.strides.push(1);
                }
            }
            let strides = &views[reduced].strides;
            let last = strides.len() - 1;
            let (kept, rows): (Vec<usize>, Vec<usize>) =
                (0..last).partition(|&axis| strides[axis] != 0);
            let order = [&kept[..], &rows, &[last]].concat();
            (views, outer_rank) =
                (views.iter().map(|view| view.permute(&order)).collect(), kept.len());
        }
        let operands = (0..views.len()).collect();
        Expression { map: map.clone(), operands, views, outer_rank, is_fed: false, rounded: None }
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
        Expression { map, views, operands, outer_rank: 0, is_fed: true, rounded }
    }

    /// How many kept positions, rows and columns there are.
    pub fn extent(&self) -> [usize; 3] {
        let shape = &self.views[0].shape;
        let last = shape.len() - 1;
        [&shape[..self.outer_rank], &shape[self.outer_rank..last], &shape[last..]]
            .map(|axes| axes.iter().product())
    }

    pub fn reductions(&self) -> usize {
        self.map.results.iter().filter(|result| result.reduction.is_some()).count()
    }

    pub fn width(&self) -> usize {
        // Each reduction takes a block's worth of packs in shared memory, of which there are 48 KiB.
        match self.reductions() {
            ..4 if !self.is_fed => pack_width(&self.views),
            ..8 => pack_width(&self.views).min(4),
            _ => 1,
        }
    }

    /// For a matmul's tile, which has few registers to spare.
    pub fn width_in_tile(&self) -> usize {
        let is_light = self.reductions() <= 2 && self.views.len() <= 10;
        if is_light { pack_width(&self.views) } else { self.width() }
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
            None if view.strides[self.outer_rank..last].iter().all(|&stride| stride == 0) => 'c',
            None => 'v',
        };
        Defines::new(width)
            .with("INPUTS", inputs)
            .with("OUTPUTS", self.map.results.len())
            .with("REDUCTIONS", self.reductions())
            .with("RANK", last + 1)
            .with("OUTER_RANK", self.outer_rank)
            .with("TYPES", letters(&|_, view| type_letter(view.dtype)))
            .with("COLUMNS", letters(&|_, view| ['b', 'p', 's'][view.strides[last].min(2)]))
            .with("ROWS", letters(&along_rows))
            .with("EXPRESSION", code(&self.map, self.rounded))
    }
}
