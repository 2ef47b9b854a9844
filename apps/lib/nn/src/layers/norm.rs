//! Batch, layer and group normalisation.

use xrun_engine::{Axis, Init, Tensor};

use super::Scope;

/// How far one batch moves the running statistics.
const MOMENTUM: f32 = 0.1;

/// Where a batch norm gets its mean and variance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norm {
    /// From its stored statistics, so that only its scale and shift are trained.
    Frozen,
    /// From the batch, which also updates the stored statistics.
    Batch,
}

/// How a batch norm finds the mean and variance of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Variance {
    /// The mean, and then the squares about it.
    TwoPass,
    /// Both at once, which saves a pass over the images in each direction. The squares are taken
    /// about the running mean, so that little is lost when the mean's own square is taken off.
    OnePass,
}

impl<'g> Scope<'g> {
    /// Batch normalisation of an image, with a trained scale and shift.
    #[doc(alias = "batch_norm")]
    pub fn norm(&mut self, name: &str, x: Tensor<'g>) -> Tensor<'g> {
        let shape = [x.length(Axis::CHANNEL)];
        let [scale, shift] = self.affine(name, x);
        let stored_mean = self.buffer(name, "running_mean", &shape, Init::Fill(0.0));
        let stored_variance = self.buffer(name, "running_var", &shape, Init::Fill(1.0));
        let normalise = |x: Tensor<'g>, mean: Tensor<'g>, variance: Tensor<'g>| {
            let gain = scale * (variance + self.norm_epsilon).rsqrt();
            x * gain + (shift - mean * gain)
        };
        if self.norm == Norm::Frozen {
            return normalise(x, stored_mean, stored_variance);
        }

        let remember = |mean: Tensor<'g>, variance: Tensor<'g>| {
            let count = (x.elements() / shape[0]) as f32;
            let unbiased = variance * (count / (count - 1.0).max(1.0));
            for (stored, seen) in [(stored_mean, mean), (stored_variance, unbiased)] {
                stored.assign(stored + (seen.reshape(&shape) - stored) * MOMENTUM);
            }
        };
        let pixels = [Axis::BATCH, Axis::HEIGHT, Axis::WIDTH];
        match self.variance {
            Variance::TwoPass => {
                let mean = x.mean(&pixels);
                let centred = x - mean;
                let variance = (centred * centred).mean(&pixels);
                remember(mean, variance);
                centred * (variance + self.norm_epsilon).rsqrt() * scale + shift
            }
            Variance::OnePass => {
                let near = x - stored_mean;
                let [drift, square] = [near, near * near].map(|terms| terms.mean(&pixels));
                let variance = (square - drift * drift).relu();
                remember(stored_mean + drift, variance);
                normalise(near, drift, variance)
            }
        }
    }

    /// Normalises along the last axis, with a trained scale and shift.
    pub fn layer_norm(&mut self, name: &str, x: Tensor<'g>, epsilon: f32) -> Tensor<'g> {
        let [scale, shift] = self.affine(name, x);
        let centred = x - x.row_mean();
        let variance = (centred * centred).row_mean();
        centred * (variance + epsilon).rsqrt() * scale + shift
    }

    /// Group normalisation of an image (Wu and He, 2018), with a trained scale and shift.
    pub fn group_norm(
        &mut self,
        name: &str,
        x: Tensor<'g>,
        groups: usize,
        epsilon: f32,
    ) -> Tensor<'g> {
        let (batch, channels) = (x.length(Axis::BATCH), x.length(Axis::CHANNEL));
        let groups = [groups, channels / groups.max(1)];
        let [scale, shift] = self.affine(name, x).map(|each| each.reshape(&groups));

        // Passes over the image keep its channels apart, as the engine does those fastest. Channels
        // are then pooled: a group's variance is that within them plus that between their means.
        let pixels = [Axis::HEIGHT, Axis::WIDTH];
        let count = (x.length(Axis::HEIGHT) * x.length(Axis::WIDTH)) as f32;
        let sums = x.sum(&pixels);
        let centred = x - sums * count.recip();
        let [means, within] = [sums, (centred * centred).sum(&pixels)]
            .map(|sums| sums.reshape(&[batch, groups[0], groups[1]]) * count.recip());

        let mean = means.mean(&[Axis::CHANNEL]);
        let between = means - mean;
        let variance = (within + between * between).mean(&[Axis::CHANNEL]);
        let gain = scale * (variance + epsilon).rsqrt();
        let [gain, offset] =
            [gain, shift - mean * gain].map(|each| each.reshape(&[batch, 1, 1, channels]));
        x * gain + offset
    }

    /// A scale and a shift for each channel of `x`, which at first change nothing.
    fn affine(&mut self, name: &str, x: Tensor<'g>) -> [Tensor<'g>; 2] {
        [("weight", 1.0), ("bias", 0.0)].map(|(part, first)| {
            self.parameter(name, part, &[x.length(Axis::CHANNEL)], Init::Fill(first))
        })
    }
}
