//! An optimiser's variables, as the host sees them once their graph is compiled.

use xrun_engine::{Engine, Error};

use super::{LossScale, Parameter};

/// The name and shape of a variable in an engine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variable {
    /// What the engine reads and writes it by.
    pub name: String,
    /// The length of each axis.
    pub shape: Vec<usize>,
}

impl Variable {
    /// How many numbers it holds.
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }
}

impl From<&Parameter<'_>> for Variable {
    fn from(Parameter { name, tensor }: &Parameter) -> Variable {
        Variable { name: name.clone(), shape: tensor.shape() }
    }
}

/// What an optimiser keeps from one update to the next.
pub struct OptimiserState {
    pub(super) name: String,
    pub(super) variables: Vec<Variable>,
}

impl OptimiserState {
    /// All that a checkpoint must hold beside the weights.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// Tells the schedule how many updates the whole run has.
    pub fn set_length(&self, engine: &mut Engine, updates: u64) -> Result<(), Error> {
        engine.write(&self.part("length"), &[updates.max(1) as f32])
    }

    /// Multiplies the schedule's rates by this, in place of any factor before.
    pub fn set_rate_factor(&self, engine: &mut Engine, factor: f32) -> Result<(), Error> {
        engine.write(&self.part("rate_factor"), &[factor])
    }

    /// The state of an update that scales the loss.
    pub fn loss_scale(&self, engine: &mut Engine) -> Result<LossScale, Error> {
        let mut read = |part| engine.read::<f32>(&self.part(part)).map(|values| values[0]);
        Ok(LossScale { scale: read("scale")?, skipped: read("skipped")? as u64 })
    }

    /// Checkpoints hold these names, so no part can be renamed.
    pub(super) fn part(&self, part: &str) -> String {
        format!("{}/{part}", self.name)
    }
}
