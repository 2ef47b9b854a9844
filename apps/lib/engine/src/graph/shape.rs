//! Changes of shape. All but a concatenation are views, which move no data.

use std::ops::Range;

use super::node::{Node, Op};
use super::{Axis, Graph, Tensor};

impl<'g> Tensor<'g> {
    /// The same elements, in the same order, in another shape.
    pub fn reshape(self, shape: &[usize]) -> Self {
        if shape.iter().product::<usize>() != self.elements() {
            return self.graph.fail(format!("reshape: {:?} does not fit {shape:?}", self.shape()));
        }
        self.view(Op::Reshape, shape.to_vec())
    }

    /// The same elements with axis `order[i]` as axis `i`.
    pub fn permute(self, order: &[usize]) -> Self {
        let shape = self.shape();
        if order.len() != shape.len() || !(0..shape.len()).all(|axis| order.contains(&axis)) {
            return self
                .graph
                .fail(format!("permute: {order:?} does not order the axes of {shape:?}"));
        }
        self.view(Op::Permute(order.to_vec()), order.iter().map(|&axis| shape[axis]).collect())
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

    /// Joins tensors that differ only in their length along `axis`.
    pub fn concat<const N: usize>(parts: &[Tensor<'g>; N], axis: Axis) -> Self {
        const { assert!(N > 0, "there is nothing to join") };
        parts[0].graph.join(parts, axis)
    }

    /// The last axis as so many equal parts.
    pub(super) fn split_last_axis(self, parts: usize) -> Self {
        let mut shape = self.shape();
        let width = shape.pop().unwrap_or(1) / parts;
        self.view(Op::Split, [&shape[..], &[parts, width]].concat())
    }

    pub(crate) fn slice(self, axis: usize, range: Range<usize>) -> Self {
        let mut shape = self.shape();
        shape[axis] = range.len();
        self.view(Op::Slice { axis, start: range.start }, shape)
    }

    fn view(self, op: Op, shape: Vec<usize>) -> Self {
        self.graph.insert(Node { op, inputs: vec![self.id], shape, dtype: self.node().dtype })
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
            shapes.iter().all(|shape| {
                shape.len() == rank && others(shape, index) == others(&shapes[0], index)
            })
        };
        let Some(index) = axis.index(rank).filter(fits) else {
            return self.fail(format!("concat: {shapes:?} cannot be joined along axis {}", axis.0));
        };
        let mut shape = shapes[0].clone();
        shape[index] = shapes.iter().map(|shape| shape[index]).sum();
        self.push(Op::Concat { axis: index }, parts, shape)
    }
}
