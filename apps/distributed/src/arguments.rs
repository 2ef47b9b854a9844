//! The command line. Its short flags are CNTK's.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Arg, Args, Parser, ValueEnum, value_parser};
use xrun_cli::{Hardware, Precision, rate, within};
use xrun_models::ConvnetSize;
use xrun_nn::{MomentForm, Optimiser};
use xrun_train::Method;

/// Long flags that CNTK's scripts spell with one dash.
const ONE_DASH: [&str; 4] = ["-datadir", "-outputdir", "-device", "-cvfreq"];
const MOST_SAMPLES: u64 = 1 << 40;

/// Trains on the ranks that mpiexec or srun starts, or as one rank without them.
#[derive(Parser)]
#[command(version, rename_all = "snake_case")]
pub enum Command {
    /// Train a GAN on IDX images, and draw its samples. -m counts over all ranks
    #[command(mut_args(defaults(&[("minibatch", "1024"), ("epoch_size", "307200"), ("rate", "0.01")])))]
    Gan(Training),
    /// Fail on rank 0 while the others wait for it; the job must end
    #[command(alias = "finalize-with-exception")]
    FinalizeWithException(Placement),
    /// Check that two learners of one model each count the samples of all ranks
    #[command(alias = "sample-count")]
    SampleCount(Placement),
    /// Train an LSTM on HTK speech features with truncated BPTT. -m counts frames over all ranks
    #[command(alias = "htk-lstm-truncated")]
    #[command(mut_args(defaults(&[("minibatch", "640"), ("rate", "0.003")])))]
    HtkLstmTruncated {
        #[command(flatten)]
        training: Training,
        #[command(flatten)]
        network: Lstm,
    },
    /// Train CNTK's convolutional net on CIFAR-10. -m counts on each rank
    #[command(alias = "cifar-block-momentum")]
    #[command(mut_args(defaults(&[("minibatch", "64"), ("rate", "0.001")])))]
    CifarBlockMomentum(Training),
    /// Train a convolutional net of any size on IDX or CIFAR-10 images. -m counts on each rank
    #[command(mut_args(defaults(&[("minibatch", "64"), ("optimiser", "sgd"), ("rate", "0.02")])))]
    Images {
        #[command(flatten)]
        training: Training,
        /// How the images are stored
        #[arg(long, value_enum, default_value_t = Format::Idx)]
        format: Format,
        #[command(flatten)]
        network: Convnet,
    },
    /// Write small data sets in the three formats
    Prepare {
        /// The folder to write to, and to give as -datadir afterwards
        folder: PathBuf,
    },
}

impl Command {
    pub fn from_command_line() -> Command {
        Command::parse_from(xrun_cli::with_two_dashes(&ONE_DASH))
    }
}

#[derive(Args)]
pub struct Placement {
    /// -1 or cpu; gpu, to spread a node's ranks over its GPUs; one GPU's number; or auto. Also -device
    #[arg(long, default_value = "auto", allow_negative_numbers = true, value_parser = device)]
    pub device: (Hardware, Option<usize>),

    /// The arithmetic
    #[arg(long, default_value = "f32", value_parser = Precision::among(&[Precision::F32]))]
    pub precision: Precision,

    /// Each rank's threads on the CPU [default: its cores, divided among the ranks that share them]
    #[arg(long, value_parser = within(1..=1024))]
    pub threads: Option<usize>,
}

#[derive(Args)]
pub struct Training {
    /// The folder with the data; `prepare` writes one. Also -datadir
    #[arg(long, value_name = "FOLDER")]
    pub datadir: PathBuf,

    /// The folder for the checkpoint and any picture. Also -outputdir
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    pub outputdir: PathBuf,

    #[command(flatten)]
    pub placement: Placement,

    /// Epochs to train for, those in the checkpoint included
    #[arg(short = 'n', long, default_value_t = 1, value_parser = value_parser!(u64).range(1..=1 << 20))]
    pub epochs: u64,

    /// Samples in a minibatch
    #[arg(short, long, value_name = "SAMPLES", value_parser = within(1..=1 << 20))]
    pub minibatch: usize,

    /// Samples in an epoch, over all ranks; with no default, the whole training set
    #[arg(short, long, value_name = "SAMPLES", value_parser = value_parser!(u64).range(1..=MOST_SAMPLES))]
    pub epoch_size: Option<u64>,

    /// Bits sent for each value of the gradient
    #[arg(short = 'q', long, value_enum, default_value_t = Bits::Whole)]
    bits: Bits,

    /// With -q 1: samples, over all ranks, to train on with 32 bits first
    #[arg(short = 'a', long, value_name = "SAMPLES", default_value_t = 0)]
    quantise_after: u64,

    /// Use block momentum, with so many samples in a block over all ranks
    #[arg(short, long, value_name = "SAMPLES", value_parser = value_parser!(u64).range(1..=MOST_SAMPLES))]
    block: Option<u64>,

    /// Start afresh, rather than from the checkpoint
    #[arg(short, long)]
    pub restart: bool,

    /// Evaluate at each multiple of so many samples. Also -cvfreq
    #[arg(long, value_name = "SAMPLES", value_parser = value_parser!(u64).range(1..=MOST_SAMPLES))]
    pub cvfreq: Option<u64>,

    /// Write the checkpoint at each multiple of so many samples, as well as after each epoch
    #[arg(long, value_name = "SAMPLES", value_parser = value_parser!(u64).range(1..=MOST_SAMPLES))]
    pub checkpoint_every: Option<u64>,

    /// Minibatches between two lines of progress
    #[arg(long, value_name = "MINIBATCHES", default_value_t = 100, value_parser = value_parser!(u64).range(1..=MOST_SAMPLES))]
    pub report_every: u64,

    /// The rule that turns gradients into steps
    #[arg(long, value_enum, default_value_t = OptimiserKind::Adam)]
    pub optimiser: OptimiserKind,

    /// The learning rate
    #[arg(long, value_parser = rate)]
    pub rate: f32,

    /// Decides the first weights and the order of the data
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

impl Training {
    /// The optimiser and its rate. `momentum` is also Adam's first beta.
    pub fn optimiser(&self, momentum: f32) -> (Optimiser, f32) {
        let optimiser = match self.optimiser {
            OptimiserKind::Sgd => Optimiser::momentum(momentum),
            // With the usual 1e-8, the rounding of gradients near zero would steer their weights,
            // and a run would depend on how its minibatches are shared among ranks.
            OptimiserKind::Adam => Optimiser::ADAM.betas([momentum.into(), 0.999]).epsilon(1e-6),
        };
        // Checkpoints of format 1 hold the moments as sums.
        (optimiser.form(MomentForm::Sum), self.rate)
    }

    pub fn method(&self) -> Result<Method> {
        Ok(match (self.bits, self.block, self.quantise_after) {
            (Bits::One, Some(_), _) => {
                bail!(
                    "-b cannot go with -q 1, as block momentum sends no gradients; drop one of them"
                )
            }
            (Bits::Whole, _, 1..) => bail!("-a says when -q 1 starts; add -q 1, or drop -a"),
            (Bits::One, None, after) => Method::OneBit { after },
            (Bits::Whole, Some(block), 0) => Method::BlockMomentum { block },
            (Bits::Whole, None, 0) => Method::AllReduce,
        })
    }
}

#[derive(Args)]
pub struct Lstm {
    /// LSTM layers
    #[arg(long, default_value_t = 3, value_parser = within(1..=16))]
    pub layers: usize,

    /// Cells in each layer
    #[arg(long, default_value_t = 256, value_parser = within(1..=8192))]
    pub cells: usize,

    /// Frames that a gradient flows back through
    #[arg(long, value_name = "FRAMES", default_value_t = 250, value_parser = within(1..=1000))]
    pub truncation: usize,
}

#[derive(Args)]
pub struct Convnet {
    /// The channels of each stage; a stage halves the image
    #[arg(long, value_delimiter = ',', default_value = "16,32", value_parser = within(1..=4096))]
    channels: Vec<usize>,

    /// The 3×3 convolutions in a stage
    #[arg(long, default_value_t = 1, value_parser = within(1..=16))]
    convolutions: usize,

    /// The width of each hidden dense layer
    #[arg(long, value_delimiter = ',', default_value = "128", value_parser = within(1..=16_384))]
    dense: Vec<usize>,
}

impl Convnet {
    pub fn size(&self) -> ConvnetSize {
        let (channels, dense) = (self.channels.clone(), self.dense.clone());
        ConvnetSize { channels, convolutions: self.convolutions, dense }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// The four files of MNIST or Fashion-MNIST, gzipped or not
    Idx,
    /// CIFAR-10's binary batches
    Cifar,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum OptimiserKind {
    /// SGD with momentum
    Sgd,
    Adam,
}

#[derive(Clone, Copy, ValueEnum)]
enum Bits {
    #[value(name = "32")]
    Whole,
    #[value(name = "1")]
    One,
}

/// Gives the shared flags the defaults of one subcommand.
fn defaults(values: &'static [(&str, &str)]) -> impl Fn(Arg) -> Arg {
    move |flag| match values.iter().find(|(id, _)| flag.get_id() == id) {
        Some(&(_, value)) => flag.default_value(value).required(false),
        None => flag,
    }
}

/// Beside the usual values it takes CNTK's: -1 for the CPU, or the number of the GPU for all ranks.
fn device(text: &str) -> Result<(Hardware, Option<usize>), &'static str> {
    match (Hardware::from_str(text, false), text.parse()) {
        (Ok(hardware), _) => Ok((hardware, None)),
        (_, Ok(ordinal)) => Ok((Hardware::Gpu, Some(ordinal))),
        _ if text == "-1" => Ok((Hardware::Cpu, None)),
        _ => Err("expected -1, cpu, gpu, auto or a GPU's number"),
    }
}
