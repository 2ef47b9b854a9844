//! Changes of shape. All but a concatenation are views, which move no data.

use std::ops::Range;

use super::Op;
use super::rules::*;
use crate::graph::Graph;

/// An op whose result is its input's memory, seen another way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ViewOp {
    Reshape,
    /// The last axis as two. Unlike a reshape, this is a view of any strides.
    Split,
    Permute(Vec<usize>),
    Slice {
        axis: usize,
        start: usize,
    },
    /// The input as it is. Like any view it keeps its users from computing that input themselves.
    Stored,
    /// Every so many elements, from the first.
    Step {
        axis: usize,
        step: usize,
    },
    /// A chain of other views as one, of an input that is dense. Its type is the input's.
    Strided(View),
}

impl ViewOp {
    pub fn layout(&self) -> Layout {
        match self {
            ViewOp::Reshape | ViewOp::Strided(_) => Layout::Dense,
            ViewOp::Split | ViewOp::Permute(_) | ViewOp::Stored => Layout::Any,
            ViewOp::Slice { .. } | ViewOp::Step { .. } => Layout::Any,
        }
    }

    /// Whether a result of this shape has `layout`, given an input that has.
    pub fn keeps(&self, layout: Layout, shape: &[usize]) -> bool {
        match *self {
            ViewOp::Reshape => true,
            ViewOp::Strided(ref view) => layout.is_of(view),
            ViewOp::Stored => layout == Layout::Any,
            ViewOp::Split | ViewOp::Permute(_) | ViewOp::Step { .. } => layout == Layout::Any,
            ViewOp::Slice { axis, .. } => layout.survives_cut(axis, shape),
        }
    }

    /// The view of a result of this shape, given its input's.
    pub fn lower(&self, input: &View, shape: &[usize]) -> View {
        match *self {
            ViewOp::Reshape => View { offset: input.offset, ..View::dense(input.dtype, shape) },
            ViewOp::Stored => input.clone(),
            ViewOp::Strided(ref view) => {
                View { dtype: input.dtype, offset: input.offset + view.offset, ..view.clone() }
            }
            ViewOp::Split => input.split_last(shape[shape.len() - 1]),
            ViewOp::Permute(ref order) => input.permute(order),
            ViewOp::Slice { axis, start } => input.slice(axis, start..start + shape[axis]),
            ViewOp::Step { axis, step } => {
                let mut view = input.slice(axis, 0..shape[axis]);
                view.strides[axis] *= step;
                view
            }
        }
    }

    /// A slice's covers only its own part of the input. Gradient accumulation joins such parts.
    pub fn gradient<'g>(&self, Backward { x, dy, .. }: Backward<'g>) -> Tensor<'g> {
        match self {
            ViewOp::Reshape | ViewOp::Split => dy.reshape(&x.shape()),
            ViewOp::Permute(order) => {
                let mut inverse = vec![0; order.len()];
                order.iter().enumerate().for_each(|(position, &axis)| inverse[axis] = position);
                dy.permute(&inverse)
            }
            ViewOp::Slice { .. } | ViewOp::Stored => dy,
            ViewOp::Strided(_) => unreachable!("strides are composed after gradients are taken"),
            &ViewOp::Step { axis, step } => {
                let row = |at| Vec::from_iter((at % step == 0).then_some((at / step, 1.0)));
                dy.sparse_matmul("step_by", axis, (0..x.shape()[axis]).map(row))
            }
        }
    }
}

pub fn concat_gradient(axis: usize, Backward { x, index, y, dy }: Backward) -> Tensor {
    let start: usize = (0..index).map(|earlier| y.input(earlier).shape()[axis]).sum();
    dy.slice(axis, start..start + x.shape()[axis])
}

impl<'g> Tensor<'g> {
    /// The same elements, in the same order, in another shape.
    pub fn reshape(self, shape: &[usize]) -> Self {
        if shape.iter().product::<usize>() != self.elements() {
            return self.graph.fail(format!("reshape: {:?} does not fit {shape:?}", self.shape()));
        }
        self.view(ViewOp::Reshape, shape.to_vec())
    }

    /// The same elements with axis `order[i]` as axis `i`.
    pub fn permute(self, order: &[usize]) -> Self {
        let shape = self.shape();
        if order.len() != shape.len() || !(0..shape.len()).all(|axis| order.contains(&axis)) {
            let fault = format!("permute: {order:?} does not order the axes of {shape:?}");
            return self.graph.fail(fault);
        }
        self.view(ViewOp::Permute(order.to_vec()), order.iter().map(|&axis| shape[axis]).collect())
    }

    /// The part whose index along `axis` is in `range`.
    pub fn narrow(self, axis: Axis, range: Range<usize>) -> Self {
        let shape = self.shape();
        match axis.index(shape.len()) {
            Some(index) if !range.is_empty() && range.end <= shape[index] => {
                self.slice(index, range)
            }
            _ => self.graph.fail(format!("narrow: axis {} of {shape:?} has no {range:?}", axis.0)),
        }
    }

    /// Every `step`th element along `axis`, from the first.
    pub fn step_by(self, axis: Axis, step: usize) -> Self {
        let mut shape = self.shape();
        let Some(index) = axis.index(shape.len()).filter(|_| step > 0) else {
            let fault = format!("step_by: axis {} of {shape:?} has no steps of {step}", axis.0);
            return self.graph.fail(fault);
        };
        let step = step.min(shape[index]);
        shape[index] = shape[index].div_ceil(step);
        if step == 1 { self } else { self.view(ViewOp::Step { axis: index, step }, shape) }
    }

    /// This tensor with so many more elements of `value` before it along `axis`, and after it.
    pub fn pad(self, axis: Axis, amounts: [usize; 2], value: f32) -> Self {
        let shape = self.shape();
        let Some(index) = axis.index(shape.len()) else {
            return self.graph.fail(format!("pad: {shape:?} has no axis {}", axis.0));
        };
        if amounts.iter().any(|&amount| amount > View::MOST_ELEMENTS / self.elements()) {
            return self.graph.fail(format!("pad: {shape:?} with {amounts:?} more is too large"));
        } else if amounts == [0, 0] {
            return self;
        }
        let is_whole = self.dtype() == DType::I32 && f64::from(value as i32) == f64::from(value);
        let filler =
            if is_whole { self.graph.integer(value as i32) } else { self.graph.constant(value) };
        let [before, after] = amounts.map(|amount| {
            let shape = [&shape[..index], &[amount], &shape[index + 1..]].concat();
            (amount > 0).then(|| filler.broadcast(&shape))
        });
        self.graph.join(&Vec::from_iter(before.into_iter().chain([self]).chain(after)), axis)
    }

    /// Joins tensors that differ only in their length along `axis`.
    pub fn concat<const N: usize>(parts: &[Tensor<'g>; N], axis: Axis) -> Self {
        const { assert!(N > 0, "there is nothing to join") };
        parts[0].graph.join(parts, axis)
    }

    /// Each image as one vector, channel after channel, which is PyTorch's order.
    pub fn flatten(self) -> Self {
        let batch = self.length(Axis::BATCH);
        self.permute(&[0, 3, 1, 2]).reshape(&[batch, self.elements() / batch])
    }

    /// The same elements, which every user reads from memory.
    pub(super) fn stored(self) -> Self {
        self.view(ViewOp::Stored, self.shape())
    }

    /// A reshape, unless it has this shape already.
    pub(crate) fn reshaped(self, shape: &[usize]) -> Self {
        if self.shape() == shape { self } else { self.reshape(shape) }
    }

    /// The last axis as so many equal parts.
    pub(super) fn split_last_axis(self, parts: usize) -> Self {
        let mut shape = self.shape();
        let width = shape.pop().unwrap_or(1) / parts;
        self.view(ViewOp::Split, [&shape[..], &[parts, width]].concat())
    }

    fn slice(self, axis: usize, range: Range<usize>) -> Self {
        let mut shape = self.shape();
        shape[axis] = range.len();
        self.view(ViewOp::Slice { axis, start: range.start }, shape)
    }

    fn view(self, op: ViewOp, shape: Vec<usize>) -> Self {
        self.graph.push(Op::View(op), &[self], shape)
    }
}

impl Graph {
    /// [`Tensor::concat`] for a number of parts that is known only at run time.
    pub fn join<'g>(&'g self, parts: &[Tensor<'g>], axis: Axis) -> Tensor<'g> {
        let shapes: Vec<_> = parts.iter().map(|part| part.shape()).collect();
        let others =
            |shape: &[usize], index: usize| [&shape[..index], &shape[index + 1..]].concat();
        let rank = shapes.first().map_or(0, Vec::len);
        let fits = |&index: &usize| {
            let rest = others(&shapes[0], index);
            shapes.iter().all(|shape| shape.len() == rank && others(shape, index) == rest)
        };
        let Some(index) = axis.index(rank).filter(fits) else {
            return self.fail(format!("concat: {shapes:?} cannot be joined along axis {}", axis.0));
        };
        let mut shape = shapes[0].clone();
        shape[index] = shapes.iter().map(|shape| shape[index]).sum();
        let are_integers = parts.iter().all(|part| part.dtype() == DType::I32);
        let dtype = if are_integers { DType::I32 } else { DType::F32 };
        self.push_as(dtype, Op::Concat { axis: index }, parts, shape)
    }
}
