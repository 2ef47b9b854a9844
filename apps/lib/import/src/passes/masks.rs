//! An attention's mask becomes what the fused kernels take in its place: a flag if it is causal, a count
//! of the keys that each query sees if it is another constant that hides only the last ones, and a list
//! of keys if it is the same for all queries, as that of padding is. It may be a conjunction of those.

use std::collections::{BTreeMap, HashMap};

use xrun_pt2::{Argument, ScalarType, TensorId};

use crate::ops::View;
use crate::program::{Instruction, Op, Program};
use crate::value::identity;

/// A bias as low as this leaves a key no weight, unless all are hidden.
const HIDING: f32 = -1e9;

/// The arguments that say what a mask does.
type Description = BTreeMap<&'static str, Argument>;

pub fn limit_keys(program: &mut Program) {
    let mut known: HashMap<(TensorId, [usize; 2]), Option<Description>> = HashMap::new();
    for at in 0..program.instructions.len() {
        let attention = &program.instructions[at];
        if !attention.calls("scaled_dot_product_attention") {
            continue;
        }
        let [Some(mask), Some(k)] = ["attn_mask", "key"].map(|name| attention.tensor(name)) else {
            continue;
        };
        let shapes = [attention.node.results[0], k].map(|it| &program.tensors[it].shape[..]);
        let [&[_, _, queries, _], &[.., keys, _]] = shapes else { continue };
        if attention.argument("is_causal") == Some(&Argument::Bool(true)) {
            continue;
        }
        let lengths = [queries, keys];
        let found =
            known.entry((mask, lengths)).or_insert_with(|| describe(program, mask, lengths));
        if let Some(description) = found.clone() {
            let attention = &mut program.instructions[at];
            attention.set("attn_mask", Argument::None);
            description.into_iter().for_each(|(name, argument)| attention.set(name, argument));
        }
    }
}

fn describe(program: &mut Program, mask: TensorId, lengths: [usize; 2]) -> Option<Description> {
    let mut description = Description::new();
    for term in terms(program, &program.producers(), mask) {
        let meta = &program.tensors[term];
        let [.., batch, 1, queries, keys] = [&[1; 4], &meta.shape[..]].concat()[..] else {
            return None;
        };
        let is_list = meta.dtype == ScalarType::Bool && [queries, keys] == [1, lengths[1]];
        let (name, argument) = match counts(program, term, keys) {
            Some(counts) if counts.iter().all(|&count| count == keys) => continue,
            Some(counts) if [queries, keys] == lengths && is_causal(&counts, lengths) => {
                ("is_causal", Argument::Bool(true))
            }
            Some(counts) if counts.len() == batch * queries => {
                let limits = program.new_tensor(term, vec![batch, queries]);
                program.add_folded(limits, counts.into_iter().map(|count| count as f32).collect());
                ("limits", Argument::Tensor(limits))
            }
            _ if is_list => ("key_mask", Argument::Tensor(term)),
            _ => return None,
        };
        if description.insert(name, argument).is_some() {
            return None;
        }
    }
    Some(description)
}

/// The masks that must all show a key for this one to, each before it was broadcast.
fn terms(program: &Program, producers: &[Option<&Instruction>], mask: TensorId) -> Vec<TensorId> {
    let is_boolean = |tensor: TensorId| program.tensors[tensor].dtype == ScalarType::Bool;
    let is_conjunction = |it: &Instruction| {
        it.calls("__and bitwise_and logical_and")
            && it.operands().map(is_boolean).eq([true, true])
            && is_boolean(mask)
    };
    match producers[mask] {
        Some(it) if matches!(it.op, Op::View(View::Expand)) || is_conjunction(it) => {
            it.operands().flat_map(|operand| terms(program, producers, operand)).collect()
        }
        _ => vec![mask],
    }
}

/// How many keys each row of a constant mask shows, if they are the first ones and there are some.
fn counts(program: &Program, mask: TensorId, keys: usize) -> Option<Vec<usize>> {
    let leaf = program.leaves.iter().find(|leaf| leaf.tensor == mask && leaf.is_constant())?;
    let meta = &program.tensors[mask];
    let is_boolean = meta.dtype == ScalarType::Bool;
    let is_seen = |&number: &f32| (number != 0.0) == is_boolean;
    let is_hidden = |&number: &f32| if is_boolean { number == 0.0 } else { number <= HIDING };
    let count = |row: &[f32]| {
        let seen = row.iter().take_while(|it| is_seen(it)).count();
        (seen > 0 && row[seen..].iter().all(is_hidden)).then_some(seen)
    };
    program.numbers(leaf, &identity(meta.shape.len())).chunks(keys.max(1)).map(count).collect()
}

fn is_causal(counts: &[usize], [queries, keys]: [usize; 2]) -> bool {
    counts.iter().enumerate().all(|(row, &count)| count == keys.min(row % queries + 1))
}
