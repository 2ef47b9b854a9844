//! What sets each model's runs apart: its data, its loss and its optimiser.

mod bert;
mod braggnn;
mod resnet;
mod unet;
mod uno;

use std::fmt;

use anyhow::{Result, ensure};
use xrun_cli::Precision;
use xrun_engine::{Random, Tensor};
use xrun_nn::{Optimiser, Plateau, RateSchedule, Scope};

use super::arguments::Sizes;
use super::set::{Column, Length, Part, Values};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Model {
    /// U-Net, which outlines tumours in images
    Unet,
    /// BERT-large, with its two pre-training tasks
    Bert,
    /// ResNet-50 v1.5, which classifies images
    Resnet50,
    /// BraggNN, which locates X-ray diffraction peaks
    Braggnn,
    /// CANDLE Uno, which predicts how tumour cells respond to drugs
    Uno,
}

pub struct Defaults {
    /// On a GPU.
    pub precision: Precision,
    pub batch: usize,
    pub samples: usize,
    /// On a GPU. A second stream pays where kernels are too small to fill it.
    pub streams: usize,
}

/// Puts the error of predictions, against their targets, into words.
pub type Scorer = fn(&[f32], &[f32]) -> String;

pub trait Workload {
    fn defaults(&self) -> Defaults;

    /// The inputs, and then the targets. A batch has one tensor for each.
    fn columns(&self) -> Vec<Column>;

    /// How many of the columns inference needs.
    fn inputs(&self) -> usize {
        1
    }

    /// Refuses lengths that the model cannot take.
    fn check(&self, _columns: &[Column]) -> Result<()> {
        Ok(())
    }

    /// The values of each column, for samples that can be learnt.
    fn generate(&self, rows: usize, part: Part, seed: u64) -> Vec<Vec<f32>>;

    fn predict<'g>(&self, net: &mut Scope<'g>, batch: &[Tensor<'g>]) -> Vec<Tensor<'g>>;

    fn loss<'g>(&self, net: &mut Scope<'g>, batch: &[Tensor<'g>]) -> Tensor<'g>;

    /// For steps of so many samples.
    fn optimiser(&self, samples: usize) -> (Optimiser, RateSchedule);

    fn plateau(&self) -> Option<Plateau> {
        None
    }

    /// It compares the first output with the first target. A model that has one holds samples out.
    fn scorer(&self) -> Option<Scorer> {
        None
    }
}

impl Model {
    pub fn workload(self, sizes: Sizes) -> Result<Box<dyn Workload>> {
        use Model::{Bert, Braggnn, Resnet50, Unet, Uno};
        for (flag, size, models) in [
            ("--layers", sizes.layers, &[Bert][..]),
            ("--side", sizes.side, &[Unet, Bert, Resnet50]),
            ("--classes", sizes.classes, &[Bert, Resnet50]),
        ] {
            ensure!(size.is_none() || models.contains(&self), "{self} has no {flag}; leave it out");
        }
        let Sizes { width, side, classes, .. } = sizes;
        Ok(match self {
            Unet => {
                Box::new(unet::Unet { features: width.unwrap_or(32), side: side.unwrap_or(256) })
            }
            Bert => Box::new(bert::Bert::new(sizes)?),
            Resnet50 => Box::new(resnet::Resnet {
                width: width.unwrap_or(64),
                side: side.unwrap_or(224),
                classes: classes.unwrap_or(1000),
            }),
            Braggnn => Box::new(braggnn::Braggnn::new(sizes)?),
            Uno => Box::new(uno::Uno { width: width.unwrap_or(1000) }),
        })
    }
}

impl fmt::Display for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The numbers from which a part's samples are made.
fn draws(part: Part, seed: u64) -> Random {
    Random::new(seed, if part == Part::Training { "training samples" } else { "held-out samples" })
}

fn between(random: &mut Random, low: f32, high: f32) -> f32 {
    low + random.uniform() * (high - low)
}
