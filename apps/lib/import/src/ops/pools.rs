//! Pooling, and resizing images.

use xrun_engine::{Resampling, Sliding, Tensor};
use xrun_pt2::Argument;

use super::arguments::wrong;
use super::arithmetic::scaled;
use super::indexing::along_axis;
use super::sliding::{Side, sliding};
use super::{Call, Rule, Table};
use crate::error::{Translated, unsupported};
use crate::value::Value;

pub const OPS: Table = &[
    ("max_pool1d max_pool1d_with_indices", Rule::One(|call| max_pool(call, 1))),
    ("max_pool2d max_pool2d_with_indices", Rule::One(|call| max_pool(call, 2))),
    ("max_pool3d max_pool3d_with_indices", Rule::One(|call| max_pool(call, 3))),
    ("avg_pool1d", Rule::One(|call| average_pool(call, 1))),
    ("avg_pool2d", Rule::One(|call| average_pool(call, 2))),
    ("avg_pool3d", Rule::One(|call| average_pool(call, 3))),
    ("adaptive_max_pool1d", Rule::One(|call| adaptive_max_pool(call, 1))),
    ("adaptive_max_pool2d", Rule::One(|call| adaptive_max_pool(call, 2))),
    ("adaptive_max_pool3d", Rule::One(|call| adaptive_max_pool(call, 3))),
    (
        "adaptive_avg_pool1d adaptive_avg_pool2d _adaptive_avg_pool2d adaptive_avg_pool3d",
        Rule::One(adaptive_average_pool),
    ),
    (
        "upsample_nearest1d upsample_nearest2d upsample_nearest3d",
        Rule::One(|call| resize(call, |_| Resampling::Nearest)),
    ),
    (
        "_upsample_nearest_exact1d _upsample_nearest_exact2d",
        Rule::One(|call| resize(call, |_| Resampling::NearestExact)),
    ),
    (
        "upsample_linear1d upsample_bilinear2d upsample_trilinear3d",
        Rule::One(|call| resize(call, |align_corners| Resampling::Linear { align_corners })),
    ),
    (
        "upsample_bicubic2d",
        Rule::One(|call| resize(call, |align_corners| Resampling::Cubic { align_corners })),
    ),
];

/// The lengths of the last axes, before and after.
fn lengths<'a>(call: &Call<'a, '_>, count: usize) -> Translated<[&'a [usize]; 2]> {
    let last = |shape: &'a [usize]| shape.get(shape.len().checked_sub(count)?..);
    let pair = last(&call.operand()?.shape).zip(last(call.shape()));
    pair.map(Into::into).ok_or_else(|| wrong("self", "a tensor of more axes"))
}

fn sides(call: &Call, count: usize) -> Translated<Vec<Side>> {
    let ([from, to], sizes) =
        (lengths(call, count)?, call.per_side("kernel_size", &vec![1; count])?);
    let mut sides = call.sides(&sizes, &sizes)?;
    // With `ceil_mode` the last window may reach past the padding.
    for (at, side) in sides.iter_mut().enumerate() {
        let reach = ((to[at] - 1) * side.stride).saturating_add(side.span());
        side.padding[1] = reach.saturating_sub(side.padding[0] + from[at]).max(side.padding[0]);
    }
    Ok(sides)
}

/// A volume is pooled in its planes, and then in depth.
fn pooled<'g>(
    call: &Call<'_, 'g>,
    sides: &[Side],
    pool: fn(Tensor<'g>, Sliding) -> Tensor<'g>,
) -> Translated<Value<'g>> {
    let (mut x, mut window) = (call.x()?.batched(sides.len())?, sliding(sides));
    if let [depth, _, _] = *sides {
        let planes = x.on_planes(|planes| pool(planes, window));
        let (outer, plane) = planes.shape().split_at(3);
        x = planes.reshape(&[outer, &[plane.iter().product()]].concat());
        window = sliding(&[depth, Side::tiles(1)]);
    }
    Ok(Value::from_images(pool(x.images(), window)).reshape(call.shape()))
}

fn max_pool<'g>(call: &Call<'_, 'g>, count: usize) -> Translated<Value<'g>> {
    pooled(call, &sides(call, count)?, Tensor::sliding_max)
}

fn average_pool<'g>(call: &Call<'_, 'g>, count: usize) -> Translated<Value<'g>> {
    let (sides, [from, to]) = (sides(call, count)?, lengths(call, count)?);
    let (mut y, counts_padding) =
        (pooled(call, &sides, Tensor::sliding_sum)?, call.flag("count_include_pad", true)?);
    if let Some(divisor) = call.number("divisor_override")? {
        return Ok(y.map(|sum| sum / divisor as f32));
    }
    let mut common = 1;
    for (at, Side { size, stride, padding: [padding, _], .. }) in sides.into_iter().enumerate() {
        let counted =
            if counts_padding { 0..from[at] + 2 * padding } else { padding..padding + from[at] };
        let covered = |position: usize| {
            (position * stride + size)
                .min(counted.end)
                .saturating_sub((position * stride).max(counted.start))
        };
        if covered(0) == size && covered(to[at] - 1) == size {
            common *= size;
        } else {
            let shares = call.table(to[at], |position| (covered(position) as f32).recip())?;
            y = y.zip(&along_axis(&shares, at, count), |sum, share| sum * share);
        }
    }
    Ok(y.map(|sum| scaled(sum, (common as f32).recip())))
}

fn adaptive_max_pool<'g>(call: &Call<'_, 'g>, count: usize) -> Translated<Value<'g>> {
    let [from, to] = lengths(call, count)?;
    if (0..count).any(|at| !from[at].is_multiple_of(to[at])) {
        return unsupported(format!("{to:?} must divide {from:?}"));
    }
    let sides: Vec<_> = (0..count).map(|at| Side::tiles(from[at] / to[at])).collect();
    pooled(call, &sides, Tensor::sliding_max)
}

fn adaptive_average_pool<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let shape = call.shape();
    let x = call.x()?.of_rank(shape.len()..=shape.len())?;
    let changed = (0..x.rank()).filter(|&axis| x.shape()[axis] != shape[axis]);
    let (whole, parts): (Vec<_>, Vec<_>) = changed.partition(|&axis| shape[axis] == 1);
    let x = if whole.is_empty() { x } else { x.along(&whole, Tensor::mean) };
    Ok(parts
        .into_iter()
        .fold(x, |x, axis| resampled(&x, axis, shape[axis], Resampling::Average, None)))
}

fn resize<'g>(call: &Call<'_, 'g>, method: fn(bool) -> Resampling) -> Translated<Value<'g>> {
    let (shape, method) = (call.shape(), method(call.flag("align_corners", false)?));
    let mut x = call.x()?.of_rank(shape.len()..=shape.len())?;
    for axis in 2..x.rank() {
        let scale = match call.get("scale_factors") {
            Some(Argument::Floats(scales)) => scales.get(axis - 2).copied(),
            Some(_) => return Err(wrong("scale_factors", "fixed numbers")),
            None => call.number(
                ["scales scales_w", "scales_h", "scales_d"][(x.rank() - 1 - axis).min(2)],
            )?,
        };
        x = resampled(&x, axis, shape[axis], method, scale);
    }
    Ok(x)
}

fn resampled<'g>(
    x: &Value<'g>,
    axis: usize,
    length: usize,
    method: Resampling,
    scale: Option<f64>,
) -> Value<'g> {
    x.along(&[axis], |x, axes| x.resample(axes[0], length, method, scale))
}
