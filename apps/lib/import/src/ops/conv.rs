//! Convolutions, on channels-last images. A sequence is an image of one row.

use xrun_engine::{Sliding, Tensor};

use super::arguments::{Arguments, wrong};
use super::{Call, Rule, Table};
use crate::error::{Translated, unsupported};
use crate::value::Value;

pub const OPS: Table = &[
    ("conv1d conv2d", Rule::One(|call| convolution(call, false))),
    ("conv_transpose1d conv_transpose2d", Rule::One(|call| convolution(call, true))),
    ("convolution", Rule::One(|call| convolution(call, call.flag("transposed", false)?))),
];

const CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];

/// `[batch, channels, height, width]` for a shape with one or two `sides`, and perhaps no batch.
pub fn image_shape(shape: &[usize], sides: usize) -> Translated<[usize; 4]> {
    match (sides, shape) {
        (1, &[channels, length]) => Ok([1, channels, 1, length]),
        (1, &[batch, channels, length]) => Ok([batch, channels, 1, length]),
        (2, &[channels, height, width]) => Ok([1, channels, height, width]),
        (2, &[batch, channels, height, width]) => Ok([batch, channels, height, width]),
        _ => unsupported(format!("it takes sequences and images, not {shape:?}")),
    }
}

impl<'g> Value<'g> {
    /// As `[batch, height, width, channels]`.
    pub fn images(&self, sides: usize) -> Translated<Tensor<'g>> {
        Ok(self.reshape(&image_shape(self.shape(), sides)?).in_order(&CHANNELS_LAST))
    }

    pub fn from_images(images: Tensor<'g>, shape: &[usize]) -> Self {
        Value::arranged(images, &CHANNELS_LAST).reshape(shape)
    }
}

impl Arguments<'_> {
    /// A setting for the height and the width. A sequence's height gets the default.
    pub fn pair(&self, name: &str, sides: usize, default: usize) -> Translated<[usize; 2]> {
        match self.counts(name)?[..] {
            [] => Ok([default; 2]),
            [length] if sides == 1 => Ok([default, length]),
            [both] => Ok([both; 2]),
            [height, width] => Ok([height, width]),
            _ => Err(wrong(name, "one or two numbers")),
        }
    }
}

fn convolution<'g>(call: &Call<'_, 'g>, is_transposed: bool) -> Translated<Value<'g>> {
    let weight = call.value("weight")?;
    let sides = weight.rank().saturating_sub(2);
    let (x, [.., height, width]) = (call.x()?.images(sides)?, image_shape(weight.shape(), sides)?);
    let (size, dilation) = ([height, width], call.pair("dilation", sides, 1)?);
    let padding = match call.text("padding") {
        None => call.pair("padding", sides, 0)?.map(|padding| [padding; 2]),
        Some("same") => [0, 1]
            .map(|side| dilation[side] * (size[side] - 1))
            .map(|all| [all / 2, all.div_ceil(2)]),
        Some(_) => [[0; 2]; 2],
    };
    let sliding = Sliding::new(size, call.pair("stride", sides, 1)?, dilation, padding);
    let (weight, groups) = (weight.images(sides)?, call.count("groups", 1)?);
    let y = if is_transposed {
        let [.., height, width] = image_shape(call.shape(), sides)?;
        x.transposed_conv(weight, sliding, groups, [height, width])
    } else {
        x.grouped_conv(weight, sliding, groups)
    };
    let y = call.optional("bias")?.map_or(y, |bias| y + bias.vector());
    Ok(Value::from_images(y, call.shape()))
}
