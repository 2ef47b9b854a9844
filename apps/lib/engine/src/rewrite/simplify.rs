//! Tidies a [simplified](crate::Graph::simplified) graph: drops views and copies that change nothing,
//! composes the rest, and computes equal expressions once.

use std::collections::HashSet;

use super::rebuild;
use crate::device::View;
use crate::graph::node::{Ir, Node, NodeId};
use crate::graph::{Graph, Tensor};
use crate::kernel::Unary;
use crate::ops::rules::Layout;
use crate::ops::{Elementwise, Op, ViewOp};

const COPY: Op = Op::Elementwise(Elementwise::Unary(Unary::Copy));

/// How far a chain of views is composed.
#[derive(Clone, Copy, PartialEq)]
pub enum Views {
    /// Into ops that have gradients.
    Differentiable,
    /// Into one set of strides, wherever there is one.
    Strided,
}

pub fn simplify(ir: &Ir, views: Views) -> Ir {
    // An assignment keeps a copy of its own.
    let assigned: HashSet<NodeId> = ir.assignments.iter().map(|it| it.value).collect();
    rebuild(ir, |pass, node| {
        if assigned.contains(&pass.id) {
            return None;
        }
        let inputs = node.inputs.iter().map(|&input| pass.new[input]).collect();
        let simplifier = Simplifier { graph: pass.graph, views };
        Some(simplifier.simplest(Node { inputs, ..node.clone() }))
    })
}

struct Simplifier<'g> {
    graph: &'g Graph,
    views: Views,
}

impl<'g> Simplifier<'g> {
    fn simplest(&self, node: Node) -> Tensor<'g> {
        let &[id] = &node.inputs[..] else { return self.graph.shared(node) };
        let x = Tensor { graph: self.graph, id };
        match &node.op {
            Op::View(ViewOp::Stored) => self.graph.shared(node),
            Op::View(view) => self.compose(view.clone(), x, &node.shape),
            op if *op == COPY || matches!(op, Op::Concat { .. }) => {
                let is_same = node.shape == x.shape() && node.dtype == x.dtype();
                if is_same { x } else { self.graph.shared(node) }
            }
            Op::Variable(_) | Op::Elementwise(_) | Op::Reduce(_) | Op::Concat { .. } => {
                self.graph.shared(node)
            }
            Op::Kernel(_) | Op::SecondResult | Op::Gradient => self.graph.shared(node),
        }
    }

    fn compose(&self, view: ViewOp, x: Tensor<'g>, shape: &[usize]) -> Tensor<'g> {
        match self.views == Views::Strided && needs_strides(&view, x) {
            true => self.strided(&view, x, shape),
            false => self.view(view, x, shape),
        }
    }

    /// A view of `x`, or of what `x` is a view of.
    fn view(&self, view: ViewOp, x: Tensor<'g>, shape: &[usize]) -> Tensor<'g> {
        let before = x.node();
        let is_reshaped = matches!(before.op, Op::View(ViewOp::Reshape | ViewOp::Split));
        match (&view, &before.op) {
            (ViewOp::Permute(order), Op::View(ViewOp::Permute(first))) => {
                let both = order.iter().map(|&axis| first[axis]).collect();
                self.view(ViewOp::Permute(both), x.input(0), shape)
            }
            (ViewOp::Permute(order), _) => {
                let long = order.iter().filter(|&&axis| before.shape[axis] > 1);
                match long.is_sorted() {
                    true => self.compose(ViewOp::Reshape, x, shape),
                    false => self.add(Op::View(view), x, shape),
                }
            }
            (ViewOp::Reshape | ViewOp::Split, _) if is_reshaped => {
                self.view(ViewOp::Reshape, x.input(0), shape)
            }
            _ if shape == before.shape => x,
            _ => self.add(Op::View(view), x, shape),
        }
    }

    /// A view of `x` as one of the memory under it. A copy is made only for a reshape that no strides
    /// can give.
    fn strided(&self, op: &ViewOp, x: Tensor<'g>, shape: &[usize]) -> Tensor<'g> {
        let (source, seen) = locate(x);
        let view = match op {
            ViewOp::Reshape => seen.reshape(shape),
            ViewOp::Split | ViewOp::Permute(_) | ViewOp::Slice { .. } | ViewOp::Step { .. } => {
                Some(op.lower(&seen, shape))
            }
            ViewOp::Stored | ViewOp::Strided(_) => unreachable!("{op:?} is not composed"),
        };
        let Some(view) = view else {
            let copy = if x.node().op == COPY { x } else { self.add(COPY, x, &x.shape()) };
            return self.add(Op::View(ViewOp::Reshape), copy, shape);
        };
        if view.is_dense() && view.elements() == source.elements() {
            self.view(ViewOp::Reshape, source, shape)
        } else if source.shape().is_empty() {
            self.add(COPY, source, shape)
        } else {
            let plain = View { offset: view.offset, ..View::dense(view.dtype, shape) };
            let view = if view.is_dense() { plain } else { view };
            self.add(Op::View(ViewOp::Strided(view)), source, shape)
        }
    }

    fn add(&self, op: Op, x: Tensor, shape: &[usize]) -> Tensor<'g> {
        self.graph.shared(Node { op, inputs: vec![x.id], shape: shape.into(), dtype: x.dtype() })
    }
}

/// Slices and permutations alone stay as they are, since those can show memory that has gaps.
fn needs_strides(view: &ViewOp, x: Tensor) -> bool {
    let is_dense_only = |view: &ViewOp| view.layout() == Layout::Dense;
    is_dense_only(view)
        || *view == ViewOp::Split
        || is_broadcast(x)
        || matches!(x.node().op, Op::View(before) if is_dense_only(&before))
}

fn is_broadcast(x: Tensor) -> bool {
    x.node().op == COPY && x.dtype() == x.input(0).dtype() && x.elements() > x.input(0).elements()
}

/// The tensor whose memory `x` can be read from, and how, if that one is dense.
fn locate(x: Tensor) -> (Tensor, View) {
    let Node { op, shape, dtype, .. } = x.node();
    let view = if let Op::View(view) = op { Some(view) } else { None };
    match view {
        // What a reshape is given has been made dense.
        Some(ViewOp::Reshape) => (x.input(0), View::dense(dtype, &shape)),
        Some(ViewOp::Strided(view)) => (x.input(0), view),
        Some(view) if view != ViewOp::Stored => {
            let (source, seen) = locate(x.input(0));
            (source, view.lower(&seen, &shape))
        }
        None if is_broadcast(x) => {
            let (source, seen) = locate(x.input(0));
            (source, seen.broadcast(&shape))
        }
        _ => (x, View::dense(dtype, &shape)),
    }
}
