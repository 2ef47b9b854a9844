//! Turns ops that work in place into ones that give a new tensor.
//!
//! A write to a view becomes a new version of the tensor behind it. That tensor's other views are
//! taken again when they are next read.

use std::collections::{HashMap, HashSet};

use xrun_pt2::{Argument, Export, Kind, Node, Role, TensorId};

use super::{Instruction, Leaf, Op, Program, Source};
use crate::Mode;
use crate::error::{Error, Translated, Unsupported, unsupported};
use crate::ops::{self, Rule, Variant, View, base_name};
use crate::value::Strides;

/// Beyond this a GPU's kernels cannot count.
const MOST_ELEMENTS: usize = i32::MAX as usize;
const MOST_AXES: usize = 8;

struct Builder<'e> {
    program: Program<'e>,
    /// For each of the export's tensors, the first of those that are one and the same to PyTorch.
    same: Vec<TensorId>,
    /// For each of those, its value so far.
    current: Vec<TensorId>,
    aliases: HashMap<TensorId, Alias>,
    /// The last states of LSTMs, where PyTorch has recorded them with an axis too many.
    misshapen: HashSet<TensorId>,
}

/// A tensor that shows the memory of another.
#[derive(Clone)]
struct Alias {
    base: TensorId,
    /// Its first operand is the version of the base that it was last taken from.
    taken: Instruction,
}

impl<'e> Program<'e> {
    pub fn new(export: &'e Export, mode: Mode) -> Result<Program<'e>, Error> {
        let (tensors, ties) = (export.tensors().to_vec(), (0..export.stored().len()).collect());
        let all = || (0..export.tensors().len()).collect();
        let (leaves, instructions, outputs) = Default::default();
        let program = Program { export, mode, tensors, leaves, instructions, outputs, ties };
        let (aliases, misshapen) = Default::default();
        let mut builder = Builder { program, same: all(), current: all(), aliases, misshapen };
        builder.add_leaves()?;
        export.nodes().iter().for_each(|node| builder.add(node));
        builder.finish()
    }
}

impl<'e> Builder<'e> {
    fn add_leaves(&mut self) -> Result<(), Error> {
        let export = self.program.export;
        let given = export.inputs().iter().map(|input| (&input.name, input.tensor));
        for (name, tensor) in given.chain(export.stored().iter().map(|it| (&it.name, it.tensor))) {
            self.check(tensor).map_err(|why| self.refuse(format!("`{name}`: {}", why.0)))?;
        }
        let values: Vec<_> = export.stored().iter().map(|stored| export.values(stored)).collect();
        let mode = self.program.mode;
        let trains =
            |index: usize| export.stored()[index].role == Role::Parameter && mode == Mode::Train;
        for (index, stored) in export.stored().iter().enumerate() {
            let is_trained = trains(index);
            let mut sharing = (0..index).filter(|&it| values[it].starts_with(&values[index]));
            let tied = sharing.clone().find(|&it| values[it].is_tied_to(&values[index]));
            match tied.or_else(|| sharing.next()) {
                Some(first) if trains(first) != is_trained => {
                    return Err(self.refuse(format!(
                        "`{}` and `{}` share memory, and only one of them is trained; \
                         make the other a clone, or detach the parameter in forward",
                        export.stored()[first].name,
                        stored.name
                    )));
                }
                Some(first) if tied.is_some() => {
                    self.same[stored.tensor] = export.stored()[first].tensor;
                    self.program.ties[index] = first;
                    continue;
                }
                Some(first) if is_trained => {
                    return Err(self.refuse(format!(
                        "`{}` and `{}` share memory in different shapes; \
                         use one parameter, and reshape or transpose it in forward",
                        export.stored()[first].name,
                        stored.name
                    )));
                }
                _ if self.is_empty(stored.tensor) => continue,
                _ => {}
            }
            let (name, source) = (stored.name.clone(), Source::Stored(vec![index]));
            let leaf = Leaf { name, tensor: stored.tensor, source, is_trained, updated: None };
            self.program.leaves.push(leaf);
        }
        Ok(())
    }

    fn add(&mut self, original: &Node) {
        let ((mut rule, mut variant), mut node) = (ops::find(&original.target), original.clone());
        let mut target = node.arguments.first().and_then(|(_, first)| first.tensors().next());
        if let Some((_, out)) = node.arguments.pop_if(|(name, _)| name == "out") {
            (target, variant) = (out.tensors().next(), Variant::InPlace);
        }
        for (_, argument) in &mut node.arguments {
            *argument = argument.map_tensors(|tensor| self.read(tensor));
            if let Argument::Tensors(parts) = argument {
                parts.retain(|part| part.is_none_or(|part| !self.is_empty(part)));
            }
        }
        let tensors = &self.program.tensors;
        let operands: Vec<_> = node.arguments.iter().flat_map(|(_, it)| it.tensors()).collect();
        if operands.iter().chain(&node.results).any(|&it| tensors[it].kind == Kind::Complex) {
            rule = ops::complex::adapt(&mut node, rule, tensors);
        }
        let Some(rule) = rule else {
            return self.add_refused(
                Op::Unsupported(Unsupported::default()),
                node,
                target,
                variant,
            );
        };
        if matches!(rule, Rule::Ignored) || node.results.iter().all(|&it| self.is_empty(it)) {
            return;
        } else if operands.iter().any(|&operand| self.check(operand).is_err()) {
            return self.add_refused(Op::Moot, node, target, variant);
        } else if let Err(why) = node.results.iter().try_for_each(|&result| self.check(result)) {
            return self.add_refused(Op::Unsupported(why), node, target, variant);
        } else if let Err(why) = self.check_states(&node, &operands) {
            return self.add_refused(Op::Unsupported(why), node, target, variant);
        }

        let result = node.results[0];
        let views = rule.views(&self.program.arguments(&node), self.program.mode);
        let is_in_place = variant == Variant::InPlace && !matches!(rule, Rule::View(_));
        let base = target.filter(|_| variant != Variant::Copy && !is_in_place);
        match views {
            Err(why) => self.emit(Op::Unsupported(why), node),
            Ok(Some(views)) => self.add_views(&node, views, base),
            Ok(None) => self.add_call(rule, node, original, base),
        }
        // An `out` that was empty has been resized, and the graph goes on with the result.
        if let Some(target) = target.filter(|&it| is_in_place && !self.is_empty(it)) {
            self.same[result] = self.same[target];
            self.write_in_place(target, result, original);
        }
    }

    /// Autograd does not see a write within `no_grad`, so the gradient goes to what was there before.
    fn write_in_place(&mut self, target: TensorId, mut value: TensorId, origin: &Node) {
        let mut tracked = origin.clone();
        tracked.tracks_gradients = true;
        if !origin.tracks_gradients {
            let operands = [self.read(target), value];
            value = self.new_version(target);
            let op = Op::Overwrite(View::Detach);
            self.program.instructions.push(Instruction::derived(&tracked, op, &operands, value));
        }
        self.write(target, value, &tracked);
    }

    fn add_views(&mut self, node: &Node, views: Vec<View>, base: Option<TensorId>) {
        let Some(operand) = node.arguments.first().and_then(|(_, first)| first.tensors().next())
        else {
            return self
                .emit(Op::Unsupported(Unsupported("it has no operand".into())), node.clone());
        };
        let is_copy = node.arguments.contains(&("copy".into(), Argument::Bool(true)));
        for (view, &result) in views.into_iter().zip(&node.results) {
            if self.is_empty(result) {
                continue;
            }
            // A reshape, `contiguous` or `to` copies only if it must.
            let [from, to] = [operand, result].map(|tensor| {
                let meta = &self.program.tensors[tensor];
                (meta.dtype, Strides::of(&meta.shape, &meta.strides))
            });
            let shares = !is_copy && (view != View::Reshape || from == to);
            let taken = Instruction::derived(node, Op::View(view), &[operand], result);
            self.add_alias(taken, base.filter(|_| shares));
        }
    }

    fn add_call(&mut self, rule: Rule, mut node: Node, original: &Node, base: Option<TensorId>) {
        match rule {
            // It reads only the shape of a tensor, and must not seem to depend on its values.
            Rule::Create(_) if node.arguments.first().is_some_and(|it| it.0 == "self") => {
                node.arguments.remove(0);
            }
            Rule::Cast => node.arguments.truncate(1),
            Rule::BatchNorm(_) if self.program.mode == Mode::Train => {
                return self.add_batch_norm(rule, node, original);
            }
            _ => {}
        }
        let base = base.filter(|_| matches!(rule, Rule::Window(_)));
        self.add_alias(Instruction { op: Op::Call(rule), node }, base);
    }

    /// PyTorch's schema does not say that it changes the running statistics. They become two more results.
    fn add_batch_norm(&mut self, rule: Rule, mut node: Node, original: &Node) {
        let is_training = node.arguments.contains(&("training".into(), Argument::Bool(true)));
        let running = original.arguments.iter().filter(|(name, _)| name.starts_with("running_"));
        let running: Vec<_> =
            running.flat_map(|(_, it)| it.tensors()).filter(|_| is_training).collect();
        node.results.truncate(1);
        node.results.extend(running.iter().map(|&stored| self.new_version(stored)));
        let updated = node.results[1..].to_vec();
        self.emit(Op::Call(rule), node);
        running.into_iter().zip(updated).for_each(|(stored, it)| self.write(stored, it, original));
    }

    /// A custom op that gives nothing is called for what it does to its operand.
    fn add_refused(&mut self, op: Op, mut node: Node, target: Option<TensorId>, variant: Variant) {
        let is_custom = !node.target.starts_with("aten.");
        let writes = variant == Variant::InPlace || (is_custom && node.results.is_empty());
        let written = target.filter(|_| writes);
        let version = written.map(|target| self.new_version(target));
        node.results.extend(version);
        self.emit(op, node.clone());
        if let (Some(target), Some(version)) = (written, version) {
            self.write(target, version, &node);
        }
    }

    fn add_alias(&mut self, taken: Instruction, base: Option<TensorId>) {
        if let Some(base) = base {
            self.aliases.insert(taken.node.results[0], Alias { base, taken: taken.clone() });
        }
        self.program.instructions.push(taken);
    }

    fn read(&mut self, tensor: TensorId) -> TensorId {
        let tensor = self.same[tensor];
        if let Some(base) = self.aliases.get(&tensor).map(|alias| alias.base) {
            let base = self.read(base);
            if self.aliases[&tensor].taken.operands().next() != Some(base) {
                self.current[tensor] = self.new_version(tensor);
                let taken = self.rebase(tensor, base);
                self.program.instructions.push(taken);
            }
        }
        self.current[tensor]
    }

    fn write(&mut self, tensor: TensorId, value: TensorId, origin: &Node) {
        let tensor = self.same[tensor];
        self.current[tensor] = value;
        let Some(Alias { base, taken }) = self.aliases.get(&tensor).cloned() else { return };
        let op = match taken.op {
            Op::View(view) => Op::Overwrite(view),
            _ => Op::Unsupported(Unsupported(format!("it writes through {}", taken.node.target))),
        };
        let (old, new) = (self.read(base), self.new_version(base));
        self.program.instructions.push(Instruction::derived(origin, op, &[old, value], new));
        self.write(base, new, origin);
        self.rebase(tensor, new);
    }

    /// Records that an alias's current value shows this version of its base.
    fn rebase(&mut self, alias: TensorId, base: TensorId) -> Instruction {
        let taken = &mut self.aliases.get_mut(&alias).expect("the caller found it").taken;
        taken.node.arguments[0].1 = Argument::Tensor(base);
        taken.node.results = vec![self.current[alias]];
        taken.clone()
    }

    fn finish(mut self) -> Result<Program<'e>, Error> {
        let (export, keeps_state) = (self.program.export, self.program.mode == Mode::Train);
        for output in export.outputs() {
            let tensor = self.read(output.tensor);
            if !self.is_empty(tensor) {
                self.program.outputs.push((output.name.clone(), tensor));
            }
        }
        for stored in export.stored().iter().filter(|_| keeps_state) {
            let last = self.read(stored.updated.unwrap_or(stored.tensor));
            let leaf = self.program.leaves.iter_mut().find(|leaf| leaf.tensor == stored.tensor);
            match leaf.filter(|leaf| leaf.tensor != last) {
                Some(leaf) if !leaf.is_trained => leaf.updated = Some(last),
                Some(_) => {
                    let name = &stored.name;
                    let why =
                        format!("forward changes the parameter `{name}`; let it work on a copy");
                    return Err(self.refuse(why));
                }
                None => {}
            }
        }
        Ok(self.program)
    }

    fn emit(&mut self, op: Op, node: Node) {
        self.program.instructions.push(Instruction { op, node });
    }

    fn new_version(&mut self, tensor: TensorId) -> TensorId {
        self.program.new_tensor(tensor, self.program.tensors[tensor].shape.clone())
    }

    fn is_empty(&self, tensor: TensorId) -> bool {
        self.program.tensors[tensor].elements() == 0
    }

    fn check(&self, tensor: TensorId) -> Translated<()> {
        let meta = &self.program.tensors[tensor];
        if meta.kind == Kind::Dynamic {
            return unsupported(
                "its shape depends on the data; keep the whole tensor, and use torch.where",
            );
        } else if meta.kind == Kind::Quantised {
            return unsupported("it is quantised or an 8-bit float; export the model in float32");
        } else if meta.elements() > MOST_ELEMENTS {
            return unsupported(format!(
                "{:?} has 2^31 elements or more; export a smaller batch",
                meta.shape
            ));
        } else if meta.shape.len() > MOST_AXES {
            return unsupported(format!("{:?} has more than {MOST_AXES} axes", meta.shape));
        }
        Ok(())
    }

    /// All that follows from a misshapen tensor is recorded wrongly too, so that an axis such as the 1 of
    /// `h[-1].softmax(1)` would be another. Only a reshape puts that right.
    fn check_states(&mut self, node: &Node, operands: &[TensorId]) -> Translated<()> {
        let (name, tensors) = (base_name(&node.target), &self.program.tensors);
        if name == "lstm" {
            self.misshapen.extend(node.results.iter().filter(|&&it| tensors[it].shape.len() == 4));
        }
        match operands.iter().find(|&it| self.misshapen.contains(it)) {
            Some(&state) if !["view", "reshape"].contains(&name) => {
                let shape = &tensors[state].shape;
                unsupported(format!(
                    "it reads an LSTM's last state, which PyTorch has recorded with an axis too many; \
                     call .view({}, {}, {}) on the state first",
                    shape[0] * shape[1],
                    shape[2],
                    shape[3]
                ))
            }
            _ => Ok(()),
        }
    }

    fn refuse(&self, why: String) -> Error {
        Error::Model(self.program.export.path().into(), why)
    }
}
