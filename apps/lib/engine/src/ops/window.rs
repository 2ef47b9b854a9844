//! The window that convolutions and pools slide over an image.

use serde::{Deserialize, Serialize};

use super::rules::*;

/// A square window that slides over an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Window {
    /// Its side, in pixels.
    pub size: usize,
    /// Pixels between two positions.
    pub stride: usize,
    /// Pixels added on each side of the image; fewer than `size`.
    pub padding: usize,
}

impl Window {
    /// A window that moves one pixel at a time, padded so that an odd one keeps the image's size.
    pub fn square(size: usize) -> Window {
        Window { size, stride: 1, padding: size / 2 }
    }

    /// The same window with another stride.
    pub fn stride(self, stride: usize) -> Window {
        Window { stride, ..self }
    }

    /// The same window with no padding.
    pub fn unpadded(self) -> Window {
        Window { padding: 0, ..self }
    }

    /// How many positions the window takes along `length` pixels, if it fits at all.
    pub fn positions(self, length: usize) -> Option<usize> {
        let travel = (length + 2 * self.padding).checked_sub(self.size)?;
        Some(travel.checked_div(self.stride)? + 1)
    }

    /// The shape that it leaves of `x`, with `channels` values at each of its positions.
    pub(super) fn slide(self, x: Tensor, channels: usize) -> Option<Vec<usize>> {
        let [batch, height, width, _] = x.shape()[..] else { return None };
        let shape = vec![batch, self.positions(height)?, self.positions(width)?, channels];
        (self.padding < self.size).then_some(shape)
    }

    /// Checks that `y` has a pixel for each of its positions on `x`.
    pub(super) fn check(self, x: &View, y: &View) -> Check {
        let moves = self.padding < self.size && (1..=View::MOST_ELEMENTS).contains(&self.stride);
        require(moves, "a window needs a stride, and less padding than its size")?;
        let ([batch, height, width, _], [images, rows, columns, _]) = (shape(x)?, shape(y)?);
        let positions = [height, width].map(|length| self.positions(length));
        let fit = images == batch && positions == [Some(rows), Some(columns)];
        require(fit, "the images' shapes do not fit the window")
    }
}
