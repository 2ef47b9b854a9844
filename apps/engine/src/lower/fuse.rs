//! Decides which nodes are stored in memory, and which of those share a kernel.
//!
//! An element-wise node is stored only if it must be; each kernel that needs an unstored one
//! computes it again, which is cheaper than reading it. Element-wise results and reductions over
//! the same data then join one kernel, so that the data is read once.

use std::collections::{BTreeSet, HashMap};

use crate::graph::node::{Assignment, Ir, NodeId, Op};

/// A shared value that would cost more full-size reads than this to compute again is stored.
const MOST_READS_TO_RECOMPUTE: usize = 2;
/// A bound on the inputs of one expression, and on the outputs of one kernel.
const MOST_OPERANDS: usize = 16;

/// The nodes that one kernel computes.
pub struct Group {
    /// The shape that a fused kernel runs over; none for a product, convolution or pool.
    pub shape: Option<Vec<usize>>,
    /// The stored nodes that it reads.
    pub inputs: Vec<NodeId>,
    pub outputs: Vec<Output>,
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
    let is_needed = |&id: &NodeId| uses[id] > 0 || ir.nodes[id].op == Op::Second;
    (0..ir.nodes.len()).filter(is_needed).for_each(|id| fuser.add_node(id));
    fuser.add_assignments(direct);
    fuser.groups
}

fn stored_nodes(ir: &Ir, fuse: bool) -> Vec<bool> {
    let inlines = |op: &Op| op.is_elementwise() || matches!(op, Op::Reduce(_));
    let mut stored: Vec<bool> = ir.nodes.iter().map(|node| !node.op.is_elementwise()).collect();
    for node in ir.nodes.iter().filter(|node| !inlines(&node.op)) {
        node.inputs.iter().for_each(|&input| stored[input] = true);
    }
    let uses = ir.uses();
    let mut reads: Vec<BTreeSet<NodeId>> = Vec::new();
    for (id, node) in ir.nodes.iter().enumerate() {
        let own: BTreeSet<_> =
            node.inputs.iter().flat_map(|&input| &reads[input]).copied().collect();
        let large =
            own.iter().filter(|&&read| ir.nodes[read].elements() == node.elements()).count();
        let costly = uses[id] > 1 && large > MOST_READS_TO_RECOMPUTE && node.shape.len() > 1;
        stored[id] |= costly || own.len() > MOST_OPERANDS || (!fuse && !node.inputs.is_empty());
        reads.push(if stored[id] { BTreeSet::from([id]) } else { own });
    }
    stored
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
            Op::Variable(_)
            | Op::Reshape
            | Op::Permute(_)
            | Op::Slice { .. }
            | Op::Concat { .. } => after_inputs,
            Op::Constant(_) | Op::Unary(_) | Op::Binary(_) | Op::Reduce(_) => {
                Some(self.add_fused(output, self.reads(&node.inputs)))
            }
            Op::Second => after_inputs.inspect(|&pool| self.groups[pool].outputs.push(output)),
            _ => {
                self.groups.push(Group {
                    shape: None,
                    inputs: node.inputs.clone(),
                    outputs: vec![output],
                });
                self.note_reads(self.groups.len() - 1, &node.inputs);
                Some(self.groups.len() - 1)
            }
        };
    }

    /// Overwrites each variable after its last reader, which may be another assignment.
    fn add_assignments(&mut self, direct: &[Assignment]) {
        let with_reads = |assignment: &Assignment| (*assignment, self.reads(&[assignment.value]));
        let needs_kernel =
            |own: &&Assignment| direct.iter().all(|done| done.variable != own.variable);
        let mut pending: Vec<_> =
            self.ir.assignments.iter().filter(needs_kernel).map(with_reads).collect();
        while !pending.is_empty() {
            let mut readers: HashMap<usize, NodeId> = HashMap::new();
            for (assignment, reads) in &pending {
                for &read in reads {
                    // An element that is read and written in the same place needs no care.
                    let own_element = self.ir.nodes[read].op == Op::Variable(assignment.variable);
                    readers.extend(
                        self.variable_under(read)
                            .filter(|_| !own_element)
                            .map(|v| (v, assignment.value)),
                    );
                }
            }
            let (blocked, free): (Vec<_>, Vec<_>) = pending
                .into_iter()
                .partition(|(assignment, _)| readers.contains_key(&assignment.variable));
            pending = blocked;
            if free.is_empty() {
                // They read each other's variables in a ring, so one value goes through memory.
                let value = readers[&pending[0].0.variable];
                self.stored[value] = true;
                self.add_node(value);
                pending
                    .iter_mut()
                    .filter(|(other, _)| other.value == value)
                    .for_each(|(_, reads)| *reads = vec![value]);
            }
            for (Assignment { variable, value }, reads) in free {
                self.add_fused(Output { value, variable: Some(variable) }, reads);
            }
        }
    }

    /// Puts an output in a kernel that already goes over its data, or else in a new one.
    fn add_fused(&mut self, output: Output, reads: Vec<NodeId>) -> usize {
        let node = &self.ir.nodes[output.value];
        let shape = if matches!(node.op, Op::Reduce(_)) {
            &self.ir.nodes[node.inputs[0]].shape
        } else {
            &node.shape
        };
        let large = reads.iter().filter(|&&read| self.ir.nodes[read].shape == *shape);
        let neighbours = large.flat_map(|&read| &self.touched_by[read]).copied();
        let host = neighbours
            .filter(|&index| self.fuse && self.can_join(index, output, shape, &reads))
            .max();
        let index = host.unwrap_or_else(|| {
            self.groups.push(Group {
                shape: Some(shape.clone()),
                inputs: Vec::new(),
                outputs: Vec::new(),
            });
            self.groups.len() - 1
        });
        for &read in &reads {
            if self.producer[read] != Some(index) && !self.groups[index].inputs.contains(&read) {
                self.groups[index].inputs.push(read);
            }
        }
        self.groups[index].outputs.push(output);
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
        let Op::Variable(variable) = self.ir.nodes[self.ir.source(id)].op else {
            return None;
        };
        Some(variable)
    }

    /// The stored nodes that these values are computed from.
    fn reads(&self, values: &[NodeId]) -> Vec<NodeId> {
        let (mut seen, mut stack) = (BTreeSet::new(), values.to_vec());
        while let Some(id) = stack.pop() {
            if seen.insert(id) && !self.stored[id] {
                stack.extend(&self.ir.nodes[id].inputs);
            }
        }
        seen.into_iter().filter(|&id| self.stored[id]).collect()
    }
}
