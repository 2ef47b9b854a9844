//! A window of any shape, for grouped convolutions and for pools.

use serde::{Deserialize, Serialize};

use super::Window;
use super::rules::*;

/// A rectangular window that slides over an image. Each pair is for the height, then the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sliding {
    /// How many taps it has.
    pub size: [usize; 2],
    /// Pixels between two positions.
    pub stride: [usize; 2],
    /// Pixels between two taps.
    pub dilation: [usize; 2],
    /// Pixels added before the image, and after it.
    pub padding: [[usize; 2]; 2],
}

impl Sliding {
    /// A window with these fields.
    pub fn new(
        size: [usize; 2],
        stride: [usize; 2],
        dilation: [usize; 2],
        padding: [[usize; 2]; 2],
    ) -> Sliding {
        Sliding { size, stride, dilation, padding }
    }

    /// How many positions it takes down and across an image, if it fits at all.
    pub fn positions(self, image: [usize; 2]) -> Option<[usize; 2]> {
        let along = |side: usize| {
            let ([before, after], dilation) = (self.padding[side], self.dilation[side]);
            let reach = self.size[side].checked_sub(1)?.checked_mul(dilation)?.checked_add(1)?;
            let padded = image[side].checked_add(before)?.checked_add(after)?;
            let steps = padded.checked_sub(reach)?.checked_div(self.stride[side])?;
            let largest = padded.max(dilation).max(self.stride[side]);
            (dilation > 0 && largest <= i32::MAX as usize).then_some(steps + 1)
        };
        Some([along(0)?, along(1)?])
    }

    /// The positions that it takes on `x`, if that is a batch of images.
    pub(super) fn slide(self, x: Tensor) -> Option<[usize; 2]> {
        let [_, height, width, _] = x.shape()[..] else { return None };
        self.positions([height, width])
    }

    /// The pixel under a tap along one side of this length, unless that is padding.
    #[inline(always)]
    pub(crate) fn pixel(self, side: usize, [at, tap]: [usize; 2], length: usize) -> Option<usize> {
        let padded = at * self.stride[side] + tap * self.dilation[side];
        padded.checked_sub(self.padding[side][0]).filter(|&pixel| pixel < length)
    }

    /// The same positions with as much padding after the image as before it, and the padding that
    /// the image itself must then be given.
    pub(super) fn symmetric(self, image: [usize; 2]) -> (Sliding, [[usize; 2]; 2]) {
        let mirrored = Sliding { padding: self.padding.map(|[before, _]| [before; 2]), ..self };
        if mirrored.positions(image) == self.positions(image) {
            return (mirrored, [[0; 2]; 2]);
        }
        let shared = self.padding.map(|[before, after]| before.min(after));
        let rest = [0, 1].map(|side| self.padding[side].map(|amount| amount - shared[side]));
        (Sliding { padding: shared.map(|amount| [amount; 2]), ..self }, rest)
    }

    /// The square window that this is, if any.
    pub(super) fn as_window(self) -> Option<Window> {
        let window =
            Window { size: self.size[0], stride: self.stride[0], padding: self.padding[0][0] };
        (Sliding::from(window) == self && window.padding < window.size).then_some(window)
    }
}

impl From<Window> for Sliding {
    fn from(Window { size, stride, padding }: Window) -> Sliding {
        Sliding::new([size; 2], [stride; 2], [1; 2], [[padding; 2]; 2])
    }
}

impl Tensor<'_> {
    /// A batch of images with more rows and columns of `value`.
    pub(super) fn pad_image(self, [rows, columns]: [[usize; 2]; 2], value: f32) -> Self {
        self.pad(Axis::WIDTH, columns, value).pad(Axis::HEIGHT, rows, value)
    }

    /// The height and width of a batch of images.
    pub(super) fn image_size(self) -> [usize; 2] {
        [Axis::HEIGHT, Axis::WIDTH].map(|axis| self.length(axis))
    }
}
