//! Named tensors that outlive a step, and their first values.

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
    /// The variable of which this is a copy in 16 bits, that the engine keeps for itself.
    pub rounds: Option<usize>,
}

impl Variable {
    pub fn bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.dtype.size()
    }
}
