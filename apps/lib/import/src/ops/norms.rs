//! Batch, layer, group, RMS and weight norms.

use xrun_engine::Tensor;
use xrun_nn::{Normaliser, Variance};

use super::arguments::wrong;
use super::reductions::vector_norm;
use super::{Call, Rule, Table};
use crate::Mode;
use crate::error::Translated;
use crate::value::Value;

/// A batch of images with this many pixels is normalised in one pass, unless it is raw. That loses digits
/// if a mean is far from the running one against the spread, as it can be for a few samples.
const ONE_PASS_FROM: usize = 1024;

pub const OPS: Table = &[
    ("batch_norm native_batch_norm _native_batch_norm_legit", Rule::BatchNorm(batch_norm)),
    ("_native_batch_norm_legit_no_training", Rule::Many(batch_norm)),
    ("_native_batch_norm_legit_functional", Rule::Many(functional_batch_norm)),
    ("layer_norm native_layer_norm", Rule::One(layer_norm)),
    ("rms_norm _fused_rms_norm", Rule::One(rms_norm)),
    ("group_norm native_group_norm", Rule::One(group_norm)),
    ("instance_norm", Rule::One(instance_norm)),
    ("_weight_norm _weight_norm_interface", Rule::One(weight_norm)),
];

fn normaliser<'g>(call: &Call<'_, 'g>, channels: usize) -> Translated<Normaliser<'g>> {
    let or_else = |name, number| {
        let given = call.optional(name)?;
        Ok(given.unwrap_or_else(|| Value::filled(call.graph, number, &[channels])).vector())
    };
    Ok(Normaliser::new([or_else("weight", 1.0)?, or_else("bias", 0.0)?], call.float("eps", 1e-5)?))
}

fn running_statistics<'g>(call: &Call<'_, 'g>) -> Translated<Option<[Tensor<'g>; 2]>> {
    let pair = call.optional("running_mean")?.zip(call.optional("running_var")?);
    Ok(pair.map(|(mean, variance)| [mean.vector(), variance.vector()]))
}

/// Its result, and then the running statistics if it has any.
fn batch_norm<'g>(call: &Call<'_, 'g>) -> Translated<Vec<Value<'g>>> {
    let (x, momentum) = (call.x()?.of_rank(2..)?, call.float("momentum", 0.1)?);
    let (channels, running) = (x.shape()[1], running_statistics(call)?);
    let (normaliser, is_training) = (normaliser(call, channels)?, call.flag("training", false)?);
    let mut updated = running;
    let y = x.along_rows(1, |rows| match running {
        Some(stored) if !is_training || call.mode == Mode::Infer => {
            normaliser.with_statistics(rows, stored)
        }
        _ => {
            let is_large =
                running.is_some() && x.rank() == 4 && x.elements() / channels >= ONE_PASS_FROM;
            let passes =
                if is_large && !rows.is_raw() { Variance::OnePass } else { Variance::TwoPass };
            let stored = running.unwrap_or([call.graph.constant(0.0); 2]);
            let (y, moved) = normaliser.over_batch(rows, stored, momentum, passes);
            updated = running.and(Some(moved));
            y
        }
    });
    Ok([y].into_iter().chain(updated.into_iter().flatten().map(Value::new)).collect())
}

/// The batch's own statistics come between, and only PyTorch's backward pass reads those.
fn functional_batch_norm<'g>(call: &Call<'_, 'g>) -> Translated<Vec<Value<'g>>> {
    let mut results = batch_norm(call)?;
    let unread = Value::filled(call.graph, f32::NAN, &call.operand()?.shape[1..2]);
    results.splice(1..1, [unread.clone(), unread]);
    Ok(results)
}

/// How many elements the normalised axes have, and how many axes come before them.
fn rows(call: &Call) -> Translated<(usize, usize)> {
    let (shape, axes) = (&call.operand()?.shape, call.counts("normalized_shape")?.len());
    let outer =
        shape.len().checked_sub(axes).ok_or_else(|| wrong("normalized_shape", "the last axes"))?;
    Ok((shape[outer..].iter().product(), outer))
}

fn on_rows<'g>(
    call: &Call<'_, 'g>,
    op: impl FnOnce(Tensor<'g>) -> Tensor<'g>,
) -> Translated<Value<'g>> {
    let (x, (length, outer)) = (call.x()?, rows(call)?);
    Ok(x.reshape(&[&x.shape()[..outer], &[length]].concat())
        .along_rows(outer, op)
        .reshape(x.shape()))
}

fn layer_norm<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let normaliser = normaliser(call, rows(call)?.0)?;
    on_rows(call, |rows| normaliser.over_rows(rows))
}

fn rms_norm<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (weight, epsilon) = (call.optional("weight")?, call.float("eps", f32::EPSILON)?);
    on_rows(call, |rows| {
        let y = rows * ((rows * rows).row_mean() + epsilon).rsqrt();
        weight.map_or(y, |weight| y * weight.vector())
    })
}

fn group_norm<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    ["N", "C", "HxW"].into_iter().for_each(|length| _ = call.get(length));
    over_groups(call, call.count("num_groups group", 1)?)
}

fn instance_norm<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (x, _) = (call.x()?.of_rank(2..)?, call.get("momentum"));
    match (
        running_statistics(call)?,
        call.flag("use_input_stats", true)? && call.mode == Mode::Train,
    ) {
        (None, _) => over_groups(call, x.shape()[1]),
        (Some(_), true) => Err(wrong("running_mean", "None; pass track_running_stats=False")),
        (Some(stored), false) => {
            let normaliser = normaliser(call, x.shape()[1])?;
            Ok(x.along_rows(1, |rows| normaliser.with_statistics(rows, stored)))
        }
    }
}

fn over_groups<'g>(call: &Call<'_, 'g>, groups: usize) -> Translated<Value<'g>> {
    let x = call.x()?.of_rank(2..)?;
    let y = normaliser(call, x.shape()[1])?.over_groups(x.images(), groups);
    Ok(Value::from_images(y).reshape(x.shape()))
}

fn weight_norm<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (direction, length, kept) = (call.x()?, call.value("g")?, call.int("dim", 0)?);
    // Here -1 means no axis, rather than the last.
    let kept = (kept != -1).then(|| call.axis("dim", 0, direction.rank())).transpose()?;
    let others: Vec<_> = (0..direction.rank()).filter(|&axis| Some(axis) != kept).collect();
    let norm = vector_norm(&direction, &others, 2.0);
    Ok(direction.zip(&length.zip(&norm, |length, norm| length / norm), |v, gain| v * gain))
}
