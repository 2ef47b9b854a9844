//! The flags of `model`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{ValueEnum, value_parser};
use xrun_cli::between;
use xrun_nn::{Exempt, Optimiser};

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct Options {
    /// What torch.export.save wrote
    #[arg(value_name = "FILE.pt2")]
    pub file: PathBuf,

    /// Start from this state_dict(), such as one from --save, in place of the export's own
    #[arg(long, value_name = "FILE.safetensors")]
    pub weights: Option<PathBuf>,

    /// Run the forward pass alone, with stored statistics and no dropout
    #[arg(long, conflicts_with_all = ["optimiser", "momentum", "weight_decay", "save", "shuffle", "epochs"])]
    pub infer: bool,

    /// Write the output for every sample of --data
    #[arg(long, value_name = "FILE.npy", requires = "infer")]
    pub output: Option<PathBuf>,

    /// Which of the model's outputs to use [default: `logits`, or else the first with axes. For
    /// --loss output, `loss`, or else the first with none]
    #[arg(long, value_name = "NAME")]
    pub output_name: Option<String>,

    /// What to minimise
    #[arg(long, value_enum, default_value_t = Loss::CrossEntropy)]
    pub loss: Loss,

    /// How gradients move the weights
    #[arg(long, alias = "optimizer", value_enum, default_value_t = Algorithm::Sgd)]
    optimiser: Algorithm,

    /// SGD's momentum [default: 0]
    #[arg(long, value_parser = between(0.0, 1.0))]
    momentum: Option<f64>,

    /// As in PyTorch's optimiser of that name [default: 0 for sgd, 0.01 for adamw]
    #[arg(long, value_parser = between(0.0, 1e3))]
    weight_decay: Option<f64>,

    /// Passes over --data, in place of --steps
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    pub epochs: Option<u32>,

    /// Take the samples of --data in another order in each pass
    #[arg(long)]
    pub shuffle: bool,

    /// Write the trained state, for load_state_dict
    #[arg(long, value_name = "FILE.safetensors")]
    pub save: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Loss {
    /// Against class numbers, of which -100 is ignored. Classes are on the last axis, or on axis 1 of four or more
    CrossEntropy,
    /// The mean squared error
    Mse,
    /// The loss that the model returns
    Output,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Algorithm {
    /// torch.optim.SGD
    Sgd,
    /// torch.optim.AdamW
    Adamw,
}

impl Options {
    pub fn optimiser(&self) -> Result<Optimiser> {
        let (optimiser, decay) = match (self.optimiser, self.momentum) {
            (Algorithm::Sgd, None | Some(0.0)) => (Optimiser::SGD, 0.0),
            (Algorithm::Sgd, Some(momentum)) => (Optimiser::momentum(momentum as f32), 0.0),
            (Algorithm::Adamw, momentum) => {
                ensure!(momentum.is_none(), "--momentum is for --optimiser sgd; leave it out");
                (Optimiser::ADAM, 0.01)
            }
        };
        Ok(optimiser.weight_decay(self.weight_decay.unwrap_or(decay) as f32, Exempt::Nothing))
    }
}
