//! Ops that copy elements into other places: joining, repeating, padding and shuffling.

use xrun_engine::Tensor;

use super::arguments::wrong;
use super::sliding::Side;
use super::{Call, Rule, Table, cast};
use crate::error::{Translated, unsupported};
use crate::value::{Value, identity};

pub const OPS: Table = &[
    ("cat concat concatenate", Rule::One(|call| join(call, |part, _| part))),
    ("stack", Rule::One(|call| join(call, |part, axis| part.unsqueeze(axis.min(part.rank()))))),
    ("copy", Rule::Create(copy)),
    ("repeat tile", Rule::One(repeat)),
    ("repeat_interleave", Rule::One(repeat_interleave)),
    ("broadcast_tensors", Rule::Many(broadcast_tensors)),
    ("meshgrid", Rule::Many(meshgrid)),
    ("roll", Rule::One(roll)),
    ("flip", Rule::One(flip)),
    ("pad constant_pad_nd", Rule::One(|call| pad(call, call.text("mode").unwrap_or("constant")))),
    ("reflection_pad1d reflection_pad2d reflection_pad3d", Rule::One(|call| pad(call, "reflect"))),
    (
        "replication_pad1d replication_pad2d replication_pad3d",
        Rule::One(|call| pad(call, "replicate")),
    ),
    ("pixel_shuffle", Rule::One(pixel_shuffle)),
    ("pixel_unshuffle", Rule::One(pixel_unshuffle)),
    ("channel_shuffle native_channel_shuffle", Rule::One(channel_shuffle)),
    ("unfold", Rule::Window(unfold)),
    ("im2col", Rule::One(im2col)),
    ("diagonal", Rule::Window(diagonal)),
    ("tril", Rule::One(|call| triangle(call, |above, limit| above.less(limit + 1.0)))),
    ("triu", Rule::One(|call| triangle(call, |above, limit| limit.less(above + 1.0)))),
];

fn join<'g>(
    call: &Call<'_, 'g>,
    prepare: fn(Value<'g>, usize) -> Value<'g>,
) -> Translated<Value<'g>> {
    let rank = call.shape().len();
    let axis = call.axis("dim", 0, rank)?;
    let parts =
        call.values("tensors")?.into_iter().map(|it| prepare(it, axis).of_rank(rank..=rank));
    Ok(Value::concat(&parts.collect::<Translated<Vec<_>>>()?, axis))
}

fn copy<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let from = call.meta("src").ok_or_else(|| wrong("src", "a tensor"))?.dtype;
    Ok(cast(&call.value("src")?, from, call.result().dtype).expand(call.shape()))
}

/// `x` with `axis` made `length` long, by copies of all of it or else of each of its elements.
fn lengthen<'g>(x: &Value<'g>, axis: usize, length: usize, is_whole: bool) -> Value<'g> {
    let (copies, new) = (length / x.shape()[axis], axis + usize::from(!is_whole));
    let apart = x.unsqueeze(new);
    apart.expand(&apart.shape_with(new, &[copies.max(1)])).reshape(&x.shape_with(axis, &[length]))
}

fn repeat<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (shape, _) = (call.shape(), call.get("repeats dims"));
    let x = call.x()?.with_rank(shape.len());
    Ok(shape.iter().enumerate().fold(x, |x, (axis, &length)| lengthen(&x, axis, length, true)))
}

fn repeat_interleave<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (x, copies) = (call.x()?, call.count("repeats", 1)?);
    let x = if call.get("dim").is_some() { x } else { x.reshape(&[x.elements()]) };
    let axis = call.axis("dim", 0, x.rank())?;
    Ok(lengthen(&x, axis, x.shape()[axis] * copies, false))
}

fn broadcast_tensors<'g>(call: &Call<'_, 'g>) -> Translated<Vec<Value<'g>>> {
    Ok(call.values("tensors")?.iter().map(|it| it.expand(call.shape())).collect())
}

fn meshgrid<'g>(call: &Call<'_, 'g>) -> Translated<Vec<Value<'g>>> {
    let lines = call.values("tensors")?;
    let mut axes = identity(lines.len());
    if call.text("indexing") == Some("xy") && lines.len() > 1 {
        axes.swap(0, 1);
    }
    let grids = lines.iter().zip(axes).map(|(line, axis)| {
        let mut shape = vec![1; lines.len()];
        shape[axis] = line.elements();
        line.reshape(&shape).expand(call.shape())
    });
    Ok(grids.collect())
}

fn roll<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let mut x = call.x()?;
    let mut axes = call.axes("dims", x.rank())?;
    if axes.is_empty() {
        (x, axes) = (x.reshape(&[x.elements()]), vec![0]);
    }
    for (axis, shift) in axes.into_iter().zip(call.ints("shifts")?) {
        let length = x.shape()[axis];
        let cut = length - shift.rem_euclid(length as i64) as usize;
        if cut < length {
            x = Value::concat(&[x.narrow(axis, cut..length), x.narrow(axis, 0..cut)], axis);
        }
    }
    Ok(x.reshape(call.shape()))
}

pub fn reversed<'g>(call: &Call<'_, 'g>, x: &Value<'g>, axis: usize) -> Translated<Value<'g>> {
    let length = x.shape()[axis];
    call.rearranged(x, axis, length, |at| length - 1 - at)
}

fn flip<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let x = call.x()?;
    call.axes("dims", x.rank())?.into_iter().try_fold(x, |x, axis| reversed(call, &x, axis))
}

fn pad<'g>(call: &Call<'_, 'g>, mode: &str) -> Translated<Value<'g>> {
    let (mut x, fill) = (call.x()?, call.float("value", 0.0)?);
    let amounts = call.ints("pad padding")?;
    if amounts.iter().any(|amount| amount.unsigned_abs() > i32::MAX as u64) {
        return Err(wrong("pad", "less than 2^31"));
    }
    for (axis, &[before, after]) in (0..x.rank()).rev().zip(amounts.as_chunks().0) {
        let length = x.shape()[axis] as i64;
        let source: fn(i64, i64) -> i64 = match mode {
            _ if [before, after] == [0, 0] => continue,
            // A negative amount crops.
            "constant" => {
                let kept = (-before).max(0) as usize..(length + after.min(0)).max(0) as usize;
                let added = [before, after].map(|amount| amount.max(0) as usize);
                x = x.narrow(axis, kept).padded(axis, added, fill);
                continue;
            }
            "reflect" => |at, length| length - 1 - (length - 1 - at.abs()).abs(),
            "replicate" => |at, length| at.clamp(0, length - 1),
            "circular" => i64::rem_euclid,
            _ => return unsupported(format!("the mode `{mode}` is not known")),
        };
        let padded = (before + length + after).max(1) as usize;
        x = call.rearranged(&x, axis, padded, |at| source(at as i64 - before, length) as usize)?;
    }
    Ok(x)
}

/// The operand as `[batch, channels, height, width]`.
fn images<'g>(call: &Call<'_, 'g>) -> Translated<(Value<'g>, [usize; 4])> {
    let x = call.x()?;
    let [.., channels, height, width] = *x.shape() else { return Err(wrong("self", "images")) };
    let shape = [x.elements() / (channels * height * width), channels, height, width];
    Ok((x.reshape(&shape), shape))
}

fn factor(call: &Call, name: &str) -> Translated<usize> {
    Ok(call.count(name, 1)?.clamp(1, call.operand()?.elements()))
}

fn pixel_shuffle<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let ((x, [batch, channels, height, width]), side) =
        (images(call)?, factor(call, "upscale_factor")?);
    let blocks = x.reshape(&[batch, (channels / side / side).max(1), side, side, height, width]);
    Ok(blocks.permute(&[0, 1, 4, 2, 5, 3]).reshape(call.shape()))
}

fn pixel_unshuffle<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let ((x, [batch, channels, height, width]), side) =
        (images(call)?, factor(call, "downscale_factor")?);
    let blocks =
        x.reshape(&[batch, channels, height.div_ceil(side), side, width.div_ceil(side), side]);
    Ok(blocks.permute(&[0, 1, 3, 5, 2, 4]).reshape(call.shape()))
}

fn channel_shuffle<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (x, groups) = (call.x()?.of_rank(2..)?, factor(call, "groups")?);
    let grouped = x.reshape(&x.shape_with(1, &[groups, x.shape()[1].div_ceil(groups)]));
    Ok(grouped.move_axis(1, 2).reshape(call.shape()))
}

/// `x` with `[positions, size]` in the place of `axis`.
pub fn windows<'g>(
    call: &Call<'_, 'g>,
    x: &Value<'g>,
    axis: usize,
    side: Side,
) -> Translated<Value<'g>> {
    let (Side { size, stride, dilation, .. }, x) = (side, x.padded(axis, side.padding, 0.0));
    let travel = x.shape()[axis].checked_sub(side.span()).filter(|_| size > 0);
    let Some(positions) = travel.and_then(|travel| Some(travel.checked_div(stride)? + 1)) else {
        return unsupported("its window does not fit");
    };
    let source = |at| at / size * stride + at % size * dilation;
    let side_by_side = match (stride, dilation) == (size, 1) {
        true => x.narrow(axis, 0..positions * size),
        false => call.rearranged(&x, axis, positions * size, source)?,
    };
    Ok(side_by_side.reshape(&x.shape_with(axis, &[positions, size])))
}

fn unfold<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let x = call.x()?;
    let axis = call.axis("dimension", 0, x.rank())?;
    let window = Side { stride: call.count("step", 1)?, ..Side::tiles(call.count("size", 1)?) };
    Ok(windows(call, &x, axis, window)?.move_axis(axis + 1, x.rank()))
}

fn im2col<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let ((x, _), sides) =
        (images(call)?, call.sides(&call.per_side("kernel_size", &[1; 2])?, &[1; 2])?);
    let x = windows(call, &windows(call, &x, 3, sides[1])?, 2, sides[0])?;
    Ok(x.permute(&[0, 1, 3, 5, 2, 4]).reshape(call.shape()))
}

fn diagonal<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let x = call.x()?;
    let pair = [call.axis("dim1", 0, x.rank())?, call.axis("dim2", 1, x.rank())?];
    let mut order = identity(x.rank());
    order.sort_by_key(|&axis| pair.iter().position(|&it| it == axis));
    let ([rows, columns], offset) = (pair.map(|axis| x.shape()[axis]), call.int("offset", 0)?);
    let Some((&length, outer)) = call.shape().split_last() else {
        return Err(wrong("self", "a matrix"));
    };
    let first =
        (offset.unsigned_abs() as usize).min(rows * columns) * if offset < 0 { columns } else { 1 };
    let flat = x.permute(&order).reshape(&[outer, &[rows * columns]].concat());
    call.rearranged(&flat, outer.len(), length, |at| first + at * (columns + 1))
}

/// `keeps` is given how far above the diagonal an element is, and the diagonal that was asked for.
fn triangle<'g>(
    call: &Call<'_, 'g>,
    keeps: fn(Tensor<'g>, Tensor<'g>) -> Tensor<'g>,
) -> Translated<Value<'g>> {
    let x = call.x()?;
    let [.., rows, columns] = *x.shape() else { return Err(wrong("self", "a matrix")) };
    let (row, column) = (call.counting(rows, 0, 2)?, call.counting(columns, 1, 2)?);
    let limit = call.graph.constant(call.float("diagonal", 0.0)?);
    Ok(Value::pointwise([&x, &row, &column], |[x, row, column]| x.when(keeps(column - row, limit))))
}
