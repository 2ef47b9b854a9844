//! Weights in safetensors, with PyTorch's names and layouts.

mod writer;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use bytemuck::pod_collect_to_vec;
use half::{bf16, f16};
use memmap2::Mmap;
use safetensors::tensor::{TensorInfo, TensorView};
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use xrun_engine::Engine;

use super::Scope;
pub use writer::WeightsWriter;

/// A variable, and the tensors of a checkpoint that it is made of.
pub(crate) struct Stored {
    pub name: String,
    pub shape: Vec<usize>,
    /// They follow each other along the first axis.
    pub parts: Vec<String>,
    pub layout: Layout,
}

/// How a checkpoint's tensor differs from ours.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    Same,
    Transposed,
    /// A convolution's `[outputs, inputs, size, size]`.
    ChannelsFirst,
}

/// Why weights could not be loaded or saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WeightsError {
    /// The file could not be read.
    #[error("cannot read {0}: {1}")]
    Read(PathBuf, io::Error),
    /// The file could not be written.
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
    /// A folder stands where a file is needed.
    #[error("{0} is a folder; name a file in it, such as model.safetensors")]
    Folder(PathBuf),
    /// Saving would replace a file that is not an earlier result.
    #[error("{0} does not hold weights that this program saved, and would be lost; save elsewhere")]
    Occupied(PathBuf),
    /// The file has a format from the future.
    #[error("{0} has format {1:?}, which only a newer version of this program reads")]
    Format(PathBuf, String),
    /// The file is from `torch.save`.
    #[error("{0} looks like a file of torch.save; convert it with safetensors.torch.save_file")]
    Pickled(PathBuf),
    /// A variable that was to be saved holds an infinity or NaN.
    #[error("training diverged, so no weights are saved: `{0}` is not finite; lower --rate")]
    NotFinite(String),
    /// The file is not whole.
    #[error("{0} is cut short, or is not safetensors ({1}); delete it, and fetch or make it again")]
    Unreadable(PathBuf, SafeTensorError),
    /// The file stands in for the real one.
    #[error("{0} is a Git LFS pointer, not the weights; run `git lfs pull` there")]
    Pointer(PathBuf),
    /// A tensor is missing or does not fit. The text says how.
    #[error("{0}: the tensor `{1}` {2}; the file is not of this model")]
    Tensor(PathBuf, String, String),
    /// A tensor that was to be loaded holds an infinity or NaN.
    #[error("{0}: the tensor `{1}` holds {2}; the file is damaged, or its training diverged")]
    Damaged(PathBuf, String, f32),
    /// The tensors could not be put in one file.
    #[error(transparent)]
    Encode(SafeTensorError),
    /// The engine failed.
    #[error(transparent)]
    Engine(#[from] xrun_engine::Error),
}

/// The tensors of one checkpoint, which stay on disk until they are loaded.
pub struct Weights {
    /// The files, each with the place where its data starts.
    files: Vec<(PathBuf, Mmap, usize)>,
    tensors: HashMap<String, (usize, TensorInfo)>,
    metadata: HashMap<String, String>,
}

impl Weights {
    /// Opens a file, or the shards of one. `rename` gives the model's name for each tensor in them.
    pub fn open(paths: &[PathBuf], rename: fn(&str) -> String) -> Result<Weights, WeightsError> {
        let (mut files, mut tensors, mut metadata) = (Vec::new(), HashMap::new(), HashMap::new());
        for path in paths {
            if path.is_dir() {
                return Err(WeightsError::Folder(path.clone()));
            }
            // SAFETY: like any reader of a mapped file, we rely on nobody cutting it meanwhile.
            let bytes = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
            let bytes = bytes.map_err(|error| WeightsError::Read(path.clone(), error))?;
            if bytes.starts_with(b"version https://git-lfs") {
                return Err(WeightsError::Pointer(path.clone()));
            }
            if bytes.starts_with(b"PK\x03\x04") {
                return Err(WeightsError::Pickled(path.clone()));
            }
            let (length, header) = SafeTensors::read_metadata(&bytes)
                .map_err(|error| WeightsError::Unreadable(path.clone(), error))?;
            for (name, tensor) in header.tensors() {
                tensors.insert(rename(&name), (files.len(), tensor.clone()));
            }
            metadata.extend(header.metadata().clone().unwrap_or_default());
            files.push((path.clone(), bytes, size_of::<u64>() + length));
        }
        Ok(Weights { files, tensors, metadata })
    }

    /// The text that the file keeps under a key, beside its tensors.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str)
    }

    /// Every tensor as it is stored, by its name.
    pub fn tensors(&self) -> Result<BTreeMap<&str, TensorView<'_>>, WeightsError> {
        let views = self.tensors.iter().map(|(name, (file, tensor))| {
            let ((path, bytes, start), (from, to)) = (&self.files[*file], tensor.data_offsets);
            TensorView::new(tensor.dtype, tensor.shape.clone(), &bytes[start + from..start + to])
                .map(|view| (name.as_str(), view))
                .map_err(|error| WeightsError::Unreadable(path.clone(), error))
        });
        views.collect()
    }

    /// Refuses a file that gives another format under this key. One from PyTorch gives none.
    pub fn check_format(&self, key: &str, known: &str) -> Result<(), WeightsError> {
        let other = self.metadata(key).filter(|&format| format != known);
        other.map_or(Ok(()), |it| Err(WeightsError::Format(self.files[0].0.clone(), it.into())))
    }

    /// Whether every tensor that a network needs is there and fits, with no layer left over. This is
    /// quick, so ask before compiling.
    pub fn check(&self, net: &Scope) -> Result<(), WeightsError> {
        let mut used = HashSet::new();
        for stored in &net.stored {
            stored.parts.iter().try_for_each(|part| self.find(stored, part).map(drop))?;
            used.extend(&stored.parts);
        }
        let kind = |name: &String| {
            let words = name.split('.').filter(|word| word.parse::<usize>().is_err());
            words.collect::<Vec<_>>().join(".")
        };
        let kinds: HashSet<_> = used.iter().copied().map(kind).collect();
        let is_spare = |name: &&String| !used.contains(name) && kinds.contains(&kind(name));
        self.tensors.keys().filter(is_spare).min().map_or(Ok(()), |name| {
            let path = self.files[self.tensors[name].0].0.clone();
            Err(WeightsError::Tensor(path, name.clone(), "is of a layer too many".into()))
        })
    }

    /// Sets the variables of a network whose graph has been compiled. All must be finite.
    pub fn load(&self, net: &Scope, engine: &mut Engine) -> Result<(), WeightsError> {
        for stored in &net.stored {
            let mut values = Vec::new();
            for part in &stored.parts {
                let (path, dtype, bytes) = self.find(stored, part)?;
                let mut piece: Vec<f32> = match dtype {
                    Dtype::F16 => pod_collect_to_vec(bytes).into_iter().map(f16::to_f32).collect(),
                    Dtype::BF16 => {
                        pod_collect_to_vec(bytes).into_iter().map(bf16::to_f32).collect()
                    }
                    _ => pod_collect_to_vec(bytes),
                };
                if let Some(&value) = piece.iter().find(|value| !value.is_finite()) {
                    return Err(WeightsError::Damaged(path.into(), part.clone(), value));
                }
                values.append(&mut piece);
            }
            let [rows, columns] = stored.blocks();
            engine.write_floats(&stored.name, &transposed(values, [columns, rows]))?;
        }
        Ok(())
    }

    /// A network's variables as they are now, as the bytes of a file that PyTorch can load.
    pub fn encode(
        net: &Scope,
        engine: &mut Engine,
        metadata: HashMap<String, String>,
    ) -> Result<Vec<u8>, WeightsError> {
        let read =
            |stored: &Stored| Ok(transposed(engine.read_floats(&stored.name)?, stored.blocks()));
        let values = net.stored.iter().map(read).collect::<Result<Vec<_>, WeightsError>>()?;
        let mut views = Vec::new();
        for (stored, values) in net.stored.iter().zip(&values) {
            if !values.iter().all(|value| value.is_finite()) {
                return Err(WeightsError::NotFinite(stored.name.clone()));
            }
            let pieces = values.chunks(values.len() / stored.parts.len());
            for (part, piece) in stored.parts.iter().zip(pieces) {
                let view =
                    TensorView::new(Dtype::F32, stored.part_shape(), bytemuck::cast_slice(piece));
                views.push((part, view.map_err(WeightsError::Encode)?));
            }
        }
        safetensors::serialize(views, Some(metadata)).map_err(WeightsError::Encode)
    }

    fn find(&self, stored: &Stored, part: &str) -> Result<(&Path, Dtype, &[u8]), WeightsError> {
        let problem = |path: &Path, text| Err(WeightsError::Tensor(path.into(), part.into(), text));
        let Some((file, TensorInfo { dtype, shape, data_offsets })) = self.tensors.get(part) else {
            return match &self.files[..] {
                [(path, ..)] => problem(path, "is missing".into()),
                shards => {
                    let folder = shards.first().and_then(|(path, ..)| path.parent());
                    problem(folder.unwrap_or(Path::new("")), "is missing from every shard".into())
                }
            };
        };
        let ((path, bytes, start), wanted) = (&self.files[*file], stored.part_shape());
        if *shape != wanted {
            return problem(path, format!("is {shape:?}, where {wanted:?} is needed"));
        }
        if !matches!(dtype, Dtype::F32 | Dtype::F16 | Dtype::BF16) {
            return problem(path, format!("holds {dtype}, where F32, F16 or BF16 is needed"));
        }
        Ok((path, *dtype, &bytes[start + data_offsets.0..start + data_offsets.1]))
    }
}

impl Stored {
    /// The shape of each part in a checkpoint.
    fn part_shape(&self) -> Vec<usize> {
        let mut shape = self.shape.clone();
        shape[0] /= self.parts.len();
        match self.layout {
            Layout::Same => {}
            Layout::Transposed => shape.reverse(),
            Layout::ChannelsFirst => shape[1..].rotate_right(1),
        }
        shape
    }

    /// The rows and columns, in our layout, of the blocks that a checkpoint holds transposed.
    fn blocks(&self) -> [usize; 2] {
        match self.layout {
            Layout::Same => [1, 1],
            Layout::Transposed => [self.shape[0], self.shape[1]],
            Layout::ChannelsFirst => [self.shape[1] * self.shape[2], self.shape[3]],
        }
    }
}

/// Transposes each block of `rows` by `columns`.
fn transposed(values: Vec<f32>, [rows, columns]: [usize; 2]) -> Vec<f32> {
    /// So many rows at a time keep both sides in cache.
    const BAND: usize = 16;
    if rows == 1 || columns == 1 {
        return values;
    }
    let mut result = vec![0.0; values.len()];
    for (from, to) in values.chunks(rows * columns).zip(result.chunks_mut(rows * columns)) {
        for top in (0..rows).step_by(BAND) {
            for column in 0..columns {
                for row in top..rows.min(top + BAND) {
                    to[column * rows + row] = from[row * columns + column];
                }
            }
        }
    }
    result
}
