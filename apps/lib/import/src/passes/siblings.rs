//! Linear layers on one input, such as a query, a key and a value, become one matmul with one weight.

use std::collections::{BTreeMap, HashMap};

use xrun_pt2::{Argument, TensorId};

use crate::ops::View;
use crate::program::{Instruction, Leaf, Op, Program, Source};

/// A layer's place in the program, and its weight and any bias.
type Layer = (usize, Vec<Leaf>);

pub fn join_sibling_layers(program: &mut Program) {
    let mut replacements: HashMap<usize, Vec<Instruction>> = HashMap::new();
    for family in families(program).into_iter().filter(|family| family.len() > 1) {
        let (first, own) = &family[0];
        let mut joined = program.instructions[*first].clone();
        for (part, name) in ["weight", "bias"].into_iter().enumerate().take(own.len()) {
            let leaves: Vec<_> = family.iter().map(|(_, leaves)| &leaves[part]).collect();
            joined.set(name, Argument::Tensor(join(program, &leaves)));
        }
        let mut shape = program.tensors[joined.node.results[0]].shape.clone();
        let (axis, mut start) = (shape.len() - 1, 0);
        let lengths = family.iter().map(|(_, leaves)| program.tensors[leaves[0].tensor].shape[0]);
        let lengths: Vec<_> = lengths.collect();
        shape[axis] = lengths.iter().sum();
        let whole = program.new_tensor(joined.node.results[0], shape);
        joined.node.results = vec![whole];
        replacements.insert(*first, vec![joined]);
        for (&(at, _), length) in family.iter().zip(lengths) {
            let (node, part) =
                (&program.instructions[at].node, View::Slice { axis, start, length, step: 1 });
            let part = Instruction::derived(node, Op::View(part), &[whole], node.results[0]);
            replacements.entry(at).or_default().push(part);
            start += length;
        }
    }
    let old = std::mem::take(&mut program.instructions).into_iter().enumerate();
    program.instructions =
        old.flat_map(|(at, old)| replacements.remove(&at).unwrap_or_else(|| vec![old])).collect();
}

/// Groups of layers that read one input, and whose parameters are alike and are theirs alone. Any
/// output trains all of a group or none, as an optimiser leaves a weight alone that has no gradient.
fn families(program: &Program) -> Vec<Vec<Layer>> {
    let users = program.users();
    let is_private = |leaf: &&Leaf| {
        users[leaf.tensor].len() == 1
            && leaf.updated.is_none()
            && program.results().all(|it| it != leaf.tensor)
    };
    let leaves: HashMap<_, _> = program.leaves.iter().map(|leaf| (leaf.tensor, leaf)).collect();
    let gradients = Vec::from_iter(program.outputs.iter().map(|&(_, it)| program.gradients_of(it)));
    let mut families: BTreeMap<_, Vec<Layer>> = BTreeMap::new();
    for (at, layer) in program.instructions.iter().enumerate().filter(|(_, it)| it.calls("linear"))
    {
        let (Some(input), Some(&outputs)) =
            (layer.tensor("input"), program.tensors[layer.node.results[0]].shape.last())
        else {
            continue;
        };
        let weight = [outputs, program.tensors[input].shape.last().map_or(0, |&inputs| inputs)];
        let own =
            layer.operands().skip(1).zip([&weight[..], &weight[..1]]).map(|(tensor, shape)| {
                leaves
                    .get(&tensor)
                    .copied()
                    .filter(is_private)
                    .filter(|_| program.tensors[tensor].shape == shape)
                    .cloned()
            });
        if let Some(own) = own.collect::<Option<Vec<_>>>().filter(|own| !own.is_empty()) {
            let trained_by = |leaf: &Leaf| {
                leaf.is_trained.then(|| Vec::from_iter(gradients.iter().map(|it| it[leaf.tensor])))
            };
            let trained: Vec<_> = own.iter().map(trained_by).collect();
            families
                .entry((input, trained, layer.node.tracks_gradients))
                .or_default()
                .push((at, own));
        }
    }
    families.into_values().collect()
}

fn join(program: &mut Program, parts: &[&Leaf]) -> TensorId {
    let mut shape = program.tensors[parts[0].tensor].shape.clone();
    shape[0] = parts.iter().map(|part| program.tensors[part.tensor].shape[0]).sum();
    let tensor = program.new_tensor(parts[0].tensor, shape);
    let name = parts.iter().map(|part| &*part.name).collect::<Vec<_>>().join("+");
    let source = Source::Stored(parts.iter().flat_map(|part| part.stored()).copied().collect());
    program.leaves.push(Leaf { name, tensor, source, ..parts[0].clone() });
    tensor
}
