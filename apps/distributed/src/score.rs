//! Sums over minibatches, and CNTK's way of printing them.

use std::fmt;
use std::ops::AddAssign;

use anyhow::Result;
use xrun_engine::{Axis, Engine, Tensor};
use xrun_mpi::World;
use xrun_nn::SampleMetrics;

#[derive(Clone, Copy, Default)]
pub struct Score {
    pub loss: f64,
    pub errors: f64,
    pub samples: f64,
    pub minibatches: f64,
}

impl Score {
    /// Makes a graph store the sums of its metrics under `name`, and gives that of the loss.
    /// `counted` is 1 for each sample, and 0 for the padding that fills a short minibatch.
    pub fn record<'g>(name: &str, metrics: SampleMetrics<'g>, counted: Tensor<'g>) -> Tensor<'g> {
        let sums = [metrics.loss * counted, metrics.error * counted, counted];
        let sums = sums.map(|values| values.sum(&[Axis::BATCH]));
        counted.graph().output(name, Tensor::concat(&sums, Axis::CHANNEL));
        sums[0]
    }

    /// What the last step stored under `name`.
    pub fn read(engine: &mut Engine, name: &str) -> Result<Score> {
        let sums = engine.read::<f32>(name)?;
        let [loss, errors, samples] = [0, 1, 2].map(|index| sums[index].into());
        Ok(Score { loss, errors, samples, minibatches: 1.0 })
    }

    /// The sum of every rank's score.
    pub fn over(self, world: &World) -> Result<Score> {
        let mut sums = [self.loss, self.errors, self.samples, self.minibatches];
        world.all_reduce_sum(&mut sums)?;
        let [loss, errors, samples, minibatches] = sums;
        Ok(Score { loss, errors, samples, minibatches })
    }

    pub fn mean_loss(self) -> f64 {
        self.loss / self.samples.max(1.0)
    }

    pub fn percent_wrong(self) -> f64 {
        100.0 * self.errors / self.samples.max(1.0)
    }

    pub fn metric(self) -> String {
        format!("metric = {:.2}% * {};", self.percent_wrong(), self.samples)
    }
}

impl AddAssign for Score {
    fn add_assign(&mut self, other: Score) {
        self.loss += other.loss;
        self.errors += other.errors;
        self.samples += other.samples;
        self.minibatches += other.minibatches;
    }
}

impl fmt::Display for Score {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "loss = {:.6} * {}, {}", self.mean_loss(), self.samples, self.metric())
    }
}
