//! BraggNN on pseudo-Voigt peaks, whose centres are known.

use std::f32::consts::{LN_2, PI};

use anyhow::{Result, ensure};
use xrun_cli::Precision;
use xrun_engine::{Axis, Tensor};
use xrun_models::braggnn;
use xrun_nn::{Optimiser, RateSchedule, Scope, mean_squared_error};

use super::{Column, Defaults, Length, Part, Scorer, Sizes, Values, Workload, between, draws};

const SIDE: usize = 11;
/// Half a pixel within the brightest one, and a crop that is off by up to one more.
const LARGEST_SHIFT: f32 = 1.5;
/// The range of the noise, as a fraction of the peak's height.
const NOISE: f32 = 0.04;

pub struct Braggnn {
    channels: usize,
}

impl Braggnn {
    pub fn new(sizes: Sizes) -> Result<Braggnn> {
        let channels = sizes.width.unwrap_or(64);
        ensure!(channels.is_multiple_of(8), "braggnn's --width must be a multiple of 8");
        Ok(Braggnn { channels })
    }

    /// The centres, as fractions of the side. Each patch is first scaled to lie from 0 to 1.
    fn locate<'g>(&self, net: &mut Scope<'g>, patches: Tensor<'g>) -> Tensor<'g> {
        let count = patches.length(Axis::BATCH);
        let pixels = patches.reshape(&[count, SIDE * SIDE]);
        let [top, depth] = [pixels, -pixels].map(|x| x.detached_max(&[Axis::CHANNEL]));
        let scaled = (pixels + depth) / (top + depth).clamp(1e-30, f32::INFINITY);
        braggnn(net, scaled.reshape(&[count, SIDE, SIDE, 1]), self.channels)
    }
}

impl Workload for Braggnn {
    fn defaults(&self) -> Defaults {
        Defaults { precision: Precision::F32, batch: 512, samples: 64000, streams: 2 }
    }

    fn columns(&self) -> Vec<Column> {
        vec![
            Column::new("patches", &[Length::Fixed(SIDE); 2], Values::Any),
            Column::new("centres", &[Length::Fixed(2)], Values::Any),
        ]
    }

    fn generate(&self, rows: usize, part: Part, seed: u64) -> Vec<Vec<f32>> {
        let (mut random, mut patches, mut centres) = (draws(part, seed), Vec::new(), Vec::new());
        for _ in 0..rows {
            let mut pair = |low, high| [(); 2].map(|()| between(&mut random, low, high));
            let centre = pair(-LARGEST_SHIFT, LARGEST_SHIFT).map(|shift| (SIDE / 2) as f32 + shift);
            let (half_widths, [lorentzian, turn]) = (pair(0.8, 2.0), pair(0.0, 1.0));
            let (sine, cosine) = (turn * PI).sin_cos();
            for pixel in 0..SIDE * SIDE {
                let (x, y) = ((pixel % SIDE) as f32 - centre[0], (pixel / SIDE) as f32 - centre[1]);
                let along = (x * cosine + y * sine) / half_widths[0];
                let across = (y * cosine - x * sine) / half_widths[1];
                let square = along * along + across * across;
                let height =
                    lorentzian / (1.0 + square) + (1.0 - lorentzian) * (-LN_2 * square).exp();
                patches.push(height + NOISE * random.uniform());
            }
            centres.extend(centre);
        }
        vec![patches, centres]
    }

    fn predict<'g>(&self, net: &mut Scope<'g>, batch: &[Tensor<'g>]) -> Vec<Tensor<'g>> {
        vec![self.locate(net, batch[0]) * SIDE as f32]
    }

    fn loss<'g>(&self, net: &mut Scope<'g>, batch: &[Tensor<'g>]) -> Tensor<'g> {
        mean_squared_error(self.locate(net, batch[0]), batch[1] / SIDE as f32)
    }

    fn optimiser(&self, _: usize) -> (Optimiser, RateSchedule) {
        (Optimiser::ADAM, RateSchedule::constant(3e-4))
    }

    fn scorer(&self) -> Option<Scorer> {
        Some(distances)
    }
}

fn distances(found: &[f32], centres: &[f32]) -> String {
    let pairs = found.chunks(2).zip(centres.chunks(2));
    let mut distances: Vec<_> = pairs.map(|(a, b)| (a[0] - b[0]).hypot(a[1] - b[1])).collect();
    distances.sort_by(f32::total_cmp);
    let count = distances.len();
    let median = (distances[(count - 1) / 2] + distances[count / 2]) / 2.0;
    let most = distances[(count * 95).div_ceil(100) - 1];
    format!("median {median:.4} pixels, 95% within {most:.4}")
}

#[test]
fn the_error_is_the_distance_in_the_plane() {
    let (found, centres) = ([5.3, 5.4, 4.0, 6.0, 1.0, 1.0], [5.0, 5.0, 4.0, 6.1, 1.0, 3.0]);
    assert_eq!(distances(&found, &centres), "median 0.5000 pixels, 95% within 2.0000");
}
