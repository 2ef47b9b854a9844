//! The arithmetic of batch, layer and group normalisation.

use xrun_engine::{Axis, Tensor};

use super::Variance;

/// Brings numbers to mean 0 and variance 1, then scales and shifts each channel.
#[derive(Clone, Copy)]
pub struct Normaliser<'g> {
    scale: Tensor<'g>,
    shift: Tensor<'g>,
    epsilon: f32,
}

impl<'g> Normaliser<'g> {
    /// The scale and the shift are `[channels]`. `epsilon` is added to a variance.
    pub fn new([scale, shift]: [Tensor<'g>; 2], epsilon: f32) -> Self {
        Normaliser { scale, shift, epsilon }
    }

    /// With a mean and a variance that are known.
    pub fn with_statistics(self, x: Tensor<'g>, [mean, variance]: [Tensor<'g>; 2]) -> Tensor<'g> {
        let gain = self.scale * (variance + self.epsilon).rsqrt();
        x * gain + (self.shift - mean * gain)
    }

    /// Over all axes but the last. It also gives the running mean and variance, moved towards this
    /// batch's by `momentum`.
    pub fn over_batch(
        self,
        x: Tensor<'g>,
        running: [Tensor<'g>; 2],
        momentum: f32,
        passes: Variance,
    ) -> (Tensor<'g>, [Tensor<'g>; 2]) {
        let channels = x.length(Axis::CHANNEL);
        let update = |mean: Tensor<'g>, variance: Tensor<'g>| {
            let count = (x.elements() / channels) as f32;
            let unbiased = variance * (count / (count - 1.0).max(1.0));
            [(running[0], mean), (running[1], unbiased)].map(|(old, seen)| {
                let seen = if seen.shape().len() == 1 { seen } else { seen.reshape(&[channels]) };
                old + (seen - old) * momentum
            })
        };
        let samples: Vec<_> = (0..).map(Axis).take(x.shape().len().saturating_sub(1)).collect();
        let is_mixed = x.graph().operand_type().is_half();
        match if is_mixed && passes == Variance::OnePass { Variance::Moments } else { passes } {
            Variance::TwoPass => {
                let mean = x.mean(&samples);
                let centred = x - mean;
                let variance = (centred * centred).mean(&samples);
                let updated = update(mean, variance);
                (self.of_centred(centred, variance), updated)
            }
            Variance::Moments => {
                let share = channels as f32 / x.elements() as f32;
                let [mean, square] = [x, x * x].map(|terms| terms.channel_sums() * share);
                let variance = (square - mean * mean).relu();
                (self.with_statistics(x, [mean, variance]), update(mean, variance))
            }
            Variance::OnePass => {
                let near = x - running[0];
                let [drift, square] = [near, near * near].map(|terms| terms.mean(&samples));
                let variance = (square - drift * drift).relu();
                let updated = update(running[0] + drift, variance);
                (self.with_statistics(near, [drift, variance]), updated)
            }
        }
    }

    /// Along the last axis.
    pub fn over_rows(self, x: Tensor<'g>) -> Tensor<'g> {
        let centred = x - x.row_mean();
        self.of_centred(centred, (centred * centred).row_mean())
    }

    /// Over each group of channels of each image.
    pub fn over_groups(self, x: Tensor<'g>, groups: usize) -> Tensor<'g> {
        let (batch, channels) = (x.length(Axis::BATCH), x.length(Axis::CHANNEL));
        let groups = [groups, channels / groups.max(1)];
        let [scale, shift] = [self.scale, self.shift].map(|each| each.reshape(&groups));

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
        let gain = scale * (variance + self.epsilon).rsqrt();
        let [gain, offset] =
            [gain, shift - mean * gain].map(|each| each.reshape(&[batch, 1, 1, channels]));
        x * gain + offset
    }

    fn of_centred(self, centred: Tensor<'g>, variance: Tensor<'g>) -> Tensor<'g> {
        centred * (variance + self.epsilon).rsqrt() * self.scale + self.shift
    }
}
