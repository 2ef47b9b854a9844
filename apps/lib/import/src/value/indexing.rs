//! Taking parts of values, and joining them.

use std::cmp::Reverse;
use std::ops::Range;

use super::strides::{Run, Strides};
use super::{Value, axis_at, inverse, reshaped};

impl<'g> Value<'g> {
    pub fn narrow(&self, axis: usize, range: Range<usize>) -> Self {
        if range == (0..self.shape[axis]) {
            return self.clone();
        }
        self.narrow_in_place(axis, &range)
            .unwrap_or_else(|| self.along(&[axis], |x, axes| x.narrow(axes[0], range.clone())))
    }

    /// Where `axis` is the outer part of one of the tensor's own, that can be cut without a reshape. So
    /// queries, keys and values stay columns of the one matrix that holds them.
    fn narrow_in_place(&self, axis: usize, range: &Range<usize>) -> Option<Self> {
        let mut axes = self.strides.by_axis(&self.shape)?;
        let [cut] = axes[axis][..] else { return None };
        let own = self.tensor.shape();
        let within = |at: usize| own[at..].iter().product::<usize>();
        let at = (0..own.len()).rfind(|&at| within(at) == cut.length * cut.stride)?;
        let fits = cut.stride.is_multiple_of(within(at + 1)) && range.end <= cut.length;
        let inner = (fits && !range.is_empty()).then(|| cut.stride / within(at + 1))?;

        for outer in axes.iter_mut().flatten().filter(|run| run.stride > cut.stride) {
            outer.stride = outer.stride / cut.length * range.len();
        }
        axes[axis] = vec![Run { length: range.len(), ..cut }];
        Some(Value {
            tensor: self.tensor.narrow(axis_at(at), range.start * inner..range.end * inner),
            shape: self.shape_with(axis, &[range.len()]),
            strides: Strides::new(axes.into_iter().flatten()),
            spread: None,
        })
    }

    pub fn padded(&self, axis: usize, amounts: [usize; 2], fill: f32) -> Self {
        match amounts {
            [0, 0] => self.clone(),
            _ => self.along(&[axis], |x, axes| x.pad(axes[0], amounts, fill)),
        }
    }

    /// The slices along `axis` at each of `numbers`, whose axes take its place.
    pub fn take(&self, axis: usize, numbers: &Self) -> Self {
        let mut order = self.order();
        order.sort_by_key(|&other| other != axis);
        let rows = self.shape[axis];
        let table = reshaped(self.in_order(&order), &[rows, self.elements() / rows]);
        let taken = table.gather(numbers.plain());
        Value::laid_out(taken, &self.shape_with(axis, &[numbers.elements()]), &order)
            .reshape(&self.shape_with(axis, &numbers.shape))
    }

    /// The parts must have one rank, and there must be some.
    pub fn concat(parts: &[Self], axis: usize) -> Self {
        let largest = parts.iter().min_by_key(|part| Reverse(part.elements())).unwrap_or(&parts[0]);
        if parts.len() == 1 {
            return largest.clone();
        }
        let order = largest.order();
        let tensors: Vec<_> = parts.iter().map(|part| part.in_order(&order)).collect();
        Value::arranged(largest.graph().join(&tensors, axis_at(inverse(&order)[axis])), &order)
    }

    /// Its shape with other lengths in the place of `axis`.
    pub fn shape_with(&self, axis: usize, lengths: &[usize]) -> Vec<usize> {
        [&self.shape[..axis], lengths, &self.shape[axis + 1..]].concat()
    }
}
