//! Random numbers. They are the engine's own, so a step draws others than PyTorch would.

use xrun_engine::Tensor;

use super::arguments::wrong;
use super::{Call, Rule, Table};
use crate::Mode;
use crate::error::{Translated, unsupported};
use crate::value::Value;

pub const OPS: Table = &[
    ("dropout native_dropout", Rule::Dropout(dropout)),
    ("feature_dropout", Rule::Dropout(feature_dropout)),
    ("bernoulli", Rule::Noise(bernoulli)),
    ("rand rand_like uniform", Rule::Noise(uniform)),
    ("randn randn_like normal", Rule::Noise(normal)),
    ("randint randint_like", Rule::Noise(integers)),
];

/// The chance that an element is dropped.
fn rate(call: &Call) -> Translated<f32> {
    let (rate, is_on) =
        (call.float("p", 0.5)?, call.flag("train", true)? && call.mode == Mode::Train);
    (0.0..=1.0)
        .contains(&rate)
        .then_some(rate * f32::from(is_on))
        .ok_or_else(|| wrong("p", "from 0 to 1"))
}

fn dropped<'g>(x: &Value<'g>, rate: f32) -> Value<'g> {
    x.map(|x| if rate == 1.0 { x * 0.0 } else { x.dropout(rate) })
}

fn dropout<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    Ok(dropped(&call.x()?.settled(), rate(call)?))
}

fn feature_dropout<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let x = call.x()?.of_rank(2..)?;
    let channels = [&x.shape()[..2], &vec![1; x.rank() - 2]].concat();
    Ok(x.zip(&dropped(&Value::filled(call.graph, 1.0, &channels), rate(call)?), |x, kept| x * kept))
}

/// With a fixed chance, inference gives the mean, which turns stochastic depth off.
fn bernoulli<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let is_sample = call.node.target.ends_with(".default");
    let chance = match call.optional("p")? {
        Some(chance) => chance,
        None if is_sample => call.x()?,
        None => call.constant(0.5),
    };
    let is_fixed = !is_sample && call.meta("p").is_none();
    Ok(match call.mode {
        Mode::Infer if is_fixed && call.was_training != Some(false) => chance.expand(call.shape()),
        _ => drawn(call, call.graph.uniform(call.shape()))?.zip(&chance, Tensor::less),
    })
}

/// Noise whose purpose is unknown cannot be turned off as `eval()` would.
fn drawn<'g>(call: &Call<'_, 'g>, numbers: Tensor<'g>) -> Translated<Value<'g>> {
    match call.mode == Mode::Infer && call.was_training == Some(true) {
        true => unsupported("it draws noise in training mode; for inference, export model.eval()"),
        false => Ok(Value::new(numbers).reshape(call.shape())),
    }
}

fn uniform<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (from, to) = (call.float("from", 0.0)?, call.float("to", 1.0)?);
    drawn(call, call.graph.uniform(call.shape()) * (to - from) + from)
}

fn integers<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (low, high) = (call.float("low", 0.0)?, call.float("high", 1.0)?);
    drawn(call, (call.graph.uniform(call.shape()) * (high - low)).floor() + low)
}

fn normal<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let mean = call.optional("mean")?.unwrap_or_else(|| call.constant(0.0));
    let deviation = call.optional("std")?.unwrap_or_else(|| call.constant(1.0));
    let noise = drawn(call, call.graph.normal(call.shape()))?;
    Ok(Value::pointwise([&noise, &deviation, &mean], |[noise, deviation, mean]| {
        noise * deviation + mean
    }))
}
