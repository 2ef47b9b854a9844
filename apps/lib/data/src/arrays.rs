//! A user's own arrays: a folder with `NAME.npy` for each, or one safetensors file with them all.

use std::fs;
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors};

use crate::Error;
use crate::file::{quoted, require_folder};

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
            let (shape, values) = npy(&bytes).map_err(Error::of(&file))?;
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
        let values = numbers(tensor.dtype(), tensor.data()).ok_or_else(|| {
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

/// From little-endian bytes.
fn numbers(dtype: Dtype, bytes: &[u8]) -> Option<Vec<f32>> {
    fn each<const N: usize>(bytes: &[u8], convert: impl Fn([u8; N]) -> f32) -> Vec<f32> {
        bytes.as_chunks().0.iter().copied().map(convert).collect()
    }
    Some(match dtype {
        Dtype::BOOL | Dtype::U8 => each(bytes, |[byte]| byte.into()),
        Dtype::I8 => each(bytes, |bytes| i8::from_le_bytes(bytes).into()),
        Dtype::U16 => each(bytes, |bytes| u16::from_le_bytes(bytes).into()),
        Dtype::I16 => each(bytes, |bytes| i16::from_le_bytes(bytes).into()),
        Dtype::U32 => each(bytes, |bytes| u32::from_le_bytes(bytes) as f32),
        Dtype::I32 => each(bytes, |bytes| i32::from_le_bytes(bytes) as f32),
        Dtype::U64 => each(bytes, |bytes| u64::from_le_bytes(bytes) as f32),
        Dtype::I64 => each(bytes, |bytes| i64::from_le_bytes(bytes) as f32),
        Dtype::F16 => each(bytes, |bytes| f16::from_le_bytes(bytes).into()),
        Dtype::BF16 => each(bytes, |bytes| bf16::from_le_bytes(bytes).into()),
        Dtype::F32 => each(bytes, f32::from_le_bytes),
        Dtype::F64 => each(bytes, |bytes| f64::from_le_bytes(bytes) as f32),
        _ => return None,
    })
}

/// The shape and values in a file of NumPy's format, of version 1, 2 or 3.
fn npy(bytes: &[u8]) -> Result<(Vec<usize>, Vec<f32>), String> {
    let (Header { descr, is_fortran, shape }, data) =
        header(bytes).ok_or("not a whole .npy file; write it with numpy.save")?;
    let dtype = match descr.trim_start_matches(['<', '>', '|', '=']) {
        "b1" | "u1" => Dtype::U8,
        "i1" => Dtype::I8,
        "u2" => Dtype::U16,
        "i2" => Dtype::I16,
        "f2" => Dtype::F16,
        "u4" => Dtype::U32,
        "i4" => Dtype::I32,
        "f4" => Dtype::F32,
        "u8" => Dtype::U64,
        "i8" => Dtype::I64,
        "f8" => Dtype::F64,
        _ => return Err(format!("the dtype is {}; save it as float32", quoted(descr))),
    };
    let size = dtype.bitsize() / 8;
    let wanted = shape.iter().try_fold(size, |bytes: usize, &length| bytes.checked_mul(length));
    if wanted != Some(data.len()) {
        let found = data.len();
        return Err(format!("{found} bytes are not {shape:?} of {descr}; copy or save it again"));
    }
    let swapped = || Vec::from_iter(data.chunks(size).flat_map(|it| it.iter().rev()).copied());
    let values =
        if descr.starts_with('>') { numbers(dtype, &swapped()) } else { numbers(dtype, data) };
    let values = values.unwrap_or_default();
    let values = if is_fortran { in_c_order(&values, &shape) } else { values };
    Ok((shape, values))
}

struct Header<'a> {
    descr: &'a str,
    is_fortran: bool,
    shape: Vec<usize>,
}

/// The header, which is a Python dictionary, and the bytes after it.
fn header(bytes: &[u8]) -> Option<(Header<'_>, &[u8])> {
    let (length, rest) = match *bytes.strip_prefix(b"\x93NUMPY")? {
        [1, _, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return None,
    };
    let (text, data) = rest.split_at_checked(length as usize)?;
    let text = str::from_utf8(text).ok()?;
    let after = |key: &str| Some(text.split_once(key)?.1.split_once(':')?.1.trim_start());
    let descr = match after("descr")? {
        fields if fields.starts_with('[') => "a record",
        quoted => quoted.split(['\'', '"']).nth(1)?,
    };
    let lengths = after("shape")?.strip_prefix('(')?.split_once(')')?.0.split(',').map(str::trim);
    let shape = lengths.filter(|length| !length.is_empty()).map(|length| length.parse().ok());
    let is_fortran = after("fortran_order")?.starts_with("True");
    Some((Header { descr, is_fortran, shape: shape.collect::<Option<_>>()? }, data))
}

fn in_c_order(values: &[f32], shape: &[usize]) -> Vec<f32> {
    let place = |index: usize| {
        let step = |(rest, place), length: &usize| (rest / length, place * length + rest % length);
        shape.iter().rev().fold((index, 0), step).1
    };
    (0..values.len()).map(|index| values[place(index)]).collect()
}
