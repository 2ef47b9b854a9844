//! The command line.

use std::time::Duration;

use clap::{Parser, value_parser};
use xrun_cli::{seconds, with_two_dashes};

use crate::workload::Workload;

/// Long flags that the original benchmarks spell with one dash.
const ONE_DASH: [&str; 3] = ["-gpu", "-threads", "-batch"];

/// Times inference with an LSTM network that has random weights, on sequences of 50 steps.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 done, 1 failed, 2 bad usage, 3 out of memory.")]
pub struct Arguments {
    /// The network
    #[arg(value_enum, value_name = "NAME")]
    pub workload: Workload,

    /// 1 for the first visible NVIDIA GPU, 0 for the CPU. Also -gpu
    #[arg(long, default_value_t = 0, value_parser = value_parser!(u8).range(0..=1))]
    pub gpu: u8,

    /// The CPU's threads. Also -threads
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: u16,

    /// Sequences in each pass. Also -batch
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=1 << 24))]
    pub batch: u32,

    /// Go on timing passes for this long; a GPU's power sensor needs over a second. With 0, one is timed
    #[arg(long, default_value = "2", value_parser = seconds, allow_negative_numbers = true)]
    pub seconds: Duration,

    /// Use full f32 on a GPU, rather than TF32 products
    #[arg(long)]
    pub exact: bool,

    /// Measure the device's bandwidth too, and print how long reading the weights must take
    #[arg(long)]
    pub floor: bool,
}

impl Arguments {
    pub fn from_command_line() -> Arguments {
        Arguments::parse_from(with_two_dashes(&ONE_DASH))
    }
}
