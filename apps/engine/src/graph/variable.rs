//! Named tensors that outlive a step, and their first values.

use crate::Random;
use crate::device::DType;

/// A variable's first value.
#[derive(Clone, Debug, PartialEq)]
pub enum Init {
    /// One number everywhere.
    Fill(f32),
    /// Drawn evenly between this bound and its negative, from the engine's seed and the variable's
    /// name, so that it is the same on every device and in every graph.
    Uniform(f32),
    /// These numbers.
    Values(Vec<f32>),
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub name: String,
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub init: Init,
    /// Whether the caller writes it before a step.
    pub is_input: bool,
}

impl Variable {
    pub fn bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.dtype.size()
    }

    /// The first value. Only f32 variables start as anything but zero.
    pub fn initial_bytes(&self, seed: u64) -> Vec<u8> {
        let count = self.bytes().div_ceil(4);
        let values = match &self.init {
            Init::Fill(value) => vec![*value; count],
            Init::Values(values) => values.clone(),
            Init::Uniform(bound) => {
                let mut random = Random::new(seed, &self.name);
                (0..count).map(|_| (2.0 * random.uniform() - 1.0) * bound).collect()
            }
        };
        bytemuck::cast_slice(&values)[..self.bytes()].to_vec()
    }
}
