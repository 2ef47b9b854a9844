//! The first values of a layer's parameters.

use xrun_engine::Init;

/// How a layer's weights start. Where a paper draws normal numbers, these are uniform ones of the
/// same variance. Biases start at zero, except in PyTorch's way.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias = "initializer")]
pub enum Initialiser {
    /// A variance of two over the sum of fan-in and fan-out (Glorot and Bengio, 2010).
    #[doc(alias = "xavier")]
    Glorot,
    /// A variance of two over the fan-in (He et al., 2015).
    #[doc(alias = "kaiming")]
    He,
    /// A variance of this over the fan-in: 1 is LeCun's way, and 2 is He's.
    VarianceScaling(f32),
    /// PyTorch's default: weights and biases within one over the root of the fan-in.
    PyTorch,
    /// This standard deviation, whatever the layer's size.
    Deviation(f32),
}

impl Initialiser {
    /// For a weight of `[outputs, …, inputs]`.
    pub fn weight(self, shape: &[usize]) -> Init {
        let fan_in: usize = shape.iter().skip(1).product();
        let fan_out: usize = shape.iter().rev().skip(1).product();
        Init::Uniform(match self {
            Initialiser::Glorot => (6.0 / (fan_in + fan_out) as f32).sqrt(),
            Initialiser::He => (6.0 / fan_in as f32).sqrt(),
            Initialiser::VarianceScaling(scale) => (3.0 * scale / fan_in as f32).sqrt(),
            Initialiser::PyTorch => (fan_in as f32).sqrt().recip(),
            Initialiser::Deviation(deviation) => deviation * 3f32.sqrt(),
        })
    }

    /// For the bias that goes with a weight of this shape.
    pub fn bias(self, weight: &[usize]) -> Init {
        match self {
            Initialiser::PyTorch => self.weight(weight),
            _ => Init::Fill(0.0),
        }
    }
}
