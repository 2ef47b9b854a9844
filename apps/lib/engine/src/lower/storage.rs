//! Gives every stored node a view of a variable or a temporary.

use super::Storage;
use super::fuse::Group;
use crate::device::View;
use crate::graph::node::{Assignment, Ir, Node, NodeId};
use crate::ops::rules::InPlace;
use crate::ops::{KernelOp, Op, ViewOp};

pub struct Placement<'a> {
    ir: &'a Ir,
    /// The memory of each node that is not a view, a variable or a part.
    own: Vec<Option<(Storage, View)>>,
    /// For each part of a concatenation: the whole, the axis, and where the part starts.
    part_of: Vec<Option<(NodeId, usize, usize)>>,
    /// For each node that is written straight into a part: that part, which is a reshape of it.
    reshaped_as: Vec<Option<NodeId>>,
    /// The size in bytes of each temporary.
    pub temporaries: Vec<usize>,
}

/// What is computed in the variable that it is assigned to: scatters and, if `in_place`, the ops
/// that can be, where nothing else reads either.
pub fn direct_outputs(ir: &Ir, in_place: bool) -> Vec<Assignment> {
    let uses = ir.uses();
    let direct = |&Assignment { variable, value }: &Assignment| {
        // An assignment is a copy of its value.
        let mut value = ir.nodes[value].inputs[0];
        while uses[value] == 1 && ir.nodes[value].op == Op::View(ViewOp::Reshape) {
            value = ir.nodes[value].inputs[0];
        }
        let Node { op, dtype, .. } = &ir.nodes[value];
        let fits = *dtype == ir.variables[variable].dtype && op.writes(InPlace::Variable);
        let is_direct = *op == KernelOp::Scatter(variable).into()
            || (in_place && uses[value] == 1 && fits && !ir.readers.contains_key(&variable));
        is_direct.then_some(Assignment { variable, value })
    };
    ir.assignments.iter().filter_map(direct).collect()
}

pub fn place<'a>(
    ir: &'a Ir,
    groups: &[Group],
    direct: &[Assignment],
    in_place: bool,
) -> Placement<'a> {
    let (own, part_of) = (vec![None; ir.nodes.len()], vec![None; ir.nodes.len()]);
    let reshaped_as = vec![None; ir.nodes.len()];
    let mut placement = Placement { ir, own, part_of, reshaped_as, temporaries: Vec::new() };
    for &Assignment { variable, value } in direct {
        let view = View::dense(ir.nodes[value].dtype, &ir.nodes[value].shape);
        placement.own[value] = Some((Storage::Variable(variable), view));
    }
    for (id, node) in ir.nodes.iter().enumerate().rev() {
        let Op::Concat { axis } = node.op else { continue };
        if !placement.is_placed(id) {
            placement.allocate(id);
        }
        let mut start = 0;
        for &part in &node.inputs {
            placement.part_of[part] = Some((id, axis, start));
            if ir.nodes[part].op.is_view() {
                placement.reshaped_as[ir.nodes[part].inputs[0]] = Some(part);
            }
            start += ir.nodes[part].shape[axis];
        }
    }

    let (wanted_dense, last_read) = (ir.wanted_dense(), last_reads(ir, groups));
    for (index, group) in groups.iter().enumerate() {
        let mut spare = if in_place { placement.overwritable(group) } else { Vec::new() };
        spare.retain(|&input| last_read[ir.source(input)] == index);
        for output in group.outputs.iter().filter(|output| output.variable.is_none()) {
            let (id, node) = (output.value, &ir.nodes[output.value]);
            if placement.is_placed(id) {
                continue;
            }
            let suits = |&input: &NodeId| {
                let view = placement.locate(input).1;
                let usable =
                    if wanted_dense[id] { view.is_dense() } else { view.as_rows().is_some() };
                let is_alike = view.shape == node.shape && view.dtype == node.dtype;
                usable && is_alike && !matches!(node.op, Op::Reduce(_))
            };
            match spare.iter().position(suits) {
                Some(at) => placement.own[id] = Some(placement.locate(spare.swap_remove(at))),
                None => placement.allocate(id),
            }
        }
    }
    placement
}

/// The last group that reads each node's memory. A weight gradient counts as reading for ever,
/// since overwriting its input would make the backward pass wait for it.
fn last_reads(ir: &Ir, groups: &[Group]) -> Vec<usize> {
    let mut last = vec![0; ir.nodes.len()];
    for (index, group) in groups.iter().enumerate() {
        let op = &ir.nodes[group.outputs[0].value].op;
        let until = if op.is_weight_gradient() { usize::MAX } else { index };
        for source in group.inputs.iter().map(|&input| ir.source(input)) {
            last[source] = last[source].max(until);
        }
    }
    last
}

impl Placement<'_> {
    /// Where a stored node's elements are.
    pub fn locate(&self, id: NodeId) -> (Storage, View) {
        let node = &self.ir.nodes[id];
        if let Some((whole, axis, start)) = self.part_of[id] {
            let (storage, view) = self.locate(whole);
            return (storage, view.slice(axis, start..start + node.shape[axis]));
        }
        if let Some(part) = self.reshaped_as[id] {
            let (storage, view) = self.locate(part);
            return (
                storage,
                view.reshape(&node.shape).expect("or a copy would have been inserted"),
            );
        }
        if let Op::Variable(variable) = node.op {
            return (Storage::Variable(variable), View::dense(node.dtype, &node.shape));
        }
        let Op::View(op) = &node.op else {
            return self.own[id].clone().expect("a node is placed before it is read");
        };
        let (storage, view) = self.locate(node.inputs[0]);
        (storage, op.lower(&view, &node.shape))
    }

    fn is_placed(&self, id: NodeId) -> bool {
        self.own[id].is_some() || self.part_of[id].is_some() || self.reshaped_as[id].is_some()
    }

    fn allocate(&mut self, id: NodeId) {
        let view = View::dense(self.ir.nodes[id].dtype, &self.ir.nodes[id].shape);
        self.temporaries.push(view.byte_range().end);
        self.own[id] = Some((Storage::Temporary(self.temporaries.len() - 1), view));
    }

    /// The inputs that a kernel reads one element at a time, just before it writes that element,
    /// and whose memory holds nothing else.
    fn overwritable(&self, group: &Group) -> Vec<NodeId> {
        let ir = self.ir;
        let candidates = match group.shape {
            Some(_) => &group.inputs[..],
            None if ir.nodes[group.outputs[0].value].op.writes(InPlace::LastInput) => {
                &group.inputs[group.inputs.len() - 1..]
            }
            None => &[],
        };
        let alone = |&input: &NodeId| {
            let source = ir.source(input);
            let reads = group.inputs.iter().filter(|&&other| ir.source(other) == source).count();
            let op = &ir.nodes[source].op;
            let is_shared = matches!(op, Op::Concat { .. } | Op::Kernel(KernelOp::Scatter(_)));
            reads == 1 && self.own[source].is_some() && !is_shared
        };
        candidates.iter().copied().filter(alone).collect()
    }
}
