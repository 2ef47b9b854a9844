//! A constant mask that hides only the last keys from each query, as a causal one does, becomes a
//! count of the keys that each sees. The fused kernel takes those.

use std::collections::HashMap;

use xrun_pt2::{Argument, ScalarType, TensorId};

use crate::ops::View;
use crate::program::{Op, Program};
use crate::value::identity;

/// A bias as low as this leaves a key no weight, unless all are hidden.
const HIDING: f32 = -1e9;

pub fn limit_keys(program: &mut Program) {
    let mut known: HashMap<TensorId, Option<Argument>> = HashMap::new();
    for at in 0..program.instructions.len() {
        let attention = &program.instructions[at];
        let Some(mask) = attention
            .tensor("attn_mask")
            .filter(|_| attention.calls("scaled_dot_product_attention"))
        else {
            continue;
        };
        if program.tensors[attention.node.results[0]].shape.len() != 4
            || attention.argument("is_causal") == Some(&Argument::Bool(true))
        {
            continue;
        }
        if let Some(limits) = known.entry(mask).or_insert_with(|| limits(program, mask)).clone() {
            program.instructions[at].set("attn_mask", Argument::None);
            program.instructions[at].set("limits", limits);
        }
    }
}

/// A new tensor of `[batch, queries]`, or no argument if the mask hides nothing.
fn limits(program: &mut Program, mask: TensorId) -> Option<Argument> {
    let expansion = program.producers()[mask].filter(|it| matches!(it.op, Op::View(View::Expand)));
    let source = expansion.and_then(|it| it.operands().next()).unwrap_or(mask);
    let leaf = program.leaves.iter().find(|leaf| leaf.tensor == source && leaf.is_constant())?;
    let meta = &program.tensors[source];
    let numbers = program.numbers(leaf, &identity(meta.shape.len()));
    let is_boolean = meta.dtype == ScalarType::Bool;
    let is_seen = |&number: &f32| (number != 0.0) == is_boolean;
    if numbers.iter().all(is_seen) {
        return Some(Argument::None);
    }
    let [.., batch, 1, queries, keys] = [&[1; 4], &meta.shape[..]].concat()[..] else {
        return None;
    };
    let counts = numbers.chunks(keys).map(|row| {
        let seen = row.iter().take_while(|it| is_seen(it)).count();
        let is_hidden = |&number: &f32| if is_boolean { number == 0.0 } else { number <= HIDING };
        (seen > 0 && row[seen..].iter().all(is_hidden)).then_some(seen as f32)
    });
    let counts =
        counts.collect::<Option<Vec<_>>>().filter(|counts| counts.len() == batch * queries)?;
    let limits = program.new_tensor(source, vec![batch, queries]);
    program.add_folded(limits, counts);
    Some(Argument::Tensor(limits))
}
