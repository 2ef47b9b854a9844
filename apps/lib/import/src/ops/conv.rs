//! Convolutions. That of a volume is one of images, whose channels are those of neighbouring planes.

use xrun_engine::Tensor;

use super::rearranging::{reversed, windows};
use super::sliding::{Side, sliding};
use super::{Call, Rule, Table};
use crate::error::{Translated, unsupported};
use crate::value::Value;

pub const OPS: Table = &[
    ("conv1d conv2d conv3d", Rule::One(|call| convolution(call, false))),
    (
        "conv_transpose1d conv_transpose2d conv_transpose3d",
        Rule::One(|call| convolution(call, true)),
    ),
    ("convolution", Rule::One(|call| convolution(call, call.flag("transposed", false)?))),
    ("col2im", Rule::One(col2im)),
];

fn convolution<'g>(call: &Call<'_, 'g>, is_transposed: bool) -> Translated<Value<'g>> {
    let weight = call.value("weight")?.of_rank(3..=5)?;
    let sizes = &weight.shape()[2..];
    let (x, sides) = (call.x()?.batched(sizes.len())?, call.sides(sizes, &vec![1; sizes.len()])?);
    let (groups, bias) = (call.count("groups", 1)?, call.optional("bias")?);
    // The lengths of the result's sides, the last first.
    let length = |back| call.shape().iter().rev().take(sides.len()).nth(back).map_or(1, |&it| it);
    let of_images = |x: Tensor<'g>, weight: &Value<'g>| {
        let y = match is_transposed {
            true => {
                x.transposed_conv(weight.images(), sliding(&sides), groups, [length(1), length(0)])
            }
            false => x.grouped_conv(weight.images(), sliding(&sides), groups),
        };
        bias.as_ref().map_or(y, |bias| y + bias.vector())
    };
    let [depth, _, _] = sides[..] else {
        return Ok(Value::from_images(of_images(x.images(), &weight)).reshape(call.shape()));
    };
    let (x, weight) = match is_transposed {
        true => {
            let x = neighbours(
                call,
                &spread_out(&x, depth, length(2))?,
                Side { stride: 1, padding: [0; 2], ..depth },
            )?;
            (x, merged(&reversed(call, &weight, 2)?.move_axis(2, 1), 0))
        }
        false => (neighbours(call, &x, depth)?, merged(&weight, 1)),
    };
    Ok(x.on_planes(|planes| of_images(planes, &weight)).reshape(call.shape()))
}

/// Adding up overlapping patches is a transposed convolution, with a weight of one for each place.
fn col2im<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let [.., channels, height, width] = *call.shape() else {
        return unsupported("it gives no images");
    };
    let window = sliding(&call.sides(&call.per_side("kernel_size", &[1; 2])?, &[1; 2])?);
    let Some(positions) = window.positions([height, width]) else {
        return unsupported("its window does not fit");
    };
    let (x, area) = (call.x()?.batched(1)?, window.size[0] * window.size[1]);
    let ones = call.table(area.saturating_mul(area), |at| (at / area == at % area).into())?;
    let weight = ones.expand(&[channels, area * area]).reshape(&[
        channels * area,
        window.size[0],
        window.size[1],
        1,
    ]);
    let y = x.reshape(&x.shape_with(2, &positions)).images().transposed_conv(
        weight.plain(),
        window,
        channels,
        [height, width],
    );
    Ok(Value::from_images(y).reshape(call.shape()))
}

/// With `axis` and the next as one.
fn merged<'g>(x: &Value<'g>, axis: usize) -> Value<'g> {
    let shape = x.shape();
    x.reshape(&[&shape[..axis], &[shape[axis] * shape[axis + 1]], &shape[axis + 2..]].concat())
}

/// A plane for each position of the window in depth, with a channel for each channel and plane in it.
fn neighbours<'g>(call: &Call<'_, 'g>, x: &Value<'g>, depth: Side) -> Translated<Value<'g>> {
    Ok(merged(&windows(call, x, 2, depth)?.move_axis(3, 2), 1))
}

/// The planes with zeros between and around them, so that a plain window gives `length` positions.
fn spread_out<'g>(x: &Value<'g>, depth: Side, length: usize) -> Translated<Value<'g>> {
    let (Some(gap), Some(before)) =
        (depth.stride.checked_sub(1), (depth.span() - 1).checked_sub(depth.padding[0]))
    else {
        return unsupported("its padding in depth must be less than its window");
    };
    let apart = merged(&x.unsqueeze(3).padded(3, [0, gap], 0.0), 2);
    Ok(apart.padded(2, [before, depth.span()], 0.0).narrow(2, 0..length + depth.span() - 1))
}
