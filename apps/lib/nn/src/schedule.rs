//! The learning rate, over fractions of a run, so that a short run has the shape of a long one.

use std::f32::consts::FRAC_PI_2;

use xrun_engine::Tensor;

/// A straight line from `start` to `rate`, and then a decay.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(alias = "lr_scheduler")]
pub struct RateSchedule {
    /// The rate before the first update.
    pub start: f32,
    /// The rate that the warm-up leads to.
    pub rate: f32,
    /// The fraction of the run that the warm-up takes, from 0 up to 1.
    pub warm_up: f32,
    /// The line takes at least this many updates, so a very short run stays below `rate`.
    pub shortest_warm_up: u32,
    /// What follows the warm-up.
    pub decay: RateDecay,
}

/// How the rate falls between the warm-up and the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RateDecay {
    /// It stays.
    None,
    /// In a straight line to zero.
    Linear,
    /// Along half a cosine wave to zero.
    Cosine,
}

impl RateSchedule {
    /// One rate throughout.
    pub fn constant(rate: f32) -> RateSchedule {
        RateSchedule { start: 0.0, rate, warm_up: 0.0, shortest_warm_up: 0, decay: RateDecay::None }
    }

    /// The rate after `done` of `length` updates.
    pub(super) fn rate<'g>(&self, done: Tensor<'g>, length: Tensor<'g>) -> Tensor<'g> {
        let warm_up = length * self.warm_up;
        let line = warm_up.clamp(self.shortest_warm_up.max(1) as f32, f32::INFINITY);
        let rate = ((done + 1.0) / line).clamp(0.0, 1.0) * (self.rate - self.start) + self.start;
        let progress = ((done - warm_up) / (length - warm_up)).clamp(0.0, 1.0);
        match self.decay {
            RateDecay::None => rate,
            RateDecay::Linear => rate * (-progress + 1.0),
            RateDecay::Cosine => {
                let root = cosine(progress * FRAC_PI_2);
                rate * root * root
            }
        }
    }
}

/// By Taylor's series, which is within 5e-7 up to a right angle.
fn cosine(angle: Tensor) -> Tensor {
    let one = angle.graph().constant(1.0);
    [90.0, 56.0, 30.0, 12.0, 2.0].iter().fold(one, |rest, &term| one - angle * angle / term * rest)
}

/// Halves the rate whenever the loss has stopped falling.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "ReduceLROnPlateau")]
pub struct Plateau {
    patience: u32,
    floor: f32,
    best: f32,
    flat_epochs: u32,
    factor: f32,
}

impl Plateau {
    /// It acts after `patience` epochs with no new best, and never goes below `floor` times the rate.
    pub fn new(patience: u32, floor: f32) -> Plateau {
        Plateau { patience, floor, best: f32::INFINITY, flat_epochs: 0, factor: 1.0 }
    }

    /// The factor on the rate after an epoch with this loss.
    pub fn after(&mut self, loss: f32) -> f32 {
        self.flat_epochs = if loss < self.best { 0 } else { self.flat_epochs + 1 };
        self.best = self.best.min(loss);
        if self.flat_epochs >= self.patience {
            (self.factor, self.flat_epochs) = ((self.factor * 0.5).max(self.floor), 0);
        }
        self.factor
    }
}
