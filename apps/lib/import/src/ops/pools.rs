//! Pooling, and resizing images.

use xrun_engine::{Resampling, Sliding, Tensor};
use xrun_pt2::Argument;

use super::arguments::wrong;
use super::conv::image_shape;
use super::{Call, Rule, Table};
use crate::error::{Translated, unsupported};
use crate::value::Value;

pub const OPS: Table = &[
    ("max_pool1d max_pool1d_with_indices", Rule::One(|call| max_pool(call, 1))),
    ("max_pool2d max_pool2d_with_indices", Rule::One(|call| max_pool(call, 2))),
    ("avg_pool1d", Rule::One(|call| average_pool(call, 1))),
    ("avg_pool2d", Rule::One(|call| average_pool(call, 2))),
    ("adaptive_max_pool1d", Rule::One(|call| adaptive_max_pool(call, 1))),
    ("adaptive_max_pool2d", Rule::One(|call| adaptive_max_pool(call, 2))),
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

/// A pool's window, with the lengths of the sides that it is given and that it leaves.
struct Pool {
    sliding: Sliding,
    from: [usize; 2],
    to: [usize; 2],
}

fn lengths(call: &Call, sides: usize) -> Translated<[[usize; 2]; 2]> {
    let (from, to) =
        (image_shape(&call.operand()?.shape, sides)?, image_shape(call.shape(), sides)?);
    Ok([[from[2], from[3]], [to[2], to[3]]])
}

fn pool(call: &Call, sides: usize) -> Translated<Pool> {
    let ([from, to], size) = (lengths(call, sides)?, call.pair("kernel_size", sides, 1)?);
    let stride =
        if call.ints("stride")?.is_empty() { size } else { call.pair("stride", sides, 1)? };
    let (dilation, before) = (call.pair("dilation", sides, 1)?, call.pair("padding", sides, 0)?);
    // With `ceil_mode` the last window may reach past the padding.
    let padding = [0, 1].map(|side| {
        let reach = ((to[side] - 1) * stride[side])
            .saturating_add(size[side].saturating_sub(1) * dilation[side] + 1);
        [before[side], reach.saturating_sub(before[side] + from[side]).max(before[side])]
    });
    Ok(Pool { sliding: Sliding::new(size, stride, dilation, padding), from, to })
}

fn max_pool<'g>(call: &Call<'_, 'g>, sides: usize) -> Translated<Value<'g>> {
    let y = call.x()?.images(sides)?.sliding_max(pool(call, sides)?.sliding);
    Ok(Value::from_images(y, call.shape()))
}

fn average_pool<'g>(call: &Call<'_, 'g>, sides: usize) -> Translated<Value<'g>> {
    let (Pool { sliding, from, to }, counts_padding) =
        (pool(call, sides)?, call.flag("count_include_pad", true)?);
    let covered = |side: usize, position: usize| {
        let (start, padding) = (position * sliding.stride[side], sliding.padding[side][0]);
        let counted = if counts_padding {
            0..from[side] + 2 * padding
        } else {
            padding..padding + from[side]
        };
        (start + sliding.size[side]).min(counted.end).saturating_sub(start.max(counted.start))
            as f32
    };
    let (divisor, area) =
        (call.number("divisor_override")?, |at| covered(0, at / to[1]) * covered(1, at % to[1]));
    let share = match divisor {
        Some(divisor) => call.graph.constant(divisor.recip() as f32),
        None if (1..to[0] * to[1]).all(|at| area(at) == area(0)) => {
            call.graph.constant(area(0).recip())
        }
        None => {
            call.table(to[0] * to[1], |at| area(at).recip())?.reshape(&[to[0], to[1], 1]).plain()
        }
    };
    Ok(Value::from_images(call.x()?.images(sides)?.sliding_sum(sliding) * share, call.shape()))
}

fn adaptive_max_pool<'g>(call: &Call<'_, 'g>, sides: usize) -> Translated<Value<'g>> {
    let [from, to] = lengths(call, sides)?;
    if (0..2).any(|side| !from[side].is_multiple_of(to[side])) {
        return unsupported(format!("{to:?} must divide {from:?}"));
    }
    let size = [0, 1].map(|side| from[side] / to[side]);
    let y = call.x()?.images(sides)?.sliding_max(Sliding::new(size, size, [1; 2], [[0; 2]; 2]));
    Ok(Value::from_images(y, call.shape()))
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
