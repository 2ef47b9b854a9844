//! Passes from graph to graph. Each builds a new graph, node by node, and drops dead code.

mod accumulate;
mod copies;
mod decompose;
mod detach;
mod epilogue;
mod fold;
mod gradient;
mod halves;
mod nested_concats;
mod odd_widths;
mod precision;
mod rounded_weights;
mod second_results;
mod shared_sums;
mod simplify;
mod small_tables;
mod stems;

use crate::device::DType;
use crate::graph::node::{Assignment, Ir, Node, NodeId};
use crate::graph::{Graph, GraphError, Tensor};
use crate::kernel::{Math, Recurrence};
use simplify::Views;

/// The optimisations, each of which can be switched off to test it against the plain graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rewrites {
    /// A per-channel scale and shift before a linear layer moves into the layer's weights.
    pub fold: bool,
    /// A bias, an added tensor and a ReLU after a linear layer become part of its kernel.
    pub epilogues: bool,
    /// Element-wise ops and reductions share kernels.
    pub fuse: bool,
    /// The parts of a concatenation are written straight into it, an output straight into its
    /// variable, and a result over an operand that is no longer needed.
    pub in_place: bool,
    /// Epilogue fusion: a matmul or convolution and the element-wise kernel after it become one.
    #[doc(alias = "epilogue")]
    pub pairs: bool,
    /// A weight that many small linear layers share, as the time steps of an LSTM do, gets its
    /// gradient from one large matmul.
    pub batch_gradients: bool,
    /// All time steps of an LSTM layer run as one kernel, on a device that has one.
    pub recurrences: bool,
    /// Channels that several concatenations hold are summed over the batch once.
    pub shared_sums: bool,
    /// In 16 bits, a large layer's outputs and a picture's channels are padded to a multiple of eight.
    /// In TF32, a picture under a large window gets four.
    pub padding: bool,
    /// A weight's 16-bit copy is kept between steps and written by its update, rather than cast in each.
    pub rounded_weights: bool,
    /// Short vectors of one length are updated several to a kernel, in a mixed or simplified graph.
    pub merge_updates: bool,
    /// An embedding of a few rows gets its gradient from a reduction.
    pub small_tables: bool,
    /// In a simplified graph, what follows an exchange of halves, as in rotary positions, is one kernel.
    pub halves: bool,
}

impl Rewrites {
    /// Every optimisation.
    pub const ALL: Rewrites = Rewrites::each(true);
    /// One kernel for each op, as it was written.
    pub const NONE: Rewrites = Rewrites::each(false);

    const fn each(on: bool) -> Rewrites {
        Rewrites {
            fold: on,
            epilogues: on,
            fuse: on,
            in_place: on,
            pairs: on,
            batch_gradients: on,
            recurrences: on,
            shared_sums: on,
            padding: on,
            rounded_weights: on,
            merge_updates: on,
            small_tables: on,
            halves: on,
        }
    }
}

/// Expands gradients and applies the rewrites, leaving a graph that is ready to be lowered.
pub(crate) fn prepare(
    graph: &Graph,
    rewrites: Rewrites,
    math: Math,
    runs_whole: &dyn Fn(Recurrence) -> bool,
) -> Result<Ir, GraphError> {
    let mut ir = graph.ir.borrow().clone();
    if let Some(error) = ir.error {
        return Err(error);
    }
    ir.check_scatters()?;
    ir = decompose::decompose(&ir, &|sizes| rewrites.recurrences && runs_whole(sizes));
    if ir.is_simplified {
        ir = simplify::simplify(&ir, Views::Differentiable);
        ir = nested_concats::nest_concats(&ir);
    }
    if rewrites.shared_sums {
        ir = shared_sums::share_sums(&ir);
    }
    if rewrites.fold {
        ir = fold::fold_affine_maps(&ir);
    }
    ir = gradient::expand_gradients(&ir, rewrites.batch_gradients);
    ir = detach::drop_detaches(&ir);
    if rewrites.padding && (ir.half.is_some() || math.tf32) {
        ir = stems::reshape_stems(&ir);
    }
    if rewrites.padding && ir.half.is_some() {
        ir = odd_widths::pad_odd_widths(&ir);
    }
    if rewrites.small_tables {
        ir = small_tables::sum_small_tables(&ir);
    }
    if rewrites.halves && ir.is_simplified {
        ir = halves::compute_by_halves(&ir);
    }
    if ir.is_simplified {
        ir = simplify::simplify(&ir, Views::Strided);
    }
    if rewrites.epilogues {
        ir = epilogue::merge_epilogues(&ir);
    }
    ir = precision::settle_types(&ir);
    if rewrites.rounded_weights && ir.half.is_some() {
        ir = rounded_weights::keep_rounded_weights(&ir);
    }
    ir = copies::insert_copies(&ir, rewrites.in_place);
    ir = second_results::settle_second_results(&ir);
    ir.error.clone().map_or(Ok(ir), Err)
}

/// A pass under way.
struct Rebuild<'a> {
    old: &'a Ir,
    uses: Vec<usize>,
    graph: &'a Graph,
    /// What each old node so far has become.
    new: Vec<NodeId>,
    /// The old node whose turn it is.
    id: NodeId,
}

impl<'a> Rebuild<'a> {
    fn tensor(&self, old: NodeId) -> Tensor<'a> {
        Tensor { graph: self.graph, id: self.new[old] }
    }

    fn inputs(&self, node: &Node) -> Vec<Tensor<'a>> {
        node.inputs.iter().map(|&input| self.tensor(input)).collect()
    }

    /// A node like this one, with other inputs and perhaps another type.
    fn copy(&self, node: &Node, inputs: &[Tensor], dtype: DType) -> Tensor<'a> {
        let inputs = inputs.iter().map(|input| input.id).collect();
        self.graph.insert(Node { inputs, dtype, ..node.clone() })
    }
}

/// Copies a graph, putting in each live node's place whatever `rule` gives for it.
fn rebuild(
    old: &Ir,
    mut rule: impl for<'a> FnMut(&Rebuild<'a>, &Node) -> Option<Tensor<'a>>,
) -> Ir {
    let (variables, names, error) = (old.variables.clone(), old.names.clone(), old.error.clone());
    let Ir { half, is_simplified, .. } = *old;
    let start = Ir { variables, names, error, half, is_simplified, ..Ir::default() };
    let graph = Graph { ir: start.into() };
    let new = vec![NodeId::MAX; old.nodes.len()];
    let mut pass = Rebuild { old, uses: old.uses(), graph: &graph, new, id: 0 };
    for (id, node) in old.nodes.iter().enumerate() {
        if pass.uses[id] > 0 {
            pass.id = id;
            let inputs = node.inputs.iter().map(|&input| pass.new[input]).collect();
            let copy = || graph.insert(Node { inputs, ..node.clone() });
            pass.new[id] = rule(&pass, node).unwrap_or_else(copy).id;
        }
    }
    let renumber = |old: &Assignment| Assignment { value: pass.new[old.value], ..*old };
    let assignments = old.assignments.iter().map(renumber).collect();
    Ir { assignments, ..graph.ir.into_inner() }
}
