//! U-Net on images with one bright disc, which is the mask.

use anyhow::{Result, ensure};
use xrun_cli::Precision;
use xrun_engine::Tensor;
use xrun_models::unet;
use xrun_nn::{Optimiser, RateSchedule, Scope, dice_loss};

use super::{Column, Defaults, Length, Part, Values, Workload, between, draws};

pub struct Unet {
    pub features: usize,
    pub side: usize,
}

impl Workload for Unet {
    fn defaults(&self) -> Defaults {
        Defaults { precision: Precision::F16, batch: 16, samples: 128, streams: 1 }
    }

    fn columns(&self) -> Vec<Column> {
        let [height, width] = ["height", "width"].map(|name| Length::Named(name, self.side));
        vec![
            Column::new("images", &[height, width, Length::Fixed(3)], Values::Any),
            Column::new("masks", &[height, width], Values::Fractions),
        ]
    }

    fn check(&self, columns: &[Column]) -> Result<()> {
        let sides = &columns[0].shape()[..2];
        let fits = sides.iter().all(|side| side % 16 == 0);
        ensure!(fits, "the sides of `images` are {sides:?}, and must be multiples of 16");
        Ok(())
    }

    fn generate(&self, rows: usize, part: Part, seed: u64) -> Vec<Vec<f32>> {
        let (mut random, mut images, mut masks) = (draws(part, seed), Vec::new(), Vec::new());
        let places = || (0..self.side).map(|pixel| (pixel as f32 + 0.5) / self.side as f32);
        for _ in 0..rows {
            let [top, left] = [(); 2].map(|()| between(&mut random, 0.25, 0.75));
            let radius = between(&mut random, 0.1, 0.25);
            for (y, x) in places().flat_map(|y| places().map(move |x| (y - top, x - left))) {
                let inside = f32::from(y * y + x * x < radius * radius);
                images.extend([1.0, 0.5, 0.25].map(|tint| inside * tint + random.uniform() - 0.5));
                masks.push(inside);
            }
        }
        vec![images, masks]
    }

    fn predict<'g>(&self, net: &mut Scope<'g>, batch: &[Tensor<'g>]) -> Vec<Tensor<'g>> {
        vec![unet(net, batch[0], self.features)]
    }

    fn loss<'g>(&self, net: &mut Scope<'g>, batch: &[Tensor<'g>]) -> Tensor<'g> {
        let probabilities = unet(net, batch[0], self.features);
        dice_loss(probabilities, batch[1].reshape(&probabilities.shape()))
    }

    fn optimiser(&self, _: usize) -> (Optimiser, RateSchedule) {
        (Optimiser::ADAM, RateSchedule::constant(1e-4))
    }
}
