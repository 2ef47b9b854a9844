//! Changes the length of an axis by pooling or interpolation, with PyTorch's rules for the places.

use super::rules::*;
use super::sparse::Row;

/// How [`Tensor::resample`] finds each new element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resampling {
    /// The mean of the elements that it overlaps, as in adaptive average pooling.
    Average,
    /// The element under its start.
    Nearest,
    /// The element under its centre.
    NearestExact,
    /// A line through two neighbours.
    Linear {
        /// Whether the first and last elements' centres line up, rather than their outer edges.
        align_corners: bool,
    },
    /// Keys's cubic convolution of four neighbours, with `a` = -0.75.
    Cubic {
        /// As for `Linear`.
        align_corners: bool,
    },
}

impl Tensor<'_> {
    /// This tensor with another `length` along `axis`. `scale` is the new length over the old one
    /// before it was rounded down; averages and aligned corners take no notice of it.
    #[doc(alias = "interpolate", alias = "upsample", alias = "adaptive_avg_pool")]
    pub fn resample(self, axis: Axis, length: usize, how: Resampling, scale: Option<f64>) -> Self {
        let (shape, old) = (self.shape(), self.length(axis));
        let Some(index) = axis.index(shape.len()) else {
            return self.graph.fail(format!("resample: {shape:?} has no axis {}", axis.0));
        };
        if let Some(scale) = scale.filter(|scale| !(scale.is_finite() && *scale > 0.0)) {
            return self.graph.fail(format!("resample: a scale of {scale} is not above zero"));
        }
        if how == Resampling::Average && length == 1 {
            return self.mean(&[axis]);
        } else if length == old && scale.is_none() {
            return self;
        }
        // In f32, since a place that rounds the other way is another element.
        let step = scale.map_or(old as f32 / length as f32, |scale| scale.recip() as f32);
        let rows = (0..length).map(|at| how.row(at, [old, length], step));
        self.sparse_matmul("resample", index, rows)
    }
}

impl Resampling {
    /// The terms of new element number `at`, where new ones are `step` old ones apart.
    fn row(self, at: usize, [old, new]: [usize; 2], step: f32) -> Row {
        let centre = |align_corners: bool| match align_corners {
            true if new == 1 => 0.0,
            true => (old - 1) as f32 / (new - 1) as f32 * at as f32,
            false => step * (at as f32 + 0.5) - 0.5,
        };
        // A place past either end means that end.
        let term = |place: f32, weight: f32| ((place as usize).min(old - 1), weight);
        let mut row = match self {
            Resampling::Average => {
                let places = at * old / new..((at + 1) * old).div_ceil(new);
                let weight = (places.len() as f32).recip();
                places.map(|place| (place, weight)).collect()
            }
            Resampling::Nearest | Resampling::Linear { .. } if new == old => vec![(at, 1.0)],
            Resampling::Nearest if new == 2 * old => vec![(at / 2, 1.0)],
            Resampling::Nearest => vec![term(at as f32 * step, 1.0)],
            Resampling::NearestExact => vec![term((at as f32 + 0.5) * step, 1.0)],
            Resampling::Linear { align_corners } => {
                let place = centre(align_corners).max(0.0);
                vec![term(place, 1.0 - place.fract()), term(place.floor() + 1.0, place.fract())]
            }
            Resampling::Cubic { align_corners } => {
                let place = centre(align_corners);
                let neighbours = [-1.0, 0.0, 1.0, 2.0].map(|shift| place.floor() + shift);
                neighbours.map(|other| term(other, cubic((place - other).abs()))).into()
            }
        };
        row.retain(|&(_, weight)| weight != 0.0);
        row
    }
}

/// The weight of a neighbour that is at most two elements away.
fn cubic(distance: f32) -> f32 {
    const A: f32 = -0.75;
    if distance <= 1.0 {
        ((A + 2.0) * distance - (A + 3.0)) * distance * distance + 1.0
    } else {
        A * (((distance - 5.0) * distance + 8.0) * distance - 4.0)
    }
}
