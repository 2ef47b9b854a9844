//! The graph as the compiler sees it.

use super::{GraphError, Variable};
use crate::device::{Binary, ConvPass, DType, Recurrence, Reduction, Scalar, Unary, Window};

/// An index into [`Ir::nodes`].
pub type NodeId = usize;

#[derive(Clone, Default)]
pub struct Ir {
    /// Each node comes after its inputs.
    pub nodes: Vec<Node>,
    pub variables: Vec<Variable>,
    pub assignments: Vec<Assignment>,
    pub error: Option<GraphError>,
    /// See [`Graph::mixed`](super::Graph::mixed).
    pub half: Option<DType>,
}

#[derive(Clone, Copy)]
pub struct Assignment {
    pub variable: usize,
    pub value: NodeId,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<NodeId>,
    pub shape: Vec<usize>,
    pub dtype: DType,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// An index into [`Ir::variables`].
    Variable(usize),
    Constant(Scalar),
    /// Element-wise ops broadcast their inputs to the node's shape.
    Unary(Unary),
    Binary(Binary),
    /// The reverse of broadcasting: combines the input's elements down to the node's shape.
    Reduce(Reduction),
    /// Each element becomes the combination of its row. Like an element-wise op, it need not be stored.
    Row(Reduction),
    Reshape,
    /// The last axis as two. Unlike a reshape, this is a view of any strides.
    Split,
    Permute(Vec<usize>),
    Slice {
        axis: usize,
        start: usize,
    },
    Concat {
        axis: usize,
    },
    Linear(Linear),
    /// A product for each index of the first axis. It says of each factor whether it is transposed.
    BatchProduct([bool; 2]),
    Convolution {
        pass: ConvPass,
        window: Window,
        depthwise: bool,
    },
    MaxPool(Window),
    Recurrence(Recurrence),
    /// The second result of its input: the winners of a `MaxPool`, or the last cell of a `Recurrence`.
    Second,
    MaxPoolGradient(Window),
    /// Reads a table and row numbers.
    Gather,
    GatherGradient,
    /// Reads rows and their positions. Its value is this variable with those rows put in.
    Scatter(usize),
    /// Reads queries, keys, values, and perhaps limits.
    Attention {
        heads: usize,
    },
    /// The gradient of the first input with respect to the second, until it is expanded. A third is
    /// the first one's own gradient, which is otherwise one.
    Gradient,
}

/// `y = x · wᵀ` over the last axes of `x` and `w`, or a gradient of it. The inputs are those of a
/// convolution's pass, then the bias and the addend that a rewrite may have merged in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Linear {
    pub pass: ConvPass,
    pub bias: bool,
    pub addend: bool,
    pub relu: bool,
}

impl Linear {
    pub const fn plain(pass: ConvPass) -> Op {
        Op::Linear(Linear { pass, bias: false, addend: false, relu: false })
    }
}

impl Op {
    pub fn is_elementwise(&self) -> bool {
        matches!(self, Op::Constant(_) | Op::Unary(_) | Op::Binary(_) | Op::Row(_))
    }

    /// Whether the result is its input's memory, seen another way.
    pub fn is_view(&self) -> bool {
        matches!(self, Op::Reshape | Op::Split | Op::Permute(_) | Op::Slice { .. })
    }

    pub fn is_weight_gradient(&self) -> bool {
        let (Op::Linear(Linear { pass, .. }) | Op::Convolution { pass, .. }) = self else {
            return false;
        };
        *pass == ConvPass::WeightGradient
    }

    /// Whether input number `index` must lie in memory with no gaps.
    pub fn needs_dense(&self, index: usize) -> bool {
        match self {
            Op::Reshape | Op::Convolution { .. } | Op::BatchProduct(_) | Op::Recurrence(_) => true,
            Op::Linear(linear) => linear.bias && index == 2,
            Op::Gather | Op::GatherGradient | Op::Scatter(_) => index == 1,
            Op::Attention { .. } => index == 3,
            _ => false,
        }
    }
}

impl Node {
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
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
        let is_read = |variable: usize| {
            self.nodes
                .iter()
                .zip(&uses)
                .any(|(node, &uses)| uses > 0 && node.op == Op::Variable(variable))
        };
        self.nodes.iter().try_for_each(|node| match node.op {
            Op::Scatter(variable) if is_read(variable) => Err(GraphError(format!(
                "scatter: `{}` is also read; use the value that scatter gives",
                self.variables[variable].name
            ))),
            _ => Ok(()),
        })
    }

    /// Whether some user of each node needs it dense.
    pub fn wanted_dense(&self) -> Vec<bool> {
        let mut wanted = vec![false; self.nodes.len()];
        for (id, node) in self.nodes.iter().enumerate().rev() {
            let inherits = wanted[id] && matches!(node.op, Op::Slice { axis: 0, .. });
            for (index, &input) in node.inputs.iter().enumerate() {
                wanted[input] |= inherits || node.op.needs_dense(index);
            }
        }
        wanted
    }

    /// The node whose memory a view shows; any other node is its own source.
    pub fn source(&self, mut id: NodeId) -> NodeId {
        while self.nodes[id].op.is_view() {
            id = self.nodes[id].inputs[0];
        }
        id
    }
}
