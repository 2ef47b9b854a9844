//! The arithmetic that a measurement is made in.

use std::fmt;

use xrun_engine::{DType, Graph, Math, Options};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Precision {
    /// 32 bits throughout, with no tensor cores
    F32,
    /// Stored in 32 bits; a GPU rounds the factors of products to a 10-bit mantissa
    Tf32,
    /// Factors and activations in IEEE's 16 bits, sums in 32
    F16,
    /// The same in bfloat16
    Bf16,
}

impl Precision {
    pub fn dtype(self) -> DType {
        match self {
            Precision::F32 | Precision::Tf32 => DType::F32,
            Precision::F16 => DType::F16,
            Precision::Bf16 => DType::Bf16,
        }
    }

    pub fn graph(self) -> Graph {
        Graph::mixed(self.dtype())
    }

    /// Tuned kernels, replayed as a graph.
    pub fn options(self) -> Options {
        let math = Math { tf32: self == Precision::Tf32, tuned: true };
        Options { math, replay: true, ..Options::default() }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}
