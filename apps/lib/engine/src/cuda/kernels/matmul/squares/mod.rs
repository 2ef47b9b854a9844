//! Narrow convolutions on Hopper, which take their images in squares, as `square.cu` says.

pub mod outputs;
pub mod weights;

use super::problem::{Images, Problem};
use crate::cuda::kernels::spec::Chip;

const SOURCE: &str = include_str!("square.cu");
/// That of a square.
const SIDE: usize = 8;

/// Those of a problem whose first factor can be fetched in squares, for a window of one size.
fn images(problem: &Problem, size: usize, chip: Chip) -> Option<&Images> {
    let (images, [first, _]) = (problem.images.as_ref()?, problem.factors);
    let fits = (images.window.size, images.window.stride) == (size, 1) && first.is_aligned;
    (chip.has_warpgroups() && fits).then_some(images)
}

/// The side of a square with its halo.
fn span(images: &Images) -> usize {
    SIDE + images.window.size - 1
}

fn count(Images { walked, .. }: &Images) -> usize {
    walked[0] * walked[1].div_ceil(SIDE) * walked[2].div_ceil(SIDE)
}

/// Whether it is a convolution whose pixels fill at least two thirds of its squares.
pub fn are_well_filled(problem: &Problem) -> bool {
    let pixels = |images: &Images| images.walked[..3].iter().product::<usize>();
    problem.images.as_ref().is_some_and(|it| 3 * pixels(it) >= 2 * count(it) * SIDE * SIDE)
}
