//! A model's `state_dict()` after some steps.

use std::collections::HashMap;

use xrun_engine::Engine;
use xrun_pt2::{Role, ScalarType};

use crate::{Error, Model};

/// One entry of a `state_dict()`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StateTensor {
    /// Its name in the model.
    pub name: String,
    /// Floats that steps change are float32, whatever they were exported as, so that nothing is lost.
    pub dtype: ScalarType,
    /// In PyTorch's order of axes.
    pub shape: Vec<usize>,
    /// Its elements in row-major order, little-endian.
    pub bytes: Vec<u8>,
}

impl Model<'_> {
    /// The parameters and buffers as PyTorch would have them after so many steps.
    pub fn state_dict(&self, engine: &mut Engine, steps: usize) -> Result<Vec<StateTensor>, Error> {
        let export = self.program.export;
        let mut changed: HashMap<usize, Vec<f32>> = HashMap::new();
        for variable in self.variables.0.iter().filter(|variable| !variable.leaf.is_constant()) {
            let mut numbers = variable.read(engine)?;
            for &part in variable.leaf.stored().iter().rev() {
                let elements = export.tensors()[export.stored()[part].tensor].elements();
                changed.insert(part, numbers.split_off(numbers.len() - elements));
            }
        }
        let saved = export.stored().iter().zip(&self.program.ties);
        let saved =
            saved.filter(|(stored, _)| stored.role != Role::Constant).map(|(stored, first)| {
                let (meta, values) = (&export.tensors()[stored.tensor], export.values(stored));
                let dtype = if meta.dtype.is_float() { ScalarType::F32 } else { meta.dtype };
                let (dtype, bytes) = match (
                    changed.get(first),
                    self.counters.get(&export.stored()[*first].tensor),
                ) {
                    (Some(numbers), _) => (dtype, dtype.encode(numbers)),
                    (_, Some(&increment)) => {
                        let counts = values
                            .to_floats()
                            .into_iter()
                            .map(|count| count + increment as f32 * steps as f32);
                        (dtype, dtype.encode(&counts.collect::<Vec<_>>()))
                    }
                    _ => (values.dtype(), values.to_bytes()),
                };
                StateTensor { name: stored.name.clone(), dtype, shape: meta.shape.clone(), bytes }
            });
        Ok(saved.collect())
    }
}
