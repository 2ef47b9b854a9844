//! Batch, layer and group norms as layers.

use xrun_engine::{Axis, Init, Tensor};

use super::{Normaliser, Scope};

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
    /// In a mixed graph, which rounds away more than that saves, it means [`Variance::Moments`].
    OnePass,
    /// Both at once, about zero. Norms that read the same channels then share their sums, and a norm
    /// before a linear layer moves into its weights. A variance loses the digits by which the square of
    /// its mean exceeds it, which matters less than the rounding of TF32 or 16 bits.
    Moments,
}

impl<'g> Scope<'g> {
    /// Batch normalisation of an image, with a trained scale and shift.
    #[doc(alias = "batch_norm")]
    pub fn norm(&mut self, name: &str, x: Tensor<'g>) -> Tensor<'g> {
        let normaliser = self.normaliser(name, x, self.norm_epsilon);
        let stored = [("running_mean", 0.0), ("running_var", 1.0)].map(|(part, first)| {
            self.buffer(name, part, &[x.length(Axis::CHANNEL)], Init::Fill(first))
        });
        if self.norm == Norm::Frozen {
            return normaliser.with_statistics(x, stored);
        }
        let (y, updated) = normaliser.over_batch(x, stored, MOMENTUM, self.variance);
        stored.into_iter().zip(updated).for_each(|(stored, updated)| stored.assign(updated));
        y
    }

    /// Normalises along the last axis, with a trained scale and shift.
    pub fn layer_norm(&mut self, name: &str, x: Tensor<'g>, epsilon: f32) -> Tensor<'g> {
        self.normaliser(name, x, epsilon).over_rows(x)
    }

    /// Group normalisation of an image (Wu and He, 2018), with a trained scale and shift.
    pub fn group_norm(
        &mut self,
        name: &str,
        x: Tensor<'g>,
        groups: usize,
        epsilon: f32,
    ) -> Tensor<'g> {
        self.normaliser(name, x, epsilon).over_groups(x, groups)
    }

    /// With a scale and a shift for each channel of `x`, which at first change nothing.
    fn normaliser(&mut self, name: &str, x: Tensor<'g>, epsilon: f32) -> Normaliser<'g> {
        let affine = [("weight", 1.0), ("bias", 0.0)].map(|(part, first)| {
            self.parameter(name, part, &[x.length(Axis::CHANNEL)], Init::Fill(first))
        });
        Normaliser::new(affine, epsilon)
    }
}
