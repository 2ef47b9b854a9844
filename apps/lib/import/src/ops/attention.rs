//! Scaled dot-product attention.

use xrun_engine::AttentionSettings;
use xrun_pt2::ScalarType;

use super::Call;
use crate::Mode;
use crate::error::Translated;
use crate::value::Value;

/// A value as `[batch, heads, rows, columns]`, where the batch stands for all of `outer`.
fn by_head<'g>(x: &Value<'g>, outer: &[usize]) -> Value<'g> {
    let x = x.with_rank(outer.len() + 3);
    let inner = &x.shape()[x.rank() - 3..];
    x.expand(&[outer, inner].concat()).reshape(&[&[outer.iter().product()], inner].concat())
}

pub fn attention<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let outer = &call.shape()[..call.shape().len().saturating_sub(3)];
    let [q, k, v] =
        [call.x()?, call.value("key")?, call.value("value")?].map(|x| by_head(&x, outer));
    let [batch, heads, queries] = [0, 1, 2].map(|axis| q.shape()[axis]);

    let mut settings = AttentionSettings::new(heads);
    call.get("enable_gqa");
    settings.key_heads = k.shape()[1];
    settings.scale = call.number("scale")?.map(|scale| scale as f32);
    settings.dropout = call.float("dropout_p", 0.0)? * f32::from(call.mode == Mode::Train);
    // The pass over masks gives these in the place of one that they describe.
    settings.is_causal = call.flag("is_causal", false)?;
    settings.limits = call.optional("limits")?.map(|limits| limits.plain());
    settings.key_mask = call.optional("key_mask")?.map(|mask| {
        let length = mask.shape().last().map_or(1, |&length| length);
        mask.reshape(&[mask.elements() / length, length]).plain()
    });
    if let Some(mask) = call.optional("attn_mask")? {
        let is_boolean = call.meta("attn_mask").is_some_and(|mask| mask.dtype == ScalarType::Bool);
        let [seen, hidden] = [0.0, f32::NEG_INFINITY].map(|it| call.graph.constant(it));
        let bias = if is_boolean { mask.map(|mask| mask.select(seen, hidden)) } else { mask };
        let is_shared = bias.shape().iter().rev().skip(3).all(|&length| length == 1);
        settings.bias = Some(by_head(&bias, if is_shared { &[] } else { outer }).plain());
    }

    let [q, k, v] = [q, k, v].map(|x| {
        let &[batch, heads, length, width] = x.shape() else { return x.plain() };
        x.move_axis(1, 2).reshape(&[batch, length, heads * width]).plain()
    });
    let width = call.shape().last().map_or(1, |&width| width);
    let y = Value::row_major(q.attend_with([k, v], settings), &[batch, queries, heads, width]);
    Ok(y.move_axis(2, 1).reshape(call.shape()))
}
