//! Which pixels a sliding window ties together, for the kernels that keep channels apart.

use crate::device::View;
use crate::kernel::Window;

/// Along one axis, place `tap` of the window at position `y` lies on pixel `x` of the image.
#[derive(Clone, Copy)]
pub struct Link {
    pub x: usize,
    pub tap: usize,
    pub y: usize,
}

/// A window, the images `x` that it slides over, and the images `y` of its positions.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub window: Window,
    pub batch: usize,
    /// Height and width.
    pub x: [usize; 2],
    /// Height and width.
    pub y: [usize; 2],
}

impl Geometry {
    pub fn new(window: Window, x: &View, y: &View) -> Geometry {
        let size = |image: &View| [image.shape[1], image.shape[2]];
        Geometry { window, batch: x.shape[0], x: size(x), y: size(y) }
    }

    pub fn taps(&self) -> usize {
        self.window.size * self.window.size
    }

    pub fn x_pixels(&self) -> usize {
        self.x[0] * self.x[1]
    }

    pub fn y_pixels(&self) -> usize {
        self.y[0] * self.y[1]
    }

    /// The links of the rows and of the columns, in as many lists as `groups` says. Given the axis
    /// and a link, `entry` picks the list and what to put in it. Links to padding are left out.
    pub fn links<T>(
        &self,
        groups: [usize; 2],
        entry: impl Fn(usize, Link) -> (usize, T),
    ) -> [Vec<Vec<T>>; 2] {
        let Window { size, stride, padding } = self.window;
        [0, 1].map(|axis| {
            let mut lists: Vec<_> = (0..groups[axis]).map(|_| Vec::new()).collect();
            for (y, tap) in (0..self.y[axis]).flat_map(|y| (0..size).map(move |tap| (y, tap))) {
                let x = (y * stride + tap).wrapping_sub(padding);
                if x < self.x[axis] {
                    let (group, value) = entry(axis, Link { x, tap, y });
                    lists[group].push(value);
                }
            }
            lists
        })
    }
}
