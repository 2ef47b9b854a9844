//! Decides which stored nodes share a kernel. Element-wise results and reductions over the same data
//! join one, so that the data is read once.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::stored::{MOST_OPERANDS, operands, reduces_rows, stored_nodes};
use crate::graph::node::{Assignment, Ir, NodeId};
use crate::ops::{Elementwise, Op};

/// The nodes that one kernel computes.
#[derive(Default)]
pub struct Group {
    /// The shape that a fused kernel runs over; none for an op with a kernel of its own.
    pub shape: Option<Vec<usize>>,
    /// The stored nodes that it reads.
    pub inputs: Vec<NodeId>,
    pub outputs: Vec<Output>,
    /// Whether it has an [`Elementwise::Row`], which rules out a reduction along the rows.
    spans_rows: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Output {
    pub value: NodeId,
    /// The variable that receives the value, unless it goes to the node's own memory.
    pub variable: Option<usize>,
}

/// The kernels of a graph, in an order that they can run in. `direct` assignments need none.
pub fn group(ir: &Ir, direct: &[Assignment], fuse: bool) -> Vec<Group> {
    let mut fuser = Fuser {
        ir,
        fuse,
        stored: stored_nodes(ir, fuse),
        groups: Vec::new(),
        producer: vec![None; ir.nodes.len()],
        touched_by: vec![Vec::new(); ir.nodes.len()],
        writable_from: vec![0; ir.variables.len()],
    };
    let uses = ir.uses();
    let is_needed = |&id: &NodeId| uses[id] > 0 || ir.nodes[id].op == Op::SecondResult;
    (0..ir.nodes.len()).filter(is_needed).for_each(|id| fuser.add_node(id));
    fuser.add_assignments(direct);
    drop_unread(ir, &mut fuser.groups);
    fuser.groups
}

/// A value whose users all joined its kernel need not be written after all.
fn drop_unread(ir: &Ir, groups: &mut Vec<Group>) {
    let mut is_read = operands(ir);
    groups.iter().flat_map(|group| &group.inputs).for_each(|&input| is_read[input] = true);
    for group in groups.iter_mut().filter(|group| group.shape.is_some()) {
        group.outputs.retain(|output| output.variable.is_some() || is_read[output.value]);
    }
    groups.retain(|group| !group.outputs.is_empty());
}

struct Fuser<'a> {
    ir: &'a Ir,
    fuse: bool,
    stored: Vec<bool>,
    groups: Vec<Group>,
    /// The group after which each stored node is complete; none for a variable.
    producer: Vec<Option<usize>>,
    /// The groups that read or write each stored node.
    touched_by: Vec<Vec<usize>>,
    /// The first group that may overwrite each variable.
    writable_from: Vec<usize>,
}

impl Fuser<'_> {
    fn add_node(&mut self, id: NodeId) {
        let node = &self.ir.nodes[id];
        let output = Output { value: id, variable: None };
        let after_inputs = node.inputs.iter().filter_map(|&input| self.producer[input]).max();
        self.producer[id] = match node.op {
            _ if !self.stored[id] => None,
            Op::Variable(_) | Op::View(_) | Op::Concat { .. } => after_inputs,
            Op::Elementwise(_) | Op::Reduce(_) => {
                Some(self.add_fused(output, self.reads(&node.inputs)))
            }
            Op::SecondResult => after_inputs.inspect(|&own| self.groups[own].outputs.push(output)),
            Op::Gradient => unreachable!("gradients are expanded"),
            Op::Kernel(_) => {
                let (inputs, outputs) = (node.inputs.clone(), vec![output]);
                self.groups.push(Group { inputs, outputs, ..Group::default() });
                self.note_reads(self.groups.len() - 1, &node.inputs);
                Some(self.groups.len() - 1)
            }
        };
    }

    /// Overwrites each variable after its last reader, which may be another assignment.
    fn add_assignments(&mut self, direct: &[Assignment]) {
        let with_reads = |assignment: &Assignment| (*assignment, self.reads(&[assignment.value]));
        let done: HashSet<usize> = direct.iter().map(|done| done.variable).collect();
        let needs_kernel = |own: &&Assignment| !done.contains(&own.variable);
        let mut pending: Vec<_> =
            self.ir.assignments.iter().filter(needs_kernel).map(with_reads).collect();
        while !pending.is_empty() {
            let mut readers: HashMap<usize, NodeId> = HashMap::new();
            for (assignment, reads) in &pending {
                for &read in reads {
                    // An element that is read and written in the same place needs no care.
                    let own_element = self.ir.nodes[read].op == Op::Variable(assignment.variable);
                    let variable = self.variable_under(read).filter(|_| !own_element);
                    readers.extend(variable.map(|variable| (variable, assignment.value)));
                }
            }
            let is_blocked = |(own, _): &(Assignment, _)| readers.contains_key(&own.variable);
            let (blocked, free): (Vec<_>, Vec<_>) = pending.into_iter().partition(is_blocked);
            pending = blocked;
            if free.is_empty() {
                // They read each other's variables in a ring, so one value goes through memory.
                let value = readers[&pending[0].0.variable];
                self.stored[value] = true;
                self.add_node(value);
                for (_, reads) in pending.iter_mut().filter(|(other, _)| other.value == value) {
                    *reads = vec![value];
                }
            }
            for (Assignment { variable, value }, reads) in free {
                self.add_fused(Output { value, variable: Some(variable) }, reads);
            }
        }
    }

    /// Puts an output in a kernel that already goes over its data, or else in a new one.
    fn add_fused(&mut self, output: Output, reads: Vec<NodeId>) -> usize {
        let node = &self.ir.nodes[output.value];
        let walked = if matches!(node.op, Op::Reduce(_)) { node.inputs[0] } else { output.value };
        let shape = &self.ir.nodes[walked].shape;
        let large = reads.iter().filter(|&&read| self.ir.nodes[read].shape == *shape);
        let neighbours = large.flat_map(|&read| &self.touched_by[read]).copied();
        let spans_rows = self.spans_rows(output.value);
        let rows_clash = |group: &Group| {
            let mut outputs = group.outputs.iter().chain([&output]);
            (spans_rows || group.spans_rows)
                && outputs.any(|output| reduces_rows(self.ir, &self.ir.nodes[output.value]))
        };
        let host = neighbours
            .filter(|&index| self.fuse && self.can_join(index, output, shape, &reads))
            .filter(|&index| !rows_clash(&self.groups[index]))
            .max();
        let index = host.unwrap_or_else(|| {
            self.groups.push(Group { shape: Some(shape.clone()), ..Group::default() });
            self.groups.len() - 1
        });
        for &read in &reads {
            if self.producer[read] != Some(index) && !self.groups[index].inputs.contains(&read) {
                self.groups[index].inputs.push(read);
            }
        }
        self.groups[index].outputs.push(output);
        self.groups[index].spans_rows |= spans_rows;
        self.note_reads(index, &reads);
        self.touched_by[output.value].push(index);
        index
    }

    fn can_join(&self, index: usize, output: Output, shape: &[usize], reads: &[NodeId]) -> bool {
        let (group, nodes) = (&self.groups[index], &self.ir.nodes);
        let available = |&read: &NodeId| {
            self.producer[read] < Some(index)
                || (self.producer[read] == Some(index) && nodes[read].op.is_elementwise())
        };
        let reduces_to = |output: &Output| {
            let node = &nodes[output.value];
            let ones = std::iter::repeat_n(&1, shape.len().saturating_sub(node.shape.len()));
            matches!(node.op, Op::Reduce(_)).then(|| ones.chain(&node.shape).collect::<Vec<_>>())
        };
        let same_axes = |own| group.outputs.iter().filter_map(reduces_to).all(|other| other == own);
        group.shape.as_deref() == Some(shape)
            && group.outputs.len() < MOST_OPERANDS
            && reads.iter().all(available)
            && reduces_to(&output).is_none_or(same_axes)
            && output.variable.is_none_or(|variable| self.writable_from[variable] <= index)
    }

    fn note_reads(&mut self, index: usize, reads: &[NodeId]) {
        for &read in reads {
            self.touched_by[read].push(index);
            if let Some(variable) = self.variable_under(read) {
                let after = index + usize::from(self.ir.nodes[read].op.is_view());
                self.writable_from[variable] = self.writable_from[variable].max(after);
            }
        }
    }

    fn variable_under(&self, id: NodeId) -> Option<usize> {
        let Op::Variable(variable) = self.ir.nodes[self.ir.source(id)].op else { return None };
        Some(variable)
    }

    fn spans_rows(&self, value: NodeId) -> bool {
        let behind = self.behind(&self.ir.nodes[value].inputs);
        let mut computed = behind.into_iter().filter(|&id| !self.stored[id]).chain([value]);
        computed.any(|id| matches!(self.ir.nodes[id].op, Op::Elementwise(Elementwise::Row(_))))
    }

    /// The stored nodes that these values are computed from.
    fn reads(&self, values: &[NodeId]) -> Vec<NodeId> {
        self.behind(values).into_iter().filter(|&id| self.stored[id]).collect()
    }

    /// These values and all that they are computed from, as far back as the stored nodes.
    fn behind(&self, values: &[NodeId]) -> BTreeSet<NodeId> {
        let (mut seen, mut stack) = (BTreeSet::new(), values.to_vec());
        while let Some(id) = stack.pop() {
            if seen.insert(id) && !self.stored[id] {
                stack.extend(&self.ir.nodes[id].inputs);
            }
        }
        seen
    }
}
