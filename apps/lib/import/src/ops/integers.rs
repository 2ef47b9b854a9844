//! Arithmetic between integers, which is exact in i32. Other ops read them as f32.

use xrun_engine::{Integer, Tensor};
use xrun_pt2::{Argument, ScalarType};

use super::logic::not;
use super::{Arguments, Call, base_name};
use crate::error::Translated;
use crate::value::Value;

type Exact = for<'g> fn(Tensor<'g>, Tensor<'g>) -> Tensor<'g>;

/// The exact form of a call, if it has one and both operands are integers.
pub fn exact(call: &Arguments) -> Option<Exact> {
    let is_integer = |argument: &Argument| match *argument {
        Argument::Tensor(tensor) => !call.tensors[tensor].dtype.is_float(),
        Argument::Int(int) => i32::try_from(int).is_ok(),
        _ => false,
    };
    let [(_, a), (_, b), rest @ ..] = &call.node.arguments[..] else { return None };
    let is_boolean = call.operand().is_ok_and(|first| first.dtype == ScalarType::Bool)
        && call.result().dtype == ScalarType::Bool;
    if !is_integer(a) || !is_integer(b) || is_boolean {
        return None;
    }
    let rounding = match rest {
        [] => "",
        [(_, Argument::Text(rounding))] => rounding,
        _ => return None,
    };
    Some(match (base_name(&call.node.target).trim_matches('_'), rounding) {
        ("add", _) => |a, b| a.integer(Integer::Add, b),
        ("sub", _) => |a, b| a.integer(Integer::Subtract, b),
        ("rsub", _) => |a, b| b.integer(Integer::Subtract, a),
        ("mul", _) => |a, b| a.integer(Integer::Multiply, b),
        ("div", "trunc") => |a, b| a.integer(Integer::Divide, b),
        ("div", "floor") | ("floor_divide", _) => |a, b| a.integer(Integer::FloorDivide, b),
        ("remainder", _) => |a, b| a.integer(Integer::Remainder, b),
        ("maximum", _) => |a, b| a.integer(Integer::Maximum, b),
        ("minimum", _) => |a, b| a.integer(Integer::Minimum, b),
        ("and" | "iand" | "bitwise_and", _) => |a, b| a.integer(Integer::And, b),
        ("or" | "ior" | "bitwise_or", _) => |a, b| a.integer(Integer::Or, b),
        ("xor" | "ixor" | "bitwise_xor", _) => |a, b| a.integer(Integer::Xor, b),
        ("eq", _) => |a, b| a.integer(Integer::Equal, b),
        ("ne", _) => |a, b| not(a.integer(Integer::Equal, b)),
        ("lt", _) => |a, b| a.integer(Integer::Less, b),
        ("gt", _) => |a, b| b.integer(Integer::Less, a),
        ("le", _) => |a, b| not(b.integer(Integer::Less, a)),
        ("ge", _) => |a, b| not(a.integer(Integer::Less, b)),
        _ => return None,
    })
}

/// How many numbers a type of less than 32 bits holds.
pub fn period(dtype: ScalarType) -> Option<i32> {
    matches!(dtype, ScalarType::U8 | ScalarType::I8 | ScalarType::I16)
        .then(|| 1 << (8 * dtype.size()))
}

/// As i32, after wrapping around as such a type does.
pub fn wrapped(x: Tensor, dtype: ScalarType) -> Tensor {
    let Some(period) = period(dtype) else { return x.to_integers() };
    let below_zero = if dtype == ScalarType::U8 { 0 } else { period / 2 };
    let [shift, mask] = [below_zero, period - 1].map(|it| x.graph().integer(it));
    x.integer(Integer::Add, shift).integer(Integer::And, mask).integer(Integer::Subtract, shift)
}

/// `outer * length + inner`: an element's place when two axes become one.
pub fn place<'g>(outer: &Value<'g>, length: usize, inner: &Value<'g>) -> Value<'g> {
    let length = outer.graph().integer(length as i32);
    outer.zip(inner, |outer, inner| {
        outer.integer(Integer::Multiply, length).integer(Integer::Add, inner)
    })
}

pub fn apply<'g>(call: &Call<'_, 'g>, op: Exact) -> Translated<Value<'g>> {
    let operand = |place, otherwise: Translated<Value<'g>>| match call.at(place) {
        Some(&Argument::Int(int)) => Ok(Value::new(call.graph.integer(int as i32))),
        _ => otherwise,
    };
    call.get("rounding_mode");
    Ok(operand(0, call.x())?.zip(&operand(1, call.second())?, op))
}
