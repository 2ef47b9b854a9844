//! The images and labels of each step.

use anyhow::Result;
use xrun_data::digits::{self, Digit};
use xrun_engine::{Engine, Random};

use super::{CHANNELS, CLASSES, IMAGES, LABELS};
use crate::arguments::{Arguments, DIGITS};
use crate::feed::{Feed, noise};

#[derive(Clone, Copy)]
enum Data {
    Random,
    Digits,
}

pub struct Batches {
    random: Random,
    batch: usize,
    side: usize,
    data: Data,
    is_written: bool,
    /// The digits that this epoch has not used yet.
    left: Vec<Digit>,
}

impl Batches {
    pub fn new(&Arguments { seed, batch, image, ref data, .. }: &Arguments) -> Batches {
        let data = if data.as_os_str() == DIGITS { Data::Digits } else { Data::Random };
        let (random, batch, side) = (Random::new(seed, "data"), batch as usize, image as usize);
        Batches { random, batch, side, data, is_written: false, left: Vec::new() }
    }

    pub fn description(&self) -> String {
        let source = match self.data {
            Data::Random => "synthetic (one random batch)",
            Data::Digits => "UCI handwritten digits",
        };
        format!("{source}, {0} images of {1}x{1}", self.batch, self.side)
    }
}

impl Feed for Batches {
    fn advance(&mut self, engine: &mut Engine) -> Result<()> {
        let Batches { random, batch, side, data, is_written, left } = self;
        let (images, labels): (Vec<f32>, Vec<i32>) = match data {
            Data::Random if std::mem::replace(is_written, true) => return Ok(()),
            Data::Random => {
                let pixels = noise(random, *batch * *side * *side * CHANNELS);
                (pixels, (0..*batch).map(|_| random.below(CLASSES) as i32).collect())
            }
            Data::Digits => {
                let draw = |_| {
                    if left.is_empty() {
                        *left = digits::load();
                    }
                    left.swap_remove(random.below(left.len()))
                };
                let drawn: Vec<Digit> = (0..*batch).map(draw).collect();
                let pixels = drawn.iter().flat_map(|digit| digit.image(*side, CHANNELS));
                (pixels.collect(), drawn.iter().map(|digit| i32::from(digit.label)).collect())
            }
        };
        engine.write(IMAGES, &images)?;
        Ok(engine.write(LABELS, &labels)?)
    }
}
