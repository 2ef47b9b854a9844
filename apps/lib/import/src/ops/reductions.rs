//! Ops that combine the elements along some axes.

use xrun_engine::Tensor;
use xrun_pt2::ScalarType;

use super::arguments::wrong;
use super::arithmetic::power;
use super::indexing::picked;
use super::logic::{differ, is_finite, is_nan, not, truth};
use super::{Call, Rule, Table, cast};
use crate::error::Translated;
use crate::value::{Value, identity};

/// `topk` finds up to so many values without sorting the rest.
const FEW: usize = 16;

pub const OPS: Table = &[
    ("sum", Rule::One(|call| reduce(call, |x, axes| x.sum(axes)))),
    ("mean", Rule::One(|call| reduce(call, |x, axes| x.mean(axes)))),
    ("amax", Rule::One(|call| reduce(call, |x, axes| x.along(axes, Tensor::max)))),
    ("amin", Rule::One(|call| reduce(call, |x, axes| x.along(axes, |x, axes| -(-x).max(axes))))),
    ("any", Rule::One(|call| reduce(call, |x, axes| x.map(truth).sum(axes).map(truth)))),
    ("all", Rule::One(|call| reduce(call, |x, axes| x.map(not).sum(axes).map(not)))),
    ("count_nonzero", Rule::One(|call| reduce(call, |x, axes| x.map(truth).sum(axes)))),
    ("logsumexp special_logsumexp", Rule::One(|call| reduce(call, log_sum_exp))),
    ("max", Rule::Many(|call| extreme(call, |x| x))),
    ("min", Rule::Many(|call| extreme(call, |x| -x))),
    ("argmax", Rule::One(|call| place_of_extreme(call, |x| x))),
    ("argmin", Rule::One(|call| place_of_extreme(call, |x| -x))),
    ("topk", Rule::Many(|call| sorted(call, call.flag("largest", true)?).map(Vec::from))),
    ("sort", Rule::Many(|call| sorted(call, call.flag("descending", false)?).map(Vec::from))),
    ("argsort", Rule::One(|call| sorted(call, call.flag("descending", false)?).map(|[_, at]| at))),
    ("var var_mean", Rule::Many(|call| moments(call, |variance| variance))),
    ("std std_mean", Rule::Many(|call| moments(call, |variance| root(variance, 2.0)))),
    ("linalg_vector_norm linalg_norm norm", Rule::One(norm)),
    ("cosine_similarity", Rule::One(cosine_similarity)),
    ("cumsum", Rule::One(cumulative_sum)),
    ("diff", Rule::One(difference)),
];

/// The operand with at least one axis, in any type that the call asks for.
fn converted<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (x, from) = (call.x()?.with_rank(1), call.operand()?.dtype);
    Ok(if call.get("dtype").is_some() { cast(&x, from, call.result().dtype) } else { x })
}

/// The operand and the axes to combine, which are all unless some are named.
fn operand<'g>(call: &Call<'_, 'g>) -> Translated<(Value<'g>, Vec<usize>)> {
    let x = converted(call)?;
    let axes = call.axes("dim", x.rank())?;
    let axes = if axes.is_empty() { identity(x.rank()) } else { axes };
    Ok((x, axes))
}

fn reduce<'g>(
    call: &Call<'_, 'g>,
    op: fn(&Value<'g>, &[usize]) -> Value<'g>,
) -> Translated<Value<'g>> {
    let (x, axes) = operand(call)?;
    Ok(op(&x, &axes).reshape(call.shape()))
}

fn log_sum_exp<'g>(x: &Value<'g>, axes: &[usize]) -> Value<'g> {
    x.along(axes, |x, axes| {
        let largest = x.detached_max(axes);
        let shift = largest.when(is_finite(largest));
        (x - shift).exp().sum(axes).log() + shift
    })
}

type Sign = for<'g> fn(Tensor<'g>) -> Tensor<'g>;

/// The largest of two tensors, of all of one, or along an axis, where it also gives the place.
fn extreme<'g>(call: &Call<'_, 'g>, sign: Sign) -> Translated<Vec<Value<'g>>> {
    if let Some(other) = call.optional("other")? {
        return Ok(vec![call.x()?.zip(&other, |a, b| sign(sign(a).maximum(sign(b))))]);
    }
    let (x, axes) = operand(call)?;
    let largest = x.along(&axes, |x, axes| sign(sign(x).max(axes)));
    if call.get("dim").is_none() {
        return Ok(vec![largest.reshape(call.shape())]);
    }
    // Along an axis, the whole gradient goes to the first of the largest.
    let place = x.along_rows(axes[0], |rows| sign(rows).argmax());
    let first = picked(call, &x, axes[0], &place)?;
    let value = first.zip(&largest, |first, any| is_nan(any).select(any.detach(), first));
    Ok([value, place].map(|it| it.reshape(call.shape())).into())
}

fn place_of_extreme<'g>(call: &Call<'_, 'g>, sign: Sign) -> Translated<Value<'g>> {
    let x = call.x()?;
    let x = if call.get("dim").is_some() { x } else { x.reshape(&[x.elements()]) };
    let axis = call.axis("dim", 0, x.rank())?;
    call.counting(x.shape()[axis], 0, 1)?;
    Ok(x.along_rows(axis, |rows| sign(rows).argmax()).reshape(call.shape()))
}

/// As many of the sorted values as the result holds, and their places. NaN is the largest.
fn sorted<'g>(call: &Call<'_, 'g>, is_descending: bool) -> Translated<[Value<'g>; 2]> {
    ["k", "sorted", "stable"].into_iter().for_each(|name| _ = call.get(name));
    let x = call.x()?.of_rank(call.shape().len()..=call.shape().len())?;
    let axis = call.axis("dim", -1, x.rank())?;
    let is_few = call.shape()[axis] <= FEW.min(x.shape()[axis] / 2);
    (if is_few { one_by_one } else { by_rank })(call, &x, axis, is_descending)
}

/// Takes the first of what is left, once for each of the results.
fn one_by_one<'g>(
    call: &Call<'_, 'g>,
    x: &Value<'g>,
    axis: usize,
    is_descending: bool,
) -> Translated<[Value<'g>; 2]> {
    let (all, lowest) =
        (call.counting(x.shape()[axis], axis, x.rank())?, call.graph.constant(f32::NEG_INFINITY));
    let keys =
        x.map(|x| if is_descending { x.detach() } else { is_nan(x).select(lowest, -x.detach()) });
    let (mut is_left, mut values, mut places) = (call.constant(1.0), Vec::new(), Vec::new());
    for _ in 0..call.shape()[axis] {
        let left = keys.zip(&is_left, |key, is_left| is_left.select(key, lowest));
        let best = left.along(&[axis], Tensor::max);
        let is_best = Value::pointwise([&keys, &best, &is_left], |[key, best, is_left]| {
            (key.equals(best) + is_nan(key)) * is_left
        });
        let place = is_best.along_rows(axis, Tensor::argmax);
        is_left = Value::pointwise([&is_left, &all, &place], |[is_left, own, taken]| {
            is_left * differ(own, taken)
        });
        values.push(picked(call, x, axis, &place)?);
        places.push(place);
    }
    Ok([values, places].map(|parts| Value::concat(&parts, axis)))
}

/// An element's rank is a count of those that go before it, so the work grows with the square of the length.
fn by_rank<'g>(
    call: &Call<'_, 'g>,
    x: &Value<'g>,
    axis: usize,
    is_descending: bool,
) -> Translated<[Value<'g>; 2]> {
    let rank = x.rank() + 1;
    let (own, other) = (x.unsqueeze(axis), x.unsqueeze(axis + 1));
    let (own_place, other_place) = (
        call.counting(x.shape()[axis], axis + 1, rank)?,
        call.counting(x.shape()[axis], axis, rank)?,
    );
    let is_before = Value::pointwise(
        [&own, &other, &own_place, &other_place],
        |[own, other, own_place, other_place]| {
            let is_less = |a: Tensor<'g>, b: Tensor<'g>| a.less(b) + not(is_nan(a)) * is_nan(b);
            let (before, after) = if is_descending {
                (is_less(own, other), is_less(other, own))
            } else {
                (is_less(other, own), is_less(own, other))
            };
            before + not(before + after) * other_place.less(own_place)
        },
    );
    let ranks = is_before.along(&[axis], Tensor::sum);
    let is_at = ranks.zip(&call.counting(call.shape()[axis], axis, rank)?, Tensor::equals);
    Ok([own, own_place].map(|it| {
        it.zip(&is_at, Tensor::when).along(&[axis + 1], Tensor::sum).reshape(call.shape())
    }))
}

/// The spread that `finish` makes of the variance, and then the mean.
fn moments<'g>(call: &Call<'_, 'g>, finish: Sign) -> Translated<Vec<Value<'g>>> {
    let ((x, axes), correction) = (operand(call)?, call.float("correction unbiased", 1.0)?);
    let mean = x.mean(&axes);
    let count = (x.elements() / mean.elements()) as f32;
    let squares = x.zip(&mean, |x, mean| power(x - mean, 2.0)).sum(&axes);
    let spread = squares.map(|sum| finish(sum * (count - correction).max(0.0).recip()));
    Ok([spread, mean].map(|it| it.reshape(call.shape())).into())
}

/// At zero its gradient is zero, as PyTorch has it, and not infinite.
fn root(x: Tensor, degree: f32) -> Tensor {
    power(x + not(x), degree.recip()).when(x)
}

pub fn vector_norm<'g>(x: &Value<'g>, axes: &[usize], order: f32) -> Value<'g> {
    match order {
        0.0 => x.map(truth).sum(axes),
        2.0 => x.map(|x| x * x).sum(axes).map(|sum| root(sum, 2.0)),
        f32::INFINITY => x.along(axes, |x, axes| x.abs().max(axes)),
        f32::NEG_INFINITY => x.along(axes, |x, axes| -(-x.abs()).max(axes)),
        _ => x.map(|x| power(x.abs(), order)).sum(axes).map(|sum| root(sum, order)),
    }
}

fn norm<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (x, axes) = operand(call)?;
    if call.node.target.contains("linalg_norm") && axes.len() > 1 && call.get("ord").is_some() {
        return Err(wrong("ord", "None for a matrix"));
    }
    Ok(vector_norm(&x, &axes, call.float("ord p", 2.0)?).reshape(call.shape()))
}

fn cosine_similarity<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (pair, least) = ([call.x()?, call.second()?], call.float("eps", 1e-8)?);
    let shape = Value::broadcast_shape(&pair.each_ref().map(Value::shape));
    let axis = call.axis("dim", 1, shape.len())?;
    let [a, b] = pair.map(|x| {
        let x = x.expand(&shape);
        x.zip(&vector_norm(&x, &[axis], 2.0), |x, length| x / length.clamp(least, f32::INFINITY))
    });
    Ok(a.zip(&b, |a, b| a * b).sum(&[axis]).reshape(call.shape()))
}

/// Each sum is taken by itself, so the work grows with the square of the length.
fn cumulative_sum<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let x = converted(call)?;
    let axis = call.axis("dim", 0, x.rank())?;
    let [to, from] = [axis, axis + 1].map(|at| call.counting(x.shape()[axis], at, x.rank() + 1));
    let terms = Value::pointwise([&x.unsqueeze(axis), &to?, &from?], |[x, to, from]| {
        x.when(from.less(to + 1.0))
    });
    Ok(terms.along(&[axis + 1], Tensor::sum).reshape(call.shape()))
}

fn difference<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let rank = call.shape().len();
    let axis = call.axis("dim", -1, rank)?;
    let parts = [call.optional("prepend")?, Some(call.x()?), call.optional("append")?];
    let parts = parts.into_iter().flatten().map(|part| part.of_rank(rank..=rank));
    let mut x = Value::concat(&parts.collect::<Translated<Vec<_>>>()?, axis);
    let is_boolean = call.result().dtype == ScalarType::Bool;
    for _ in 0..call.count("n", 1)?.min(x.shape()[axis] - 1) {
        let length = x.shape()[axis];
        let (later, earlier) = (x.narrow(axis, 1..length), x.narrow(axis, 0..length - 1));
        x = later.zip(&earlier, |a, b| if is_boolean { differ(a, b) } else { a - b });
    }
    Ok(x)
}
