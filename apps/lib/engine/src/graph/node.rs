//! The graph as the compiler sees it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{GraphError, Variable};
use crate::device::DType;
use crate::ops::rules::{Layout, ResultType};
use crate::ops::{KernelOp, Op, ViewOp};

/// An index into [`Ir::nodes`].
pub type NodeId = usize;

#[derive(Clone, Default)]
pub struct Ir {
    /// Each node comes after its inputs.
    pub nodes: Vec<Node>,
    /// Shared between passes, as their first values can be large.
    pub variables: Vec<Arc<Variable>>,
    /// The index of each variable.
    pub names: HashMap<String, usize>,
    /// The one node of each variable that is read.
    pub readers: HashMap<usize, NodeId>,
    /// The nodes that were added by [`Graph::shared`](super::Graph::shared).
    pub shared: HashMap<Node, NodeId>,
    pub assignments: Vec<Assignment>,
    /// The variables that the model has assigned to.
    pub assigned: HashSet<usize>,
    pub error: Option<GraphError>,
    /// See [`Graph::mixed`](super::Graph::mixed).
    pub half: Option<DType>,
    /// See [`Graph::simplified`](super::Graph::simplified).
    pub is_simplified: bool,
}

#[derive(Clone, Copy)]
pub struct Assignment {
    pub variable: usize,
    pub value: NodeId,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<NodeId>,
    pub shape: Vec<usize>,
    pub dtype: DType,
}

impl Node {
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// The length of its last axis, which is one if it has none.
    pub fn columns(&self) -> usize {
        self.shape.last().copied().unwrap_or(1)
    }
}

impl Ir {
    /// How often each node is used on the way to an assignment; zero for dead code.
    pub fn uses(&self) -> Vec<usize> {
        let mut uses = vec![0; self.nodes.len()];
        self.assignments.iter().for_each(|assignment| uses[assignment.value] += 1);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if uses[id] > 0 {
                node.inputs.iter().for_each(|&input| uses[input] += 1);
            }
        }
        uses
    }

    /// A scatter changes its variable in mid-step, which no other reader may see.
    pub fn check_scatters(&self) -> Result<(), GraphError> {
        let uses = self.uses();
        for node in &self.nodes {
            if let Op::Kernel(KernelOp::Scatter(variable)) = node.op
                && self.readers.get(&variable).is_some_and(|&reader| uses[reader] > 0)
            {
                let name = &self.variables[variable].name;
                let fault =
                    format!("scatter: `{name}` is also read; use the value that scatter gives");
                return Err(GraphError(fault));
            }
        }
        Ok(())
    }

    /// Whether some user of each node needs it dense.
    pub fn wanted_dense(&self) -> Vec<bool> {
        let mut wanted = vec![false; self.nodes.len()];
        for (id, node) in self.nodes.iter().enumerate().rev() {
            let inherits = wanted[id] && matches!(node.op, Op::View(ViewOp::Slice { axis: 0, .. }));
            for (index, &input) in node.inputs.iter().enumerate() {
                wanted[input] |= inherits || node.op.layout(index) == Layout::Dense;
            }
        }
        wanted
    }

    /// [`Tensor::is_raw`](super::Tensor::is_raw) of each node.
    pub fn raw(&self) -> Vec<bool> {
        let mut raw: Vec<bool> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let is_layer =
                matches!(node.op, Op::Kernel(op) if op.signature().result == ResultType::Mixed);
            let mut inputs = node.inputs.iter().map(|&input| raw[input]);
            let is_raw = if matches!(node.op, Op::Concat { .. }) {
                inputs.any(|is_raw| is_raw)
            } else {
                !is_layer && !node.dtype.is_half() && inputs.all(|is_raw| is_raw)
            };
            raw.push(is_raw);
        }
        raw
    }

    /// The node whose memory a view shows; any other node is its own source.
    pub fn source(&self, mut id: NodeId) -> NodeId {
        while self.nodes[id].op.is_view() {
            id = self.nodes[id].inputs[0];
        }
        id
    }
}
