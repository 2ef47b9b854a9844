//! The command line of `train` and `infer`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use xrun_cli::{Hardware, Precision, rate, seconds, within};

use super::set::MOST_ROWS;
use super::workloads::Model;

/// The device counts steps in f32.
pub const MOST_STEPS: usize = 16_000_000;

#[derive(clap::Args)]
pub struct Training {
    #[command(flatten)]
    pub common: Common,
    /// The batches whose gradients make one step
    #[arg(long, default_value = "1")]
    pub accumulate: NonZeroUsize,
    /// The rate after the warm-up [default: the model's]
    #[arg(long, value_parser = rate)]
    pub rate: Option<f32>,
    /// Let the rate fall to zero in a straight line, in place of the model's own decay
    #[arg(long)]
    pub anneal: bool,
    /// Write the trained weights to this safetensors file
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// With 2, weight gradients and updates run beside the backward pass [default: the model's]
    #[arg(long, value_parser = within(1..=2))]
    pub streams: Option<usize>,
}

#[derive(clap::Args)]
pub struct Inference {
    #[command(flatten)]
    pub common: Common,
    /// A safetensors file, such as `train --save` writes [default: random weights]
    #[arg(long, value_name = "FILE")]
    pub weights: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Common {
    pub model: Model,
    /// [default: on a GPU, f16 for unet, bert and resnet50; otherwise f32]
    #[arg(long)]
    pub precision: Option<Precision>,
    /// The samples in each rank's batch [default: the model's]
    #[arg(long, value_parser = within(1..=1 << 20))]
    pub batch: Option<usize>,
    #[arg(long, default_value = "auto")]
    pub device: Hardware,
    /// The most steps to time. One more goes first, untimed
    #[arg(long, value_parser = within(1..=MOST_STEPS))]
    pub steps: Option<usize>,
    /// Stop once the timed steps have taken this long [default: 5, unless --steps is given]
    #[arg(long, value_parser = seconds)]
    pub seconds: Option<Duration>,
    /// Decides the first weights, the generated data and the dropout
    #[arg(long, default_value = "0")]
    pub seed: u64,
    /// Your own arrays: a folder of .npy files, or a safetensors file [default: generated data]
    #[arg(long, value_name = "PATH", conflicts_with_all = ["samples", "side"])]
    pub data: Option<PathBuf>,
    /// The samples to generate, which are used over and over [default: the model's]
    #[arg(long, value_parser = within(1..=MOST_ROWS))]
    pub samples: Option<usize>,
    /// Time each kernel of one more batch: write a Chrome trace for Perfetto, and print a table
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    #[command(flatten)]
    pub sizes: Sizes,
}

#[derive(clap::Args, Clone, Copy)]
#[command(next_help_heading = "Sizes, which are the full model's by default")]
pub struct Sizes {
    /// The channels of the first convolution, or the features of bert's and uno's layers
    #[arg(long, value_parser = within(1..=1 << 14))]
    pub width: Option<usize>,
    /// bert's layers
    #[arg(long, value_parser = within(1..=256))]
    pub layers: Option<usize>,
    /// The side of unet's and resnet50's images, or the tokens of bert's texts
    #[arg(long, value_parser = within(8..=4096))]
    pub side: Option<usize>,
    /// resnet50's classes, or bert's vocabulary
    #[arg(long, value_parser = within(2..=1 << 20))]
    pub classes: Option<usize>,
}
