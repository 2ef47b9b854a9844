//! A user's own arrays: a folder with `NAME.npy` for each, or one safetensors file with them all.

use std::fs;
use std::path::{Path, PathBuf};

use safetensors::SafeTensors;

use crate::Error;
use crate::file::{quoted, require_folder};
use crate::npy::{Header, floats};

/// Numbers in C order, whatever their type and order were.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Array {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// All are finite.
    pub values: Vec<f32>,
    /// The file that it came from.
    pub file: PathBuf,
}

/// Reads the arrays of these names.
pub fn read(path: &Path, names: &[&str]) -> Result<Vec<Array>, Error> {
    let files = || names.iter().map(|name| format!("{name}.npy")).collect::<Vec<_>>().join(", ");
    if !path.is_file() {
        if path.extension().is_some_and(|extension| extension == "safetensors") && !path.exists() {
            return Err(Error::new(path, "no such file; give its full path"));
        }
        require_folder(path)?;
        let one = |name: &&str| {
            let file = path.join(format!("{name}.npy"));
            let missing =
                |error| Error::new(&file, format!("{error}; the folder needs {}", files()));
            let bytes = fs::read(&file).map_err(missing)?;
            let (shape, values) = npy(bytes).map_err(Error::of(&file))?;
            checked(name, Array { shape, values, file })
        };
        return names.iter().map(one).collect();
    }
    let bytes = fs::read(path).map_err(Error::of(path))?;
    let tensors = SafeTensors::deserialize(&bytes).map_err(|error| {
        let fix = format!("give a whole safetensors file, or a folder with {}", files());
        Error::new(path, format!("not safetensors ({error}); {fix}"))
    })?;
    let one = |name: &&str| {
        let tensor = tensors.tensor(name).map_err(|_| {
            let mut found = tensors.names();
            found.sort();
            let (found, names) = (quoted(&found.join(", ")), names.join(", "));
            Error::new(path, format!("no array `{name}` among {found}; name them {names}"))
        })?;
        let values = floats(tensor.dtype(), tensor.data()).ok_or_else(|| {
            Error::new(path, format!("`{name}` holds {}; save it as float32", tensor.dtype()))
        })?;
        checked(name, Array { shape: tensor.shape().into(), values, file: path.into() })
    };
    names.iter().map(one).collect()
}

fn checked(name: &str, array: Array) -> Result<Array, Error> {
    let Some(at) = array.values.iter().position(|value| !value.is_finite()) else {
        return Ok(array);
    };
    let (row, value) = (at / array.shape.iter().skip(1).product::<usize>(), array.values[at]);
    let problem =
        format!("row {row} of `{name}` holds {value} as a float32; drop or fill that row");
    Err(Error::new(&array.file, problem))
}

/// The shape and values in a file of NumPy's format.
fn npy(mut bytes: Vec<u8>) -> Result<(Vec<usize>, Vec<f32>), String> {
    let header = Header::read(&bytes, bytes.len() as u64)?;
    let data = &mut bytes[header.length..];
    header.make_little_endian(data);
    let values = floats(header.dtype, data).unwrap_or_default();
    let values = if header.is_fortran { in_c_order(&values, &header.shape) } else { values };
    Ok((header.shape, values))
}

fn in_c_order(values: &[f32], shape: &[usize]) -> Vec<f32> {
    let place = |index: usize| {
        let step = |(rest, place), length: &usize| (rest / length, place * length + rest % length);
        shape.iter().rev().fold((index, 0), step).1
    };
    (0..values.len()).map(|index| values[place(index)]).collect()
}
