//! Earlier names of public items.

use xrun_engine::{cpu::Cpu, cuda::Cuda, device::Result};

use crate::device;

/// Opens a GPU. If there is none to be had, the error names the program's flag for the CPU.
#[deprecated = "use `DeviceSpec::open`"]
pub fn open_gpu(ordinal: usize, cpu_flag: &str) -> Result<Cuda> {
    device::open_gpu(ordinal, cpu_flag)
}

/// The CPU, with one rank's share of a node's cores.
#[deprecated = "use `DeviceSpec::for_rank`"]
pub fn cpu_for_rank(local_ranks: usize) -> Cpu {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Cpu::with_threads((cores / local_ranks).max(1))
}
