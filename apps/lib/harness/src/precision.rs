//! `--precision`, and the arithmetic that it chooses.

use std::fmt;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use xrun_engine::{DType, Graph, Math, Options};

use crate::{DeviceSpec, spelling};

/// The values of `--precision`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum Precision {
    /// 32 bits throughout, with no tensor cores
    F32,
    /// Stored in 32 bits; a GPU rounds the operands of matmuls and convolutions to a 10-bit mantissa
    Tf32,
    /// Those operands and the activations in IEEE's 16 bits, sums in 32
    F16,
    /// The same in bfloat16
    Bf16,
}

impl Precision {
    /// Reads the `--precision` of a program that has only these, and lists them if it gets another.
    pub fn among(offered: &[Precision]) -> impl TypedValueParser<Value = Precision> + use<> {
        PossibleValuesParser::new(offered.iter().filter_map(Precision::to_possible_value))
            .try_map(|name| Precision::from_str(&name, false))
    }

    /// The type of the activations.
    pub fn dtype(self) -> DType {
        match self {
            Precision::F32 | Precision::Tf32 => DType::F32,
            Precision::F16 => DType::F16,
            Precision::Bf16 => DType::Bf16,
        }
    }

    /// An empty graph that computes in this precision.
    pub fn graph(self) -> Graph {
        Graph::mixed(self.dtype())
    }

    /// Autotuned kernels, replayed as a CUDA graph.
    pub fn options(self) -> Options {
        let math = Math { tf32: self == Precision::Tf32, tuned: true };
        Options { math, replay: true, ..Options::default() }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&spelling(*self))
    }
}

/// The flags of a program that uses TF32 where there is any. They offer only f32 besides, unless the
/// program gives the argument `precision` another parser.
#[derive(clap::Args, Clone, Copy, Debug)]
pub struct MathFlags {
    /// The arithmetic [default: tf32 on a GPU that has it, else f32]
    #[arg(long, global = true, value_parser = Precision::among(&[Precision::F32, Precision::Tf32]))]
    precision: Option<Precision>,

    /// Do not choose kernels by timing them, so that every run gives the same bits
    #[arg(long, global = true)]
    deterministic: bool,

    /// The same as --precision f32 --deterministic
    #[arg(long, global = true)]
    exact: bool,
}

impl MathFlags {
    /// What the flags mean on a device.
    pub fn on(self, device: DeviceSpec) -> Result<Math> {
        let precision = self.precision(device.has(Precision::Tf32))?;
        device.check(precision)?;
        Ok(self.math(precision))
    }

    /// The precision that they ask of a device, which has yet to be [checked](DeviceSpec::check).
    pub fn precision(self, has_tf32: bool) -> Result<Precision> {
        let default = if has_tf32 && !self.exact { Precision::Tf32 } else { Precision::F32 };
        let precision = self.precision.unwrap_or(default);
        ensure!(
            !self.exact || precision == Precision::F32,
            "--exact means f32; with --precision {precision}, pass --deterministic instead"
        );
        Ok(precision)
    }

    /// The arithmetic in that precision.
    pub fn math(self, precision: Precision) -> Math {
        Math { tf32: precision == Precision::Tf32, tuned: !(self.deterministic || self.exact) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Hardware;

    #[test]
    fn on_a_gpu_exact_is_f32_and_deterministic_together() {
        // No machine has this GPU, so it is taken to have TF32.
        let gpu = DeviceSpec { gpu: Some(1 << 20), ..DeviceSpec::new(Hardware::Cpu) };
        let math = |precision, deterministic, exact| {
            let flags = MathFlags { precision, deterministic, exact };
            let math = flags.on(gpu).unwrap();
            (math.tf32, math.tuned)
        };
        assert_eq!(math(None, false, false), (true, true));
        assert_eq!(math(None, true, false), (true, false));
        assert_eq!(math(Some(Precision::F32), false, false), (false, true));
        assert_eq!(math(None, false, true), (false, false));
    }
}
