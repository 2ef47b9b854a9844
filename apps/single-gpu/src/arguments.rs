//! The command line.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum, value_parser};
use xrun_cli::{Hardware, MathFlags, Precision, between};

use crate::model;

/// The values of `--data` that name no folder.
pub const RANDOM: &str = "random";
pub const DIGITS: &str = "digits";
/// The steps of a timing run, and how many of the slowest it leaves out.
pub const STEPS: usize = 53;
pub const DISCARD: usize = 3;

/// The flags that an export leaves no room for, and what to do instead.
const BUILT_IN_ONLY: [(&str, &str); 4] = [
    ("batch", "export the model with a batch of that size"),
    ("image", "export the model with images of that size"),
    ("norm", "call .eval() on the norms to freeze before exporting the model"),
    ("init_scale", "the model starts with the weights that it was exported with"),
];

/// Trains a network on one device, with ordinary or out-of-order backprop, and times it.
#[derive(Parser)]
#[command(version, mut_arg("precision", |it| it.value_parser(Precision::among(Precision::value_variants()))))]
pub struct Arguments {
    #[command(subcommand)]
    pub work: Work,

    /// Where to train: the first visible GPU, or all cores (RAYON_NUM_THREADS of them, if it is set)
    #[arg(long, global = true, value_enum, default_value_t = Hardware::Gpu)]
    pub device: Hardware,

    /// How a step's kernels are arranged and launched
    #[arg(long, global = true, value_enum, default_value_t = Schedule::Ooo)]
    pub schedule: Schedule,

    /// The most memory that `ooo` may use, as a multiple of what `base` does
    #[arg(long, global = true, default_value_t = 1.1, value_parser = between(1.0, 1000.0))]
    pub memory_cap: f64,

    /// Images per step
    #[arg(long, global = true, default_value_t = 32, value_parser = value_parser!(u32).range(1..=65_536))]
    pub batch: u32,

    /// The side of an image, in pixels
    #[arg(long, global = true, default_value_t = 224, value_parser = value_parser!(u32).range(32..=4096))]
    pub image: u32,

    /// `random`: one synthetic batch for every step. `digits`, for the built-in networks: the embedded
    /// handwritten digits. For `model`, a folder with NAME.npy for each argument of forward, and target.npy
    #[arg(long, global = true, default_value = RANDOM)]
    pub data: PathBuf,

    /// Where norm layers get their mean and variance
    #[arg(long, global = true, value_enum, default_value_t = Norm::Frozen)]
    pub norm: Norm,

    /// Start each weight with a variance of S over its fan-in, in place of Glorot's initialisation.
    /// With frozen norms, MobileNetV3's signal vanishes unless S is about 1.6
    #[arg(long, global = true, value_name = "S", value_parser = between(0.0, 100.0))]
    pub init_scale: Option<f64>,

    /// The learning rate
    #[arg(long, global = true, default_value_t = 1e-3, value_parser = between(0.0, 1e6))]
    pub rate: f64,

    /// Steps to run [default: 53, or one pass over a folder of data]
    #[arg(long, global = true, value_parser = value_parser!(u32).range(1..))]
    pub steps: Option<u32>,

    /// How many of the slowest steps the throughput leaves out [default: 3]
    #[arg(long, global = true)]
    discard: Option<u32>,

    /// Decides all that is random: first weights, generated data, the order of samples, dropout
    #[arg(long, global = true, default_value_t = 1)]
    pub seed: u64,

    #[command(flatten)]
    pub math: MathFlags,

    /// On a GPU, run each matmul and convolution that we have kernels for with our variant N (modulo
    /// how many there are) and its fused epilogue, even where cuBLAS or cuDNN is faster
    #[arg(long, global = true, value_name = "N")]
    pub kernel_variant: Option<usize>,

    /// Time each kernel of one more step: write a Chrome trace for Perfetto, and print a table
    #[arg(long, global = true, value_name = "FILE")]
    pub trace: Option<PathBuf>,
}

impl Arguments {
    pub fn from_command_line() -> Arguments {
        let command = Arguments::command();
        let is_built_in = |id: &str| BUILT_IN_ONLY.iter().any(|(flag, _)| *flag == id);
        let hidden = command.get_arguments().filter(|flag| is_built_in(flag.get_id().as_str()));
        let hidden: Vec<_> = hidden.map(|flag| flag.clone().hide(true)).collect();
        let mut command = command.mut_subcommand("model", |model| model.args(hidden));
        let matches = command.get_matches_mut();
        let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());

        let is_given = |id| matches.value_source(id) == Some(ValueSource::CommandLine);
        let is_named = [RANDOM, DIGITS].iter().any(|name| arguments.data.as_os_str() == *name);
        let mistake = match &arguments.work {
            Work::Model(_) => BUILT_IN_ONLY.iter().find(|(id, _)| is_given(id)).map(|(id, fix)| {
                format!("--{} is for the built-in networks; {fix}", id.replace('_', "-"))
            }),
            Work::Network(_) => (!is_named).then(|| {
                format!("--data must be {RANDOM} or {DIGITS}; only `model` takes a folder")
            }),
        };
        mistake.map_or(arguments, |text| command.error(ErrorKind::ArgumentConflict, text).exit())
    }

    /// The user's model, data and weights.
    pub fn files(&self) -> Vec<&PathBuf> {
        let Work::Model(model) = &self.work else { return Vec::new() };
        [&model.file, &self.data]
            .into_iter()
            .chain(&model.weights)
            .chain(&model.save)
            .chain(&model.output)
            .collect()
    }

    /// How many of so many steps the throughput leaves out.
    pub fn discard(&self, steps: usize, default: usize) -> Result<usize> {
        let discard = self.discard.map_or(default, |given| given as usize);
        ensure!(
            discard < steps,
            "--discard {discard} leaves none of --steps {steps} to time; lower it"
        );
        Ok(discard)
    }
}

#[derive(Subcommand)]
pub enum Work {
    #[command(flatten)]
    Network(Network),
    /// Your own model, from torch.export. With NETWORK_CONFIG set, it runs on that server's device
    Model(model::Options),
}

#[derive(Clone, Copy, Subcommand)]
pub enum Network {
    /// DenseNet-121
    Densenet {
        /// The channels that each layer adds
        #[arg(long, default_value_t = 24, value_parser = value_parser!(u32).range(1..=1024))]
        growth: u32,
    },
    /// MobileNetV3-Large
    #[command(alias = "mobilenet")]
    MobilenetV3 {
        /// The factor on every layer's width
        #[arg(long, default_value_t = 1.0, value_parser = between(0.01, 16.0))]
        alpha: f64,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Schedule {
    /// The usual order on one stream, launched kernel by kernel
    Base,
    /// The same, replayed as one CUDA graph
    Graph,
    /// A CUDA graph with weight gradients beside the rest, where a profile of the step finds room
    Ooo,
    /// The paper's order: one more stream, and DenseNet's fourth block deferred to the next step
    OooFixed,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Norm {
    /// Fixed statistics, with a trained scale and shift
    Frozen,
    /// Each batch's own statistics
    Batch,
}
