//! The device that an app runs on.

use xrun_engine::device::{Device, Result};
use xrun_engine::{cpu::Cpu, cuda::Cuda};

/// Which of a machine's devices to use.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Hardware {
    /// A GPU if there is one, else the CPU
    Auto,
    Gpu,
    Cpu,
}

impl Hardware {
    pub fn open(self) -> Result<Box<dyn Device>> {
        if self == Hardware::Cpu || (self == Hardware::Auto && Cuda::count() == 0) {
            return Ok(Box::new(Cpu::new()));
        }
        Ok(Box::new(Cuda::open(0)?.repeatable()))
    }
}
