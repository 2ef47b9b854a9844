//! What convolutions and pools share: a window, and channels-last images for it to slide over.

use xrun_engine::{Sliding, Tensor};

use super::arguments::{Arguments, wrong};
use crate::error::{Translated, unsupported};
use crate::value::Value;

const CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];

/// How a window moves along one axis.
#[derive(Clone, Copy)]
pub struct Side {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Before and after.
    pub padding: [usize; 2],
}

impl Side {
    /// Tiles of this size.
    pub fn tiles(size: usize) -> Side {
        Side { size, stride: size, dilation: 1, padding: [0; 2] }
    }

    /// From a window's first element to its last.
    pub fn span(self) -> usize {
        self.size.saturating_sub(1) * self.dilation + 1
    }
}

/// The window of the last two sides. A sequence is an image of one row.
pub fn sliding(sides: &[Side]) -> Sliding {
    let pair = [1, 0].map(|back| sides.iter().rev().nth(back).copied().unwrap_or(Side::tiles(1)));
    let [size, stride, dilation] =
        [|it: Side| it.size, |it: Side| it.stride, |it: Side| it.dilation]
            .map(|part| pair.map(part));
    Sliding::new(size, stride, dilation, pair.map(|side| side.padding))
}

impl Arguments<'_> {
    /// A setting that is given once, or for each side.
    pub fn per_side(&self, name: &str, defaults: &[usize]) -> Translated<Vec<usize>> {
        match &self.counts(name)?[..] {
            [] => Ok(defaults.to_vec()),
            [all] => Ok(vec![*all; defaults.len()]),
            each if each.len() == defaults.len() => Ok(each.to_vec()),
            _ => Err(wrong(name, "one number, or one for each side")),
        }
    }

    pub fn sides(&self, sizes: &[usize], default_strides: &[usize]) -> Translated<Vec<Side>> {
        let [zeros, ones] = [0, 1].map(|default| vec![default; sizes.len()]);
        let (strides, dilations) =
            (self.per_side("stride", default_strides)?, self.per_side("dilation", &ones)?);
        let word = self.text("padding");
        let paddings = if word.is_some() { zeros } else { self.per_side("padding", &zeros)? };
        let sides = (0..sizes.len()).map(|at| {
            let side = Side {
                size: sizes[at],
                stride: strides[at],
                dilation: dilations[at],
                padding: [paddings[at]; 2],
            };
            let kept = [(side.span() - 1) / 2, side.span() / 2];
            if word == Some("same") { Side { padding: kept, ..side } } else { side }
        });
        Ok(sides.collect())
    }
}

impl<'g> Value<'g> {
    /// As `[batch, channels, …]` with so many sides. PyTorch lets the batch be left out.
    pub fn batched(&self, sides: usize) -> Translated<Self> {
        match (1..=3).contains(&sides) && (sides + 1..=sides + 2).contains(&self.rank()) {
            true => Ok(self.with_rank(sides + 2)),
            false => unsupported(format!("it cannot take a tensor of {:?}", self.shape())),
        }
    }

    /// A batch as `[batch, height, width, channels]`. All its sides but the last make the height.
    pub fn images(&self) -> Tensor<'g> {
        let (outer, sides) = self.shape().split_at(2);
        let (&width, rows) = sides.split_last().unwrap_or((&1, &[]));
        self.reshape(&[outer, &[rows.iter().product(), width]].concat()).in_order(&CHANNELS_LAST)
    }

    pub fn from_images(images: Tensor<'g>) -> Self {
        Value::arranged(images, &CHANNELS_LAST)
    }

    /// Applies an op on images to each plane of `[batch, channels, depth, height, width]`.
    pub fn on_planes(&self, op: impl FnOnce(Tensor<'g>) -> Tensor<'g>) -> Self {
        let planes = self.move_axis(2, 1);
        let (stack, plane) = planes.shape().split_at(2);
        let y = Value::from_images(op(planes
            .reshape(&[&[stack[0] * stack[1]], plane].concat())
            .images()));
        y.reshape(&y.shape_with(0, stack)).move_axis(1, 2)
    }
}
