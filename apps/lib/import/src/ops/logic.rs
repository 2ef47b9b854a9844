//! Comparisons, and ops on their results, which are 1 or 0.

use xrun_engine::Tensor;
use xrun_pt2::ScalarType;

use super::{Call, Rule, Table};
use crate::error::{Translated, unsupported};
use crate::value::Value;

pub const OPS: Table = &[
    ("to _to_copy type_as", Rule::Cast),
    ("eq", Rule::Binary(|a, b| a.equals(b))),
    ("ne not_equal", Rule::Binary(differ)),
    ("lt less", Rule::Binary(|a, b| a.less(b))),
    ("gt greater", Rule::Binary(|a, b| b.less(a))),
    ("le less_equal", Rule::Binary(|a, b| a.less(b) + a.equals(b))),
    ("ge greater_equal", Rule::Binary(|a, b| b.less(a) + a.equals(b))),
    ("isnan", Rule::Unary(is_nan)),
    ("isinf", Rule::Unary(|x| x.abs().equals(x.graph().constant(f32::INFINITY)))),
    ("isposinf", Rule::Unary(|x| x.equals(x.graph().constant(f32::INFINITY)))),
    ("isneginf", Rule::Unary(|x| x.equals(x.graph().constant(f32::NEG_INFINITY)))),
    ("isfinite", Rule::Unary(is_finite)),
    ("logical_not", Rule::Unary(not)),
    ("logical_and", Rule::Binary(|a, b| truth(a).when(b))),
    ("logical_or", Rule::Binary(|a, b| not(not(a) * not(b)))),
    ("logical_xor", Rule::Binary(|a, b| differ(not(a), not(b)))),
    ("bitwise_not __invert__", Rule::One(bitwise_not)),
    ("bitwise_and __and__", Rule::One(|call| bitwise(call, |a, b| a * b))),
    ("bitwise_or __or__", Rule::One(|call| bitwise(call, |a, b| a + b - a * b))),
    ("bitwise_xor __xor__", Rule::One(|call| bitwise(call, differ))),
    ("where", Rule::One(|call| choose([call.x()?, call.value("self")?, call.value("other")?]))),
    (
        "masked_fill",
        Rule::One(|call| choose([call.value("mask")?, call.value("value")?, call.x()?])),
    ),
];

pub fn not(x: Tensor) -> Tensor {
    x.equals(x.graph().constant(0.0))
}

/// 1 wherever `x` is not 0.
pub fn truth(x: Tensor) -> Tensor {
    not(not(x))
}

pub fn differ<'g>(a: Tensor<'g>, b: Tensor<'g>) -> Tensor<'g> {
    not(a.equals(b))
}

pub fn is_nan(x: Tensor) -> Tensor {
    differ(x, x)
}

pub fn is_finite(x: Tensor) -> Tensor {
    x.abs().less(x.graph().constant(f32::INFINITY))
}

fn choose([condition, a, b]: [Value; 3]) -> Translated<Value> {
    // A mask comes last, so that the result lies in memory as the numbers do.
    Ok(Value::pointwise([&b, &a, &condition], |[b, a, condition]| condition.select(a, b)))
}

fn bitwise_not<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let all_set = match call.result().dtype {
        ScalarType::Bool => 1.0,
        ScalarType::U8 => 255.0,
        _ => -1.0,
    };
    Ok(call.x()?.map(|x| -x + all_set))
}

fn bitwise<'g>(
    call: &Call<'_, 'g>,
    op: fn(Tensor<'g>, Tensor<'g>) -> Tensor<'g>,
) -> Translated<Value<'g>> {
    match call.result().dtype {
        ScalarType::Bool => Ok(call.x()?.zip(&call.second()?, op)),
        _ => unsupported("its operands must be booleans, or integers of 32 bits"),
    }
}
