//! Losses that a model computes by itself.

use xrun_engine::Tensor;

use super::activations::log_softmax;
use super::indexing::{along_axis, picked};
use super::logic::{differ, not};
use super::{Call, Rule, Table};
use crate::error::Translated;
use crate::value::{Value, identity};

pub const OPS: Table = &[
    ("cross_entropy_loss", Rule::One(cross_entropy)),
    (
        "nll_loss nll_loss_nd nll_loss2d nll_loss_forward",
        Rule::One(|call| likelihood(call, &call.x()?, 0.0)),
    ),
    ("mse_loss", Rule::One(|call| elementwise(call, |x, target| (x - target) * (x - target)))),
    ("l1_loss", Rule::One(|call| elementwise(call, |x, target| (x - target).abs()))),
    ("smooth_l1_loss", Rule::One(smooth_l1)),
    ("huber_loss", Rule::One(huber)),
    ("binary_cross_entropy", Rule::One(binary_cross_entropy)),
    ("binary_cross_entropy_with_logits", Rule::One(binary_cross_entropy_with_logits)),
    ("kl_div", Rule::One(kl_divergence)),
];

fn total<'g>(x: &Value<'g>) -> Value<'g> {
    x.with_rank(1).along(&identity(x.rank().max(1)), Tensor::sum).reshape(&[])
}

/// The losses as they are, their sum over `count`, or their sum.
fn reduced<'g>(
    call: &Call<'_, 'g>,
    losses: &Value<'g>,
    count: Option<Value<'g>>,
) -> Translated<Value<'g>> {
    let count = count.unwrap_or_else(|| call.constant(losses.elements() as f32));
    Ok(match call.int("reduction", 1)? {
        0 => losses.reshape(call.shape()),
        1 => total(losses).zip(&count, |sum, count| sum / count),
        _ => total(losses),
    })
}

fn elementwise<'g>(
    call: &Call<'_, 'g>,
    loss: impl Fn(Tensor<'g>, Tensor<'g>) -> Tensor<'g>,
) -> Translated<Value<'g>> {
    weighted(call, call.x()?.zip(&call.value("target")?, loss))
}

fn weighted<'g>(call: &Call<'_, 'g>, losses: Value<'g>) -> Translated<Value<'g>> {
    let weighted =
        call.optional("weight")?.map(|weight| losses.zip(&weight, |loss, weight| loss * weight));
    reduced(call, &weighted.unwrap_or(losses), None)
}

/// Log-probabilities as `[samples, classes, …]`, times the weights of the classes.
fn weighted_classes<'g>(call: &Call<'_, 'g>, x: &Value<'g>) -> Translated<Value<'g>> {
    let x = x.with_rank(2);
    let weights = call.optional("weight")?.map(|weights| along_axis(&weights, 1, x.rank()));
    Ok(weights.map_or(x.clone(), |weights| x.zip(&weights, |x, weight| x * weight)))
}

fn cross_entropy<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (x, smoothing) =
        (call.x()?.with_rank(2).along_rows(1, log_softmax), call.float("label_smoothing", 0.0)?);
    if !call.meta("target").is_some_and(|target| target.dtype.is_float()) {
        return likelihood(call, &x, smoothing);
    }
    call.get("ignore_index");
    let even = smoothing / x.shape()[1] as f32;
    let terms = weighted_classes(call, &x)?
        .zip(&call.value("target")?, |x, p| -x * (p * (1.0 - smoothing) + even));
    reduced(call, &terms.along(&[1], Tensor::sum), None)
}

/// The negative log-likelihood of class numbers, given log-probabilities.
fn likelihood<'g>(call: &Call<'_, 'g>, x: &Value<'g>, smoothing: f32) -> Translated<Value<'g>> {
    let (x, ignored) =
        (weighted_classes(call, x)?, call.graph.constant(call.float("ignore_index", -100.0)?));
    let target = call.value("target")?.reshape(&x.shape_with(1, &[1]));
    let mut likelihoods = picked(call, &x, 1, &target)?;
    if smoothing != 0.0 {
        let mean = x.along(&[1], Tensor::mean);
        likelihoods =
            likelihoods.zip(&mean, |own, mean| own * (1.0 - smoothing) + mean * smoothing);
    }
    let weights = call
        .optional("weight")?
        .map_or(call.constant(1.0), |it| Value::new(it.vector()).take(0, &target));
    let [losses, weights] = [likelihoods.map(|it| -it), weights]
        .map(|x| x.zip(&target, |x, target| x.when(differ(target, ignored))));
    reduced(call, &losses, Some(total(&weights)))
}

/// Half the square of a miss up to `knee`, and a straight line after it.
fn huber_of(miss: Tensor, knee: f32) -> Tensor {
    let near = miss.clamp(-knee, knee);
    near * (miss - near * 0.5)
}

fn huber<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let knee = call.float("delta", 1.0)?;
    elementwise(call, |x, target| huber_of(x - target, knee))
}

fn smooth_l1<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let knee = call.float("beta", 1.0)?;
    elementwise(call, |x, target| {
        if knee == 0.0 { (x - target).abs() } else { huber_of(x - target, knee) / knee }
    })
}

fn binary_cross_entropy<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    // PyTorch takes the logarithm of zero to be -100.
    let log = |p: Tensor<'g>| (p + not(p)).log() - not(p) * 100.0;
    elementwise(call, |p, target| (target - 1.0) * log(-p + 1.0) - target * log(p))
}

fn binary_cross_entropy_with_logits<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let positive = call.optional("pos_weight")?.unwrap_or_else(|| call.constant(1.0));
    let losses = Value::pointwise(
        [&call.x()?, &call.value("target")?, &positive],
        |[x, target, positive]| {
            target * positive * (-x).softplus() + (-target + 1.0) * x.softplus()
        },
    );
    weighted(call, losses)
}

fn kl_divergence<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let is_logarithm = call.flag("log_target", false)?;
    elementwise(call, |x, target| match is_logarithm {
        true => target.exp() * (target - x),
        false => target * ((target + not(target)).log() - x),
    })
}
