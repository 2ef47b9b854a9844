//! The variables on a device, which all of an engine's steps share.

use std::collections::HashMap;
use std::sync::Arc;

use super::element::encode;
use super::{Error, Result};
use crate::device::{Address, Buffer, DType, Device};
use crate::graph::{Init, Variable};

/// Random values are made this many at a time, so that no large weight is held twice.
const CHUNK: usize = 1 << 21;

pub struct Store {
    seed: u64,
    entries: HashMap<String, Entry>,
}

struct Entry {
    dtype: DType,
    shape: Vec<usize>,
    buffer: Buffer,
}

impl Store {
    pub fn new(seed: u64) -> Store {
        Store { seed, entries: HashMap::new() }
    }

    /// The bytes that creating these variables would add.
    pub fn missing_bytes(&self, variables: &[Arc<Variable>]) -> usize {
        let missing = variables.iter().filter(|new| !self.entries.contains_key(&new.name));
        missing.map(|new| new.bytes()).fold(0, usize::saturating_add)
    }

    /// A variable's buffer, which is made and given its first value if no earlier graph had it.
    pub fn provide(&mut self, device: &mut dyn Device, variable: &Variable) -> Result<Buffer> {
        let Variable { name, dtype, shape, init, .. } = variable;
        if let Some(known) = self.entries.get(name) {
            if (known.dtype, &known.shape) != (*dtype, shape) {
                let problem = format!("is {:?} {:?} in an earlier graph", known.dtype, known.shape);
                return Err(Error::Variable(name.clone(), problem));
            }
            return Ok(known.buffer);
        }
        let (count, words) = (shape.iter().product(), variable.bytes().div_ceil(size_of::<f32>()));
        let buffer = device.allocate(words * size_of::<f32>())?;
        let at = |element: usize| Address { buffer, offset: element * dtype.size() };
        match init {
            Init::Fill(value) => {
                let word = bytemuck::pod_read_unaligned(&encode(*dtype, &[*value; 4])[..4]);
                device.fill(at(0), words, word)?;
            }
            Init::Values(values) => device.write(at(0), &encode(*dtype, values))?,
            Init::Uniform(bound) => {
                let mut random = crate::Random::new(self.seed, name);
                let mut chunk = vec![0.0; CHUNK.min(count)];
                for start in (0..count).step_by(CHUNK) {
                    let values = &mut chunk[..CHUNK.min(count - start)];
                    values.fill_with(|| (2.0 * random.uniform() - 1.0) * bound);
                    device.write(at(start), &encode(*dtype, values))?;
                }
            }
        }
        self.entries.insert(name.clone(), Entry { dtype: *dtype, shape: shape.clone(), buffer });
        Ok(buffer)
    }

    /// The buffer and the number of elements of a variable that must be of this type.
    pub fn find(&self, name: &str, dtype: DType) -> Result<(Buffer, usize)> {
        let entry = self.entry(name)?;
        if entry.dtype != dtype {
            let problem = format!("holds {:?}, not {dtype:?}", entry.dtype);
            return Err(Error::Variable(name.into(), problem));
        }
        Ok((entry.buffer, entry.shape.iter().product()))
    }

    pub fn dtype(&self, name: &str) -> Result<DType> {
        Ok(self.entry(name)?.dtype)
    }

    fn entry(&self, name: &str) -> Result<&Entry> {
        let unknown = || Error::Variable(name.into(), "is in no compiled graph".into());
        self.entries.get(name).ok_or_else(unknown)
    }
}
