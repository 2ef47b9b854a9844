//! NumPy's `.npy` files, read and written some rows at a time, so that they may be larger than memory.

use std::fs::{File, Permissions};
use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use safetensors::Dtype;
use tempfile::NamedTempFile;

use crate::Error;
use crate::file::quoted;

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses a header of more than 10,000 bytes.
const LONGEST_HEADER: u64 = 1 << 17;

/// What an array holds, in whatever width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// True and false.
    Bool,
    /// Whole numbers, with or without a sign.
    Integer,
    /// Floating-point numbers.
    Float,
}

/// An array that stays on disk. Its rows are its parts along the first axis; one with no axes is one row.
pub struct Reader {
    file: File,
    path: PathBuf,
    header: Header,
}

impl Reader {
    /// Reads the header, and checks that the file is as long as it says.
    pub fn open(path: &Path) -> Result<Reader, Error> {
        let file = File::open(path).map_err(Error::of(path))?;
        let mut start = Vec::new();
        (&file).take(LONGEST_HEADER).read_to_end(&mut start).map_err(Error::of(path))?;
        let length = file.metadata().map_err(Error::of(path))?.len();
        let header = Header::read(&start, length).map_err(Error::of(path))?;
        if header.is_fortran && header.shape.iter().filter(|&&length| length > 1).count() > 1 {
            let problem = "the array is in Fortran order, which scatters its rows; \
                           save numpy.ascontiguousarray(array)";
            return Err(Error::new(path, problem));
        }
        Ok(Reader { file, path: path.into(), header })
    }

    /// Where the file is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    /// What it holds.
    pub fn kind(&self) -> Kind {
        match self.header.dtype {
            Dtype::BOOL => Kind::Bool,
            Dtype::F16 | Dtype::F32 | Dtype::F64 => Kind::Float,
            _ => Kind::Integer,
        }
    }

    /// The elements of these rows, one row after another.
    pub fn floats(&self, rows: &[usize]) -> Result<Vec<f32>, Error> {
        if self.header.dtype == Dtype::F32 && cfg!(target_endian = "little") {
            let mut values = vec![0.0; rows.len() * self.row_bytes() / size_of::<f32>()];
            self.fill(rows, bytemuck::cast_slice_mut(&mut values))?;
            return Ok(values);
        }
        Ok(floats(self.header.dtype, &self.bytes(rows)?).unwrap_or_default())
    }

    /// The same for an array of integers or booleans. One too large for 63 bits becomes the largest.
    pub fn integers(&self, rows: &[usize]) -> Result<Vec<i64>, Error> {
        integers(self.header.dtype, &self.bytes(rows)?)
            .ok_or_else(|| Error::new(&self.path, "the array holds floats; save it as int64"))
    }

    fn row_bytes(&self) -> usize {
        self.header.shape.iter().skip(1).fold(self.header.size(), |a, &b| a.saturating_mul(b))
    }

    fn bytes(&self, rows: &[usize]) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; rows.len() * self.row_bytes()];
        self.fill(rows, &mut bytes).map(|()| bytes)
    }

    /// With one read for each run of neighbours.
    fn fill(&self, rows: &[usize], bytes: &mut [u8]) -> Result<(), Error> {
        let (width, mut rest) = (self.row_bytes(), &mut *bytes);
        for run in rows.chunk_by(|row, next| row + 1 == *next) {
            let part;
            (part, rest) = rest.split_at_mut(run.len() * width);
            let offset = self.header.length as u64 + run[0] as u64 * width as u64;
            self.file.read_exact_at(part, offset).map_err(|error| {
                let problem = format!("cannot read row {} ({error}); did the file change?", run[0]);
                Error::new(&self.path, problem)
            })?;
        }
        self.header.make_little_endian(bytes);
        Ok(())
    }
}

/// An array on its way to disk. An older file stays until the new one is whole.
pub struct Writer {
    draft: BufWriter<NamedTempFile>,
    path: PathBuf,
    kind: Kind,
    left: usize,
}

impl Writer {
    /// Starts an array of `bool`, `int64` or `float32`. It may replace only another array.
    pub fn create(path: &Path, kind: Kind, shape: &[usize]) -> Result<Writer, Error> {
        let is_array = || {
            let mut start = [0; MAGIC.len()];
            File::open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok() && start == MAGIC
        };
        if path.metadata().is_ok_and(|old| !old.is_file() || (old.len() > 0 && !is_array())) {
            return Err(Error::new(
                path,
                "this is there already, and is no .npy file; name another",
            ));
        }
        let mut builder = tempfile::Builder::new();
        let draft = builder.permissions(Permissions::from_mode(0o666));
        let draft = draft.tempfile_in(path.parent().unwrap_or(path)).map_err(|error| {
            Error::new(path, format!("cannot write there ({}); check the folder", error.kind()))
        })?;
        let mut draft = BufWriter::new(draft);
        draft.write_all(&header(kind, shape)).map_err(Error::of(path))?;
        let left = shape.iter().fold(1, |count: usize, &length| count.saturating_mul(length));
        Ok(Writer { draft, path: path.into(), kind, left })
    }

    /// Adds the next elements. Any past the end of the array are left out.
    pub fn append(&mut self, values: &[f32]) -> Result<(), Error> {
        let values = values[..values.len().min(self.left)].iter();
        self.left -= values.len();
        let bytes: Vec<u8> = match self.kind {
            Kind::Bool => values.map(|&value| u8::from(value != 0.0)).collect(),
            Kind::Integer => values.flat_map(|&value| (value as i64).to_le_bytes()).collect(),
            Kind::Float => values.flat_map(|value| value.to_le_bytes()).collect(),
        };
        self.draft.write_all(&bytes).map_err(Error::of(&self.path))
    }

    /// Gives the file its name.
    pub fn finish(self) -> Result<(), Error> {
        let Writer { draft, path, left, .. } = self;
        if left > 0 {
            return Err(Error::new(&path, format!("{left} elements were never written")));
        }
        let file = draft.into_inner().map_err(Error::of(&path))?;
        file.as_file().sync_all().map_err(Error::of(&path))?;
        file.persist(&path).map(drop).map_err(Error::of(&path))
    }
}

/// Of version 1, padded so that the elements start at a multiple of 64 bytes.
fn header(kind: Kind, shape: &[usize]) -> Vec<u8> {
    let descr = match kind {
        Kind::Bool => "|b1",
        Kind::Integer => "<i8",
        Kind::Float => "<f4",
    };
    let lengths: String = shape.iter().map(|length| format!("{length},")).collect();
    let text = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({lengths}), }}");
    let width = (text.len() + 11).next_multiple_of(64) - 11;
    let length = (width as u16 + 1).to_le_bytes();
    [MAGIC, &[1, 0], &length, format!("{text:width$}\n").as_bytes()].concat()
}

/// What a file of version 1, 2 or 3 says of its array.
pub(crate) struct Header {
    pub dtype: Dtype,
    pub is_fortran: bool,
    pub shape: Vec<usize>,
    /// The bytes before the first element.
    pub length: usize,
    is_big_endian: bool,
}

impl Header {
    /// From the first bytes of a file, and the length of all of it.
    pub fn read(start: &[u8], file_length: u64) -> Result<Header, String> {
        if start.starts_with(b"PK\x03\x04") {
            return Err("an archive, as from numpy.savez or torch.save; write one array with \
                        numpy.save"
                .into());
        }
        let (descr, is_fortran, shape, length) =
            fields(start).ok_or("not a whole .npy file; write it with numpy.save")?;
        let dtype = match descr.trim_start_matches(['<', '>', '|', '=']) {
            "b1" => Dtype::BOOL,
            "u1" => Dtype::U8,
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
            _ => {
                return Err(format!("the dtype is {}; save it as float32 or int64", quoted(descr)));
            }
        };
        let header =
            Header { dtype, is_fortran, shape, length, is_big_endian: descr.starts_with('>') };
        let (shape, found) = (&header.shape, file_length.saturating_sub(length as u64));
        let wanted = shape.iter().try_fold(header.size(), |bytes, &axis| bytes.checked_mul(axis));
        if wanted.map(|bytes| bytes as u64) != Some(found) {
            return Err(format!(
                "{found} bytes are not {shape:?} of {descr}; copy or save it again"
            ));
        }
        Ok(header)
    }

    pub fn make_little_endian(&self, bytes: &mut [u8]) {
        if self.is_big_endian {
            bytes.chunks_mut(self.size()).for_each(<[u8]>::reverse);
        }
    }

    fn size(&self) -> usize {
        self.dtype.bitsize() / 8
    }
}

/// The type, order and shape in the header, which is a Python dictionary, and where it ends.
fn fields(bytes: &[u8]) -> Option<(&str, bool, Vec<usize>, usize)> {
    let (length, rest) = match *bytes.strip_prefix(MAGIC)? {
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
    Some((descr, is_fortran, shape.collect::<Option<_>>()?, bytes.len() - data.len()))
}

/// From little-endian bytes.
pub(crate) fn floats(dtype: Dtype, bytes: &[u8]) -> Option<Vec<f32>> {
    Some(match dtype {
        Dtype::F16 => each(bytes, |bytes| f16::from_le_bytes(bytes).into()),
        Dtype::BF16 => each(bytes, |bytes| bf16::from_le_bytes(bytes).into()),
        Dtype::F32 => each(bytes, f32::from_le_bytes),
        Dtype::F64 => each(bytes, |bytes| f64::from_le_bytes(bytes) as f32),
        Dtype::BOOL | Dtype::U8 => each(bytes, |[byte]| byte.into()),
        Dtype::U64 => each(bytes, |bytes| u64::from_le_bytes(bytes) as f32),
        _ => integers(dtype, bytes)?.into_iter().map(|value| value as f32).collect(),
    })
}

fn integers(dtype: Dtype, bytes: &[u8]) -> Option<Vec<i64>> {
    Some(match dtype {
        Dtype::BOOL | Dtype::U8 => each(bytes, |[byte]| byte.into()),
        Dtype::I8 => each(bytes, |bytes| i8::from_le_bytes(bytes).into()),
        Dtype::U16 => each(bytes, |bytes| u16::from_le_bytes(bytes).into()),
        Dtype::I16 => each(bytes, |bytes| i16::from_le_bytes(bytes).into()),
        Dtype::U32 => each(bytes, |bytes| u32::from_le_bytes(bytes).into()),
        Dtype::I32 => each(bytes, |bytes| i32::from_le_bytes(bytes).into()),
        Dtype::U64 => each(bytes, |bytes| u64::from_le_bytes(bytes).min(i64::MAX as u64) as i64),
        Dtype::I64 => each(bytes, i64::from_le_bytes),
        _ => return None,
    })
}

fn each<const N: usize, T>(bytes: &[u8], convert: impl Fn([u8; N]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().copied().map(convert).collect()
}
