//! Activation functions.

use xrun_engine::{Axis, Tensor};
use xrun_nn::Activation;

use super::arithmetic::{expm1, scaled};
use super::indexing::along_axis;
use super::logic::not;
use super::{Call, Rule, Table};
use crate::error::Translated;
use crate::value::Value;

/// The two constants of Klambauer et al. (2017).
const SELU_ALPHA: f32 = 1.673_263_2;
const SELU_SCALE: f32 = 1.050_701;

pub const OPS: Table = &[
    ("relu", Rule::Unary(|x| x.relu())),
    ("relu6", Rule::Unary(|x| x.relu6())),
    ("sigmoid special_expit", Rule::Unary(|x| x.sigmoid())),
    ("tanh", Rule::Unary(|x| x.tanh())),
    ("silu", Rule::Unary(|x| x.silu())),
    ("mish", Rule::Unary(|x| x * x.softplus().tanh())),
    ("hardsigmoid", Rule::Unary(|x| x.hard_sigmoid())),
    ("hardswish", Rule::Unary(|x| x.hard_swish())),
    ("log_sigmoid", Rule::Unary(|x| -(-x).softplus())),
    ("selu", Rule::Unary(|x| exponential_linear(x, SELU_ALPHA, 1.0) * SELU_SCALE)),
    ("hardtanh", Rule::One(hard_tanh)),
    ("gelu", Rule::One(gelu)),
    ("leaky_relu", Rule::One(leaky_relu)),
    ("prelu _prelu_kernel", Rule::One(prelu)),
    ("elu", Rule::One(elu)),
    ("celu", Rule::One(celu)),
    ("softplus", Rule::One(softplus)),
    ("threshold", Rule::One(threshold)),
    ("glu", Rule::One(glu)),
    ("softmax _softmax special_softmax", Rule::One(|call| on_rows(call, Tensor::softmax))),
    ("_safe_softmax", Rule::One(|call| on_rows(call, Tensor::masked_softmax))),
    ("log_softmax _log_softmax special_log_softmax", Rule::One(|call| on_rows(call, log_softmax))),
];

fn is_positive(x: Tensor) -> Tensor {
    x.graph().constant(0.0).less(x)
}

fn hard_tanh<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (least, most) = (call.float("min_val", -1.0)?, call.float("max_val", 1.0)?);
    Ok(call.x()?.map(|x| x.clamp(least, most)))
}

fn gelu<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let is_approximate = call.text("approximate") == Some("tanh");
    let activation = if is_approximate { Activation::GeluNew } else { Activation::Gelu };
    Ok(call.x()?.map(|x| activation.of(x)))
}

fn leaky<'g>(x: Tensor<'g>, slope: Tensor<'g>) -> Tensor<'g> {
    is_positive(x).select(x, x * slope)
}

fn leaky_relu<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    Ok(call.x()?.zip(&call.constant(call.float("negative_slope", 0.01)?), leaky))
}

fn prelu<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (x, slopes) = (call.x()?, call.value("weight")?);
    Ok(x.zip(&along_axis(&slopes, 1, x.rank()), leaky))
}

fn exponential_linear(x: Tensor, alpha: f32, input_scale: f32) -> Tensor {
    // The side that is not taken must not overflow, as its gradient would then be NaN.
    let negative = x.when(not(is_positive(x)));
    is_positive(x).select(x, scaled(expm1(scaled(negative, input_scale)), alpha))
}

fn elu<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let [alpha, scale, input_scale] =
        ["alpha", "scale", "input_scale"].map(|it| call.float(it, 1.0));
    let (alpha, scale, input_scale) = (alpha?, scale?, input_scale?);
    Ok(call.x()?.map(|x| scaled(exponential_linear(x, alpha, input_scale), scale)))
}

fn celu<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let alpha = call.float("alpha", 1.0)?;
    Ok(call.x()?.map(|x| exponential_linear(x, alpha, alpha.recip())))
}

fn softplus<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (beta, linear_from) =
        (call.float("beta", 1.0)?, call.graph.constant(call.float("threshold", 20.0)?));
    Ok(call.x()?.map(|x| {
        let steep = scaled(x, beta);
        linear_from.less(steep).select(x, scaled(steep.softplus(), beta.recip()))
    }))
}

fn threshold<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let operands = [&call.x()?, &call.value("threshold")?, &call.value("value")?];
    Ok(Value::pointwise(operands, |[x, threshold, other]| threshold.less(x).select(x, other)))
}

fn glu<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let x = call.x()?;
    let axis = call.axis("dim", -1, x.rank())?;
    let half = x.shape()[axis] / 2;
    Ok(x.narrow(axis, 0..half).zip(&x.narrow(axis, half..2 * half), |a, gate| a * gate.sigmoid()))
}

fn on_rows<'g>(call: &Call<'_, 'g>, op: fn(Tensor<'g>) -> Tensor<'g>) -> Translated<Value<'g>> {
    let (x, _) = (call.x()?, call.get("half_to_float"));
    Ok(x.along_rows(call.axis("dim", -1, x.rank())?, op))
}

pub fn log_softmax(x: Tensor) -> Tensor {
    let shifted = x - x.detached_max(&[Axis::CHANNEL]);
    shifted - shifted.exp().sum(&[Axis::CHANNEL]).log()
}
