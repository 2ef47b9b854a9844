//! Gradient accumulation: adds up the terms of a gradient that a value's users hand back.
//!
//! A recurrent layer uses one weight, and one slice of its input, at each of many time steps. Their
//! terms are joined rather than summed, so that the work does not grow with the square of the time.

use std::collections::HashMap;

use crate::graph::node::NodeId;
use crate::graph::{Axis, Graph, Tensor};
use crate::kernel::ConvPass;
use crate::ops::Linear;

/// The gradient of a slice, and where that slice starts.
#[derive(Clone, Copy)]
struct Piece<'g> {
    axis: usize,
    start: usize,
    gradient: Tensor<'g>,
}

#[derive(Default)]
struct Pending<'g> {
    sum: Option<Tensor<'g>>,
    pieces: Vec<Piece<'g>>,
    /// The `[x, dy]` of linear layers that have this value as their weight, the last layer first.
    layers: Vec<[Tensor<'g>; 2]>,
}

pub struct Accumulator<'g> {
    graph: &'g Graph,
    pending: HashMap<NodeId, Pending<'g>>,
    /// A time step's gate gradients are joined for both its input and its weight; once will do.
    joined: HashMap<(usize, Vec<NodeId>), Tensor<'g>>,
}

impl<'g> Accumulator<'g> {
    pub fn new(graph: &'g Graph) -> Accumulator<'g> {
        Accumulator { graph, pending: HashMap::new(), joined: HashMap::new() }
    }

    pub fn add(&mut self, value: NodeId, term: Tensor<'g>) {
        let sum = &mut self.pending.entry(value).or_default().sum;
        *sum = Some(sum.map_or(term, |sum| sum + term));
    }

    pub fn add_slice(&mut self, value: NodeId, axis: usize, start: usize, gradient: Tensor<'g>) {
        self.pending.entry(value).or_default().pieces.push(Piece { axis, start, gradient });
    }

    /// The term of `x.linear(weight)`, for matrices `x` and `dy`.
    pub fn add_layer(&mut self, weight: NodeId, x: Tensor<'g>, dy: Tensor<'g>) {
        self.pending.entry(weight).or_default().layers.push([x, dy]);
    }

    /// A value's gradient, once all its users have been heard.
    pub fn total(&mut self, value: NodeId, shape: &[usize]) -> Option<Tensor<'g>> {
        let Pending { sum, mut pieces, layers } = self.pending.remove(&value)?;
        let mut terms = Vec::from_iter(sum);
        if !layers.is_empty() {
            let operands = [0, 1]
                .map(|side| self.join(layers.iter().rev().map(|layer| layer[side]).collect(), 0));
            let op = Linear::plain(ConvPass::WeightGradient);
            terms.push(self.graph.push(op, &operands, shape.to_vec()));
        }
        pieces.sort_by_key(|piece| piece.start);
        while !pieces.is_empty() {
            terms.push(self.tile(&mut pieces, shape));
        }
        terms.into_iter().reduce(|sum, term| sum + term)
    }

    /// Takes pieces that lie side by side along one axis, and fills the gaps with zeros.
    fn tile(&mut self, pieces: &mut Vec<Piece<'g>>, shape: &[usize]) -> Tensor<'g> {
        let (graph, axis) = (self.graph, pieces[0].axis);
        let zeros = |length: usize| {
            let shape = [&shape[..axis], &[length], &shape[axis + 1..]].concat();
            (length > 0).then(|| graph.constant(0.0).expand(&shape))
        };
        let (mut parts, mut end) = (Vec::new(), 0);
        pieces.retain(|piece| {
            let fits = piece.axis == axis && piece.start >= end;
            if fits {
                parts.extend(zeros(piece.start - end).into_iter().chain([piece.gradient]));
                end = piece.start + piece.gradient.shape()[axis];
            }
            !fits
        });
        parts.extend(zeros(shape[axis] - end));
        self.join(parts, axis)
    }

    fn join(&mut self, parts: Vec<Tensor<'g>>, axis: usize) -> Tensor<'g> {
        let key = (axis, parts.iter().map(|part| part.id).collect());
        *self.joined.entry(key).or_insert_with(|| match parts[..] {
            [whole] => whole,
            _ => self.graph.join(&parts, Axis(axis.cast_signed())),
        })
    }
}
