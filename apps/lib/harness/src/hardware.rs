//! The device that a program runs on.

use xrun_engine::device::{DeviceError, Result};
use xrun_engine::{cpu::Cpu, cuda::Cuda};

/// Which of a machine's devices to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Hardware {
    /// A GPU if there is one, else the CPU
    Auto,
    /// An NVIDIA GPU
    #[value(alias = "cuda")]
    Gpu,
    /// The host's cores
    Cpu,
}

impl Hardware {
    /// The GPU for a node's rank of this number; none for the CPU. Ranks take the GPUs in turn.
    pub fn gpu_for(self, local_rank: usize) -> Option<usize> {
        match self {
            Hardware::Auto => local_rank.checked_rem(Cuda::count()),
            Hardware::Gpu => Some(local_rank % Cuda::count().max(1)),
            Hardware::Cpu => None,
        }
    }
}

/// Opens a GPU. If there is none to be had, the error names the program's flag for the CPU.
pub fn open_gpu(ordinal: usize, cpu_flag: &str) -> Result<Cuda> {
    Cuda::open(ordinal).map_err(|error| match error {
        DeviceError::Unavailable(reason) => {
            DeviceError::Unavailable(format!("{reason}\nTo run without a GPU, pass {cpu_flag}."))
        }
        other => other,
    })
}

/// The CPU, with one rank's share of a node's cores.
pub fn cpu_for_rank(local_ranks: usize) -> Cpu {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Cpu::with_threads((cores / local_ranks).max(1))
}
