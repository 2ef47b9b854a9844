//! PyTorch's tensors as the engine's.
//!
//! A value keeps the order in memory that its producer chose, such as channels-last, whatever PyTorch
//! calls its axes. Reshapes and permutations only change how it is read. Elements move when an op
//! needs them in another order, and not before.

mod indexing;
mod pointwise;
mod strides;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use xrun_engine::{Axis, Graph, Tensor};

use strides::Run;
pub use strides::Strides;

#[derive(Clone)]
pub struct Value<'g> {
    /// The elements as they lie in memory, in any shape.
    tensor: Tensor<'g>,
    shape: Vec<usize>,
    strides: Strides,
    /// For what comes of a sum along rows: the same, repeated along each row. In that form it shares
    /// a kernel with the rows, so that a norm that is spelt out costs what a layer norm does.
    spread: Option<Box<Value<'g>>>,
}

impl<'g> Value<'g> {
    /// A tensor whose axes are PyTorch's.
    pub fn new(tensor: Tensor<'g>) -> Self {
        Value::row_major(tensor, &tensor.shape())
    }

    pub fn row_major(tensor: Tensor<'g>, shape: &[usize]) -> Self {
        Value::laid_out(tensor, shape, &identity(shape.len()))
    }

    /// A value of `shape`, whose axes lie in `tensor` in this order.
    pub fn laid_out(tensor: Tensor<'g>, shape: &[usize], order: &[usize]) -> Self {
        Value {
            tensor,
            shape: shape.into(),
            strides: Strides::in_order(shape, order),
            spread: None,
        }
    }

    /// A tensor whose axis `i` is PyTorch's axis `order[i]`.
    pub fn arranged(tensor: Tensor<'g>, order: &[usize]) -> Self {
        let shape: Vec<_> = inverse(order).iter().map(|&at| tensor.length(axis_at(at))).collect();
        Value::laid_out(tensor, &shape, order)
    }

    pub fn filled(graph: &'g Graph, number: f32, shape: &[usize]) -> Self {
        Value::row_major(graph.constant(number).broadcast(shape), shape)
    }

    pub fn graph(&self) -> &'g Graph {
        self.tensor.graph()
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// As a tensor with PyTorch's axes.
    pub fn plain(&self) -> Tensor<'g> {
        if self.strides.is_row_major() {
            return reshaped(self.tensor, &self.shape);
        }
        // With a run for every axis, the permutation is all that is needed, and that is a view.
        let unit = Run { length: 1, stride: usize::MAX };
        let or_unit = |runs: Vec<Run>| if runs.is_empty() { vec![unit] } else { runs };
        let runs = match self.strides.by_axis(&self.shape) {
            Some(axes) => axes.into_iter().flat_map(or_unit).collect(),
            None => self.strides.runs().to_vec(),
        };
        let mut in_memory = identity(runs.len());
        in_memory.sort_by_key(|&run| Reverse(runs[run].stride));
        let lengths: Vec<_> = in_memory.iter().map(|&run| runs[run].length).collect();
        reshaped(reshaped(self.tensor, &lengths).permute(&inverse(&in_memory)), &self.shape)
    }

    /// As a tensor whose axis `i` is PyTorch's axis `order[i]`.
    pub fn in_order(&self, order: &[usize]) -> Tensor<'g> {
        self.permute(order).plain()
    }

    /// As a tensor of one axis.
    pub fn vector(&self) -> Tensor<'g> {
        self.reshape(&[self.elements()]).plain()
    }

    /// The order of its axes that is nearest to the one in memory.
    pub fn order(&self) -> Vec<usize> {
        let mut order = identity(self.rank());
        if let Some(axes) = self.strides.by_axis(&self.shape) {
            // An axis of length one stays before the next.
            let stride = |axis: usize| axes[axis..].iter().flatten().next().map(|run| run.stride);
            order.sort_by_key(|&axis| Reverse(stride(axis)));
        }
        order
    }

    /// In one form only, for an op that must be applied just once.
    pub fn settled(self) -> Self {
        Value { spread: None, ..self }
    }

    pub fn reshape(&self, shape: &[usize]) -> Self {
        if shape == self.shape {
            return self.clone();
        } else if shape.iter().product::<usize>() != self.elements() {
            // The graph keeps the mistake.
            return Value::row_major(self.tensor.reshape(shape), shape);
        }
        Value {
            tensor: self.tensor,
            shape: shape.into(),
            strides: self.strides.clone(),
            spread: None,
        }
    }

    pub fn permute(&self, order: &[usize]) -> Self {
        let shape = permuted(&self.shape, order);
        match self.strides.permute(&self.shape, order) {
            Some(strides) => Value { tensor: self.tensor, shape, strides, spread: None },
            None => Value::laid_out(self.plain(), &shape, &inverse(order)),
        }
    }

    pub fn move_axis(&self, from: usize, to: usize) -> Self {
        self.permute(&moved(self.rank(), from, to))
    }

    /// With an axis of length one at `axis`.
    pub fn unsqueeze(&self, axis: usize) -> Self {
        self.reshape(&[&self.shape[..axis], &[1], &self.shape[axis..]].concat())
    }

    /// With axes of length one in front, as broadcasting adds them.
    pub fn with_rank(&self, rank: usize) -> Self {
        self.reshape(&[&vec![1; rank.saturating_sub(self.rank())], &self.shape[..]].concat())
    }

    pub fn expand(&self, shape: &[usize]) -> Self {
        if shape.iter().product::<usize>() == self.elements() || shape.len() < self.rank() {
            return self.reshape(shape);
        }
        let aligned = self.with_rank(shape.len());
        let order = aligned.order();
        Value::laid_out(aligned.in_order(&order).broadcast(&permuted(shape, &order)), shape, &order)
    }

    /// Applies an op that keeps the number of axes, and takes them in any order.
    pub fn along(&self, axes: &[usize], op: impl Fn(Tensor<'g>, &[Axis]) -> Tensor<'g>) -> Self {
        let order = self.order();
        let places = inverse(&order);
        let axes: Vec<_> = axes.iter().map(|&axis| axis_at(places[axis])).collect();
        Value::arranged(op(self.in_order(&order), &axes), &order)
    }

    /// Applies an op to the rows along `axis`, which it gets as its last. It may change their length.
    pub fn along_rows(&self, axis: usize, op: impl FnOnce(Tensor<'g>) -> Tensor<'g>) -> Self {
        let (last, width) = (self.rank() - 1, self.shape[axis]);
        let x = self.move_axis(axis, last);
        let (tensor, rows) = match x.strides.rows(width) {
            Some(rows) => (x.tensor, rows),
            None => {
                let mut order = x.order();
                order.sort_by_key(|&axis| axis == last);
                (x.in_order(&order), Strides::in_order(&x.shape[..last], &order[..last]))
            }
        };
        let has_rows = tensor.shape().last() == Some(&width);
        let y = op(if has_rows { tensor } else { tensor.reshape(&[x.elements() / width, width]) });
        let width = y.length(Axis::CHANNEL);
        let shape = [&x.shape[..last], &[width]].concat();
        Value { tensor: y, shape, strides: rows.elements(width), spread: None }
            .move_axis(last, axis)
    }

    /// The sum along some axes, which are kept with length one.
    pub fn sum(&self, axes: &[usize]) -> Self {
        let mut sum = self.along(axes, Tensor::sum);
        if let [axis] = *axes
            && self.move_axis(axis, self.rank() - 1).strides.rows(self.shape[axis]).is_some()
        {
            let spread = self.along_rows(axis, Tensor::row_sum);
            sum.spread = (spread.shape == self.shape).then(|| Box::new(spread));
        }
        sum
    }

    pub fn mean(&self, axes: &[usize]) -> Self {
        let count: usize = axes.iter().map(|&axis| self.shape[axis]).product();
        self.sum(axes).map(|sum| sum * (count as f32).recip())
    }
}

pub fn identity(rank: usize) -> Vec<usize> {
    (0..rank).collect()
}

/// The order of axes in which one has been moved.
pub fn moved(rank: usize, from: usize, to: usize) -> Vec<usize> {
    let mut order = identity(rank);
    order.remove(from);
    order.insert(to, from);
    order
}

pub fn inverse(order: &[usize]) -> Vec<usize> {
    let mut places = identity(order.len());
    places.sort_by_key(|&place| order[place]);
    places
}

pub fn permuted(shape: &[usize], order: &[usize]) -> Vec<usize> {
    order.iter().map(|&axis| shape[axis]).collect()
}

/// A reshape that changes nothing would still keep two ops from sharing a kernel.
fn reshaped<'g>(tensor: Tensor<'g>, shape: &[usize]) -> Tensor<'g> {
    if tensor.shape() == shape { tensor } else { tensor.reshape(shape) }
}

fn axis_at(place: usize) -> Axis {
    Axis(place.cast_signed())
}
