//! An export as a list of instructions in which no tensor ever changes.

mod functionalise;
mod leaf;

use xrun_pt2::{Argument, Export, Node, TensorId, TensorMeta};

use crate::Mode;
use crate::error::Unsupported;
use crate::ops::{Arguments, Rule, View, base_name};
pub use leaf::{Leaf, Source};

#[derive(Clone)]
pub struct Program<'e> {
    pub export: &'e Export,
    pub mode: Mode,
    /// The export's tensors, then those that passes have added.
    pub tensors: Vec<TensorMeta>,
    pub leaves: Vec<Leaf>,
    /// Each comes after those that it reads.
    pub instructions: Vec<Instruction>,
    pub outputs: Vec<(String, TensorId)>,
    /// For each of the export's stored tensors, the first of those that it is tied to.
    pub ties: Vec<usize>,
}

#[derive(Clone)]
pub struct Instruction {
    pub op: Op,
    /// Its operands and results, and the call that it came from.
    pub node: Node,
}

#[derive(Clone)]
pub enum Op {
    Call(Rule),
    View(View),
    /// The first operand, with the second in the place that the view shows.
    Overwrite(View),
    Unsupported(Unsupported),
    /// It reads a tensor that has been refused, so nothing can be said of it.
    Moot,
}

impl Instruction {
    pub fn operands(&self) -> impl Iterator<Item = TensorId> {
        self.node.arguments.iter().flat_map(|(_, argument)| argument.tensors())
    }

    /// Whether it calls one of these ops, whose names are between spaces.
    pub fn calls(&self, names: &str) -> bool {
        let own = base_name(&self.node.target).trim_end_matches('_');
        matches!(self.op, Op::Call(_)) && names.split(' ').any(|name| name == own)
    }

    pub fn argument(&self, name: &str) -> Option<&Argument> {
        let named = self.node.arguments.iter().find(|(own, _)| own == name);
        named.map(|(_, argument)| argument).filter(|&argument| *argument != Argument::None)
    }

    pub fn tensor(&self, name: &str) -> Option<TensorId> {
        self.argument(name)?.tensors().next()
    }

    pub fn set(&mut self, name: &str, argument: Argument) {
        match self.node.arguments.iter_mut().find(|(own, _)| own == name) {
            Some((_, own)) => *own = argument,
            None => self.node.arguments.push((name.into(), argument)),
        }
    }

    /// Another op for the same call, on tensors whose names do not matter.
    pub fn derived(origin: &Node, op: Op, operands: &[TensorId], result: TensorId) -> Instruction {
        let mut node = origin.clone();
        node.arguments = operands.iter().map(|&it| (String::new(), Argument::Tensor(it))).collect();
        node.results = vec![result];
        Instruction { op, node }
    }
}

impl Program<'_> {
    pub fn arguments<'a>(&'a self, node: &'a Node) -> Arguments<'a> {
        Arguments::new(node, &self.tensors)
    }

    /// A new tensor of the type of another.
    pub fn new_tensor(&mut self, like: TensorId, shape: Vec<usize>) -> TensorId {
        let mut meta = self.tensors[like].clone();
        meta.shape = shape;
        self.tensors.push(meta);
        self.tensors.len() - 1
    }

    /// For each tensor, the instruction that gives it.
    pub fn producers(&self) -> Vec<Option<&Instruction>> {
        let mut producers = vec![None; self.tensors.len()];
        for instruction in &self.instructions {
            instruction.node.results.iter().for_each(|&it| producers[it] = Some(instruction));
        }
        producers
    }

    /// For each tensor, the instructions that read it.
    pub fn users(&self) -> Vec<Vec<&Instruction>> {
        let mut users = vec![Vec::new(); self.tensors.len()];
        for instruction in &self.instructions {
            instruction.operands().for_each(|operand| users[operand].push(instruction));
        }
        users
    }

    /// The outputs, and the new values of buffers.
    pub fn results(&self) -> impl Iterator<Item = TensorId> {
        let updates = self.leaves.iter().filter_map(|leaf| leaf.updated);
        self.outputs.iter().map(|&(_, tensor)| tensor).chain(updates)
    }

    /// For each tensor, whether `roots` depend on it through instructions that `passes`.
    pub fn reaching(
        &self,
        roots: impl IntoIterator<Item = TensorId>,
        passes: impl Fn(&Instruction) -> bool,
    ) -> Vec<bool> {
        let mut reaches = vec![false; self.tensors.len()];
        roots.into_iter().for_each(|root| reaches[root] = true);
        for instruction in self.instructions.iter().rev() {
            if instruction.node.results.iter().any(|&it| reaches[it]) && passes(instruction) {
                instruction.operands().for_each(|operand| reaches[operand] = true);
            }
        }
        reaches
    }

    /// For each tensor, whether autograd would give it a gradient from this one.
    pub fn gradients_of(&self, root: TensorId) -> Vec<bool> {
        self.reaching([root], |Instruction { op, node }| {
            node.tracks_gradients
                && !matches!(op, Op::View(View::Detach))
                && node.results.iter().any(|&it| self.tensors[it].dtype.is_float())
        })
    }

    /// Drops the instructions and leaves that no result depends on.
    pub fn prune(&mut self) {
        let is_live = self.reaching(self.results(), |_| true);
        self.instructions.retain(|it| it.node.results.iter().any(|&result| is_live[result]));
        self.leaves.retain(|leaf| is_live[leaf.tensor] || leaf.updated.is_some());
    }
}
