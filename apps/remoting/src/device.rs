//! The device that an app runs on, or that the server lends.

use xrun_cli::{Hardware, open_gpu};
use xrun_engine::cpu::Cpu;
use xrun_engine::device::{Device, Result};

/// A GPU keeps to repeatable kernels, so that local and remote results are equal.
pub fn open(hardware: Hardware) -> Result<Box<dyn Device>> {
    Ok(match hardware.gpu_for(0) {
        Some(ordinal) => Box::new(open_gpu(ordinal, "--device cpu")?.repeatable()),
        None => Box::new(Cpu::new()),
    })
}
