//! As much of complex numbers as rotary positions need. Each is a pair along an extra, last axis.

use xrun_engine::Tensor;
use xrun_pt2::{Argument, Kind, Node, TensorMeta};

use super::{Call, Rule, Table, View, base_name};
use crate::error::Translated;
use crate::value::Value;

pub const OPS: Table = &[
    ("view_as_complex view_as_real", Rule::View(|_| Ok(vec![View::Reshape]))),
    (
        "complex",
        Rule::One(|call| {
            paired([call.x()?, call.second()?], |real, _| real, |_, imaginary| imaginary)
        }),
    ),
    (
        "polar",
        Rule::One(|call| {
            paired(
                [call.x()?, call.second()?],
                |r, angle| r * angle.cos(),
                |r, angle| r * angle.sin(),
            )
        }),
    ),
];

/// Ops whose translations do not mind one more axis at the end.
const UNAFFECTED: &str = "view_as_complex view_as_real complex polar view reshape flatten unflatten \
    squeeze unsqueeze alias contiguous clone detach detach_ lift_fresh_copy expand slice narrow \
    select transpose index index_select _assert_tensor_metadata";

/// The rule for a call that involves complex tensors, with its axes counted to suit them.
pub fn adapt(node: &mut Node, rule: Option<Rule>, tensors: &[TensorMeta]) -> Option<Rule> {
    let is_complex = |argument: Option<&(String, Argument)>| matches!(argument, Some(&(_, Argument::Tensor(it))) if tensors[it].kind == Kind::Complex);
    let [first, second] = [0, 1].map(|at| is_complex(node.arguments.get(at)));
    let stays_complex = first && node.results.iter().all(|&it| tensors[it].kind == Kind::Complex);
    for (name, argument) in &mut node.arguments {
        if let (true, Argument::Int(axis @ ..0)) = (name.starts_with("dim"), argument) {
            *axis = axis.saturating_sub(1);
        }
    }
    match base_name(&node.target) {
        "mul" if first && second => Some(Rule::One(multiply)),
        "to" | "_to_copy" if stays_complex => rule,
        name => rule.filter(|_| UNAFFECTED.split_whitespace().any(|it| it == name)),
    }
}

type Part<'g> = fn(Tensor<'g>, Tensor<'g>) -> Tensor<'g>;

fn paired<'g>(
    operands: [Value<'g>; 2],
    real: Part<'g>,
    imaginary: Part<'g>,
) -> Translated<Value<'g>> {
    let shape = [Value::broadcast_shape(&operands.each_ref().map(Value::shape)), vec![1]].concat();
    let [a, b] = operands.map(|it| it.unsqueeze(it.rank()).expand(&shape));
    Ok(Value::concat(&[a.zip(&b, real), a.zip(&b, imaginary)], shape.len() - 1))
}

fn multiply<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let [[a, b], [c, d]] = [call.x()?, call.second()?]
        .map(|it| [0, 1].map(|part| it.narrow(it.rank() - 1, part..part + 1)));
    let real = Value::pointwise([&a, &b, &c, &d], |[a, b, c, d]| a * c - b * d);
    let imaginary = Value::pointwise([&a, &b, &c, &d], |[a, b, c, d]| a * d + b * c);
    Ok(Value::concat(&[real.clone(), imaginary], real.rank() - 1))
}
