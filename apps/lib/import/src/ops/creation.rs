//! Ops that make a tensor from numbers alone.

use xrun_engine::Tensor;
use xrun_pt2::ScalarType;

use super::arguments::wrong;
use super::{Call, Rule, Table, cast};
use crate::error::Translated;
use crate::value::Value;

pub const OPS: Table = &[
    (
        "zeros zeros_like new_zeros zero empty empty_like new_empty",
        Rule::Create(|call| Ok(Value::filled(call.graph, 0.0, call.shape()))),
    ),
    ("empty_strided new_empty_strided empty_permuted", Rule::Create(empty_strided)),
    (
        "ones ones_like new_ones",
        Rule::Create(|call| Ok(Value::filled(call.graph, 1.0, call.shape()))),
    ),
    ("full full_like new_full fill scalar_tensor", Rule::Create(full)),
    ("arange", Rule::Create(arange)),
    ("linspace", Rule::Create(linspace)),
    ("eye", Rule::Create(eye)),
];

fn empty_strided<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    call.get("stride physical_layout");
    Ok(Value::filled(call.graph, 0.0, call.shape()))
}

fn full<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let number = call.value("fill_value value s")?;
    Ok(cast(&number, ScalarType::F32, call.result().dtype).expand(call.shape()))
}

fn arange<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    call.get("end");
    let (start, step) = (call.number("start")?.unwrap_or(0.0), call.number("step")?.unwrap_or(1.0));
    progression(call, |at| start + at * step)
}

fn linspace<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (start, end) = (call.number("start")?.unwrap_or(0.0), call.number("end")?.unwrap_or(0.0));
    let gaps = call.count("steps", 1)?.max(2) as f64 - 1.0;
    progression(call, |at| start + (end - start) * at / gaps)
}

fn progression<'g>(call: &Call<'_, 'g>, number: impl Fn(f64) -> f64) -> Translated<Value<'g>> {
    let numbers = call.table(call.result().elements(), |at| number(at as f64) as f32)?;
    Ok(cast(&numbers, ScalarType::F32, call.result().dtype))
}

fn eye<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    call.get("m");
    let [rows, columns] = *call.shape() else { return Err(wrong("n", "a length")) };
    Ok(call.counting(rows, 0, 2)?.zip(&call.counting(columns, 1, 2)?, Tensor::equals))
}
