//! The command line.

use std::time::Duration;

use clap::{Parser, value_parser};
use xrun_cli::{DeviceSpec, Hardware, MathFlags, seconds, with_two_dashes};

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

    /// Where to run
    #[arg(long, value_enum, default_value_t = Hardware::Cpu)]
    device: Hardware,

    /// 1 for --device gpu, 0 for --device cpu. Also -gpu
    #[arg(long, conflicts_with = "device", value_parser = value_parser!(u8).range(0..=1))]
    gpu: Option<u8>,

    /// The CPU's threads. Also -threads
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=1024))]
    threads: u16,

    /// Sequences in each pass. Also -batch
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=1 << 24))]
    pub batch: u32,

    /// Go on timing passes for this long; a GPU's power sensor needs over a second. With 0, one is timed
    #[arg(long, default_value = "2", value_parser = seconds, allow_negative_numbers = true)]
    pub seconds: Duration,

    #[command(flatten)]
    pub math: MathFlags,

    /// Measure the device's bandwidth too, and print how long reading the weights must take
    #[arg(long)]
    pub floor: bool,
}

impl Arguments {
    pub fn from_command_line() -> Arguments {
        Arguments::parse_from(with_two_dashes(&ONE_DASH))
    }

    pub fn device(&self) -> DeviceSpec {
        let mut device = DeviceSpec::new(self.device);
        if self.gpu == Some(1) {
            (device.gpu, device.cpu_flag) = (Some(0), "-gpu 0");
        }
        device.threads = self.threads.into();
        device
    }
}
