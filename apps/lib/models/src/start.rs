//! How a layer's weights start. Where a paper draws normal numbers, these are uniform ones of the
//! same variance.

use xrun_engine::Init;

#[derive(Clone, Copy)]
pub(crate) enum Start {
    /// A variance of two over the sum of fan-in and fan-out (Glorot and Bengio, 2010).
    Glorot,
    /// A variance of two over the fan-in (He et al., 2015).
    He,
    /// PyTorch's default: weights and biases within one over the root of the fan-in.
    PyTorch,
    /// This standard deviation, whatever the layer's size.
    Deviation(f32),
}

impl Start {
    /// For a weight of `[outputs, …, inputs]`.
    pub fn weight(self, shape: &[usize]) -> Init {
        let last = shape.len() - 1;
        let taps: usize = shape[1..last].iter().product();
        let (fan_in, fan_out) = (shape[last] * taps, shape[0] * taps);
        Init::Uniform(match self {
            Start::Glorot => (6.0 / (fan_in + fan_out) as f32).sqrt(),
            Start::He => (6.0 / fan_in as f32).sqrt(),
            Start::PyTorch => (fan_in as f32).sqrt().recip(),
            Start::Deviation(deviation) => deviation * 3f32.sqrt(),
        })
    }

    /// For the bias that goes with a weight of this shape.
    pub fn bias(self, weight: &[usize]) -> Init {
        match self {
            Start::PyTorch => self.weight(weight),
            _ => Init::Fill(0.0),
        }
    }
}
