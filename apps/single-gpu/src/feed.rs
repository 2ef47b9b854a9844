//! Where each step's inputs come from.

use anyhow::Result;
use xrun_engine::{Engine, Random};

pub trait Feed {
    /// Puts the next batch on the device, unless it is there already.
    fn advance(&mut self, engine: &mut Engine) -> Result<()>;

    /// Whether that is part of a step, and starts while the device works.
    fn is_timed(&self) -> bool {
        false
    }
}

/// Numbers drawn evenly, with mean zero and variance one.
pub fn noise(random: &mut Random, count: usize) -> Vec<f32> {
    (0..count).map(|_| (random.uniform() - 0.5) * 12f32.sqrt()).collect()
}
