//! Element-wise arithmetic.

use std::f32::consts::{LN_2, LOG10_E};

use xrun_engine::Tensor;
use xrun_pt2::ScalarType;

use super::logic::{is_nan, truth};
use super::{Call, Rule, Table};
use crate::error::Translated;
use crate::value::Value;

pub const OPS: Table = &[
    ("add", Rule::One(add)),
    ("sub subtract", Rule::One(|call| with_alpha(call, |a, b, scaled| a - scaled(b)))),
    ("rsub", Rule::One(|call| with_alpha(call, |a, b, scaled| b - scaled(a)))),
    ("mul multiply", Rule::Binary(|a, b| a * b)),
    ("div divide true_divide", Rule::One(divide)),
    ("floor_divide", Rule::Binary(|a, b| (a / b).floor())),
    ("remainder", Rule::Binary(|a, b| a - (a / b).floor() * b)),
    ("fmod", Rule::Binary(|a, b| a - trunc(a / b) * b)),
    ("maximum", Rule::Binary(|a, b| a.maximum(b))),
    ("minimum", Rule::Binary(|a, b| a.minimum(b))),
    ("logaddexp", Rule::Binary(|a, b| a.maximum(b) + (-(a - b).abs()).softplus())),
    ("pow", Rule::One(pow)),
    ("neg negative", Rule::Unary(|x| -x)),
    ("positive", Rule::Unary(|x| x)),
    ("abs absolute", Rule::Unary(|x| x.abs())),
    ("sign sgn", Rule::Unary(sign)),
    ("reciprocal", Rule::Unary(|x| power(x, -1.0))),
    ("square", Rule::Unary(|x| x * x)),
    ("sqrt", Rule::Unary(|x| x.sqrt())),
    ("rsqrt", Rule::Unary(|x| x.rsqrt())),
    ("exp", Rule::Unary(|x| x.exp())),
    ("exp2", Rule::Unary(|x| x.graph().constant(2.0).pow(x))),
    ("expm1", Rule::Unary(expm1)),
    ("log", Rule::Unary(|x| x.log())),
    ("log2", Rule::Unary(|x| x.log() / LN_2)),
    ("log10", Rule::Unary(|x| x.log() * LOG10_E)),
    ("log1p", Rule::Unary(log1p)),
    ("sin", Rule::Unary(|x| x.sin())),
    ("cos", Rule::Unary(|x| x.cos())),
    ("tan", Rule::Unary(|x| x.sin() / x.cos())),
    ("sinh", Rule::Unary(|x| (expm1(x) - expm1(-x)) * 0.5)),
    ("cosh", Rule::Unary(|x| (x.exp() + (-x).exp()) * 0.5)),
    ("erf special_erf", Rule::Unary(|x| x.erf())),
    ("erfc special_erfc", Rule::Unary(|x| -x.erf() + 1.0)),
    ("floor", Rule::Unary(|x| x.floor())),
    ("ceil", Rule::Unary(|x| -(-x).floor())),
    ("trunc fix", Rule::Unary(trunc)),
    ("round", Rule::Unary(round)),
    ("frac", Rule::Unary(|x| x - trunc(x))),
    ("clamp clip clamp_min clamp_max", Rule::One(clamp)),
    ("lerp", Rule::One(lerp)),
    ("addcmul", Rule::One(|call| add_combination(call, |a, b| a * b))),
    ("addcdiv", Rule::One(|call| add_combination(call, |a, b| a / b))),
    ("nan_to_num", Rule::One(nan_to_num)),
];

/// `x * factor`, and just `x` if the factor is one, so that the engine's rewrites see through it.
pub fn scaled(x: Tensor, factor: f32) -> Tensor {
    if factor == 1.0 { x } else { x * factor }
}

type WithAlpha<'g> = fn(Tensor<'g>, Tensor<'g>, &dyn Fn(Tensor<'g>) -> Tensor<'g>) -> Tensor<'g>;

fn with_alpha<'g>(call: &Call<'_, 'g>, op: WithAlpha<'g>) -> Translated<Value<'g>> {
    let alpha = call.float("alpha", 1.0)?;
    Ok(call.x()?.zip(&call.second()?, |a, b| op(a, b, &|x| scaled(x, alpha))))
}

fn add<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let sum = with_alpha(call, |a, b, scaled| a + scaled(b))?;
    Ok(if call.result().dtype == ScalarType::Bool { sum.map(truth) } else { sum })
}

fn divide<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let rounding = call.text("rounding_mode");
    Ok(call.x()?.zip(&call.second()?, |a, b| match rounding {
        None => a / b,
        Some("floor") => (a / b).floor(),
        Some(_) => trunc(a / b),
    }))
}

fn pow<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let y = call.x()?.zip(&call.second()?, Tensor::pow);
    Ok(if call.result().dtype.is_float() { y } else { y.map(round) })
}

pub fn power(x: Tensor, exponent: f32) -> Tensor {
    x.pow(x.graph().constant(exponent))
}

fn sign(x: Tensor) -> Tensor {
    let zero = x.graph().constant(0.0);
    zero.less(x) - x.less(zero)
}

/// Without the cancellation that `e^x - 1` has near zero.
pub fn expm1(x: Tensor) -> Tensor {
    (x * 0.5).tanh() * (x.exp() + 1.0)
}

/// Near zero, where `1 + x` would lose the digits of `x`, a series takes over.
fn log1p(x: Tensor) -> Tensor {
    let is_small = x.abs().less(x.graph().constant(0.01));
    let small = x.when(is_small);
    is_small.select(small * (small * (small / 3.0 - 0.5) + 1.0), (x + 1.0).log())
}

fn trunc(x: Tensor) -> Tensor {
    x.abs().floor() * sign(x)
}

/// Halves go to the even neighbour.
fn round(x: Tensor) -> Tensor {
    let (below, half) = (x.floor(), x.graph().constant(0.5));
    let (rest, is_odd) = (x - below, truth(below - (below * 0.5).floor() * 2.0));
    below + half.less(rest) + rest.equals(half) * is_odd
}

/// A number on a bound keeps its gradient, as in PyTorch.
fn clamp<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let mut x = call.x()?;
    if let Some(least) = call.optional("min")? {
        x = x.zip(&least, |x, least| x.less(least).select(least, x));
    }
    if let Some(most) = call.optional("max")? {
        x = x.zip(&most, |x, most| most.less(x).select(most, x));
    }
    Ok(x)
}

fn lerp<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let operands = [&call.x()?, &call.value("end")?, &call.value("weight")?];
    Ok(Value::pointwise(operands, |[start, end, weight]| start + (end - start) * weight))
}

fn add_combination<'g>(
    call: &Call<'_, 'g>,
    combine: fn(Tensor<'g>, Tensor<'g>) -> Tensor<'g>,
) -> Translated<Value<'g>> {
    let factor = call.float("value", 1.0)?;
    let operands = [&call.x()?, &call.value("tensor1")?, &call.value("tensor2")?];
    Ok(Value::pointwise(operands, |[x, a, b]| x + scaled(combine(a, b), factor)))
}

fn nan_to_num<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let constant = |name, default| call.float(name, default).map(|it| call.graph.constant(it));
    let (nan, high, low) =
        (constant("nan", 0.0)?, constant("posinf", f32::MAX)?, constant("neginf", f32::MIN)?);
    let infinity = call.graph.constant(f32::INFINITY);
    Ok(call.x()?.map(|x| {
        is_nan(x).select(nan, x.equals(infinity).select(high, x.equals(-infinity).select(low, x)))
    }))
}
