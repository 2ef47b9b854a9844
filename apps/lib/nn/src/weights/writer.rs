//! Saving trained weights, without losing what was there.

use std::collections::HashMap;
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use safetensors::tensor::TensorView;
use tempfile::NamedTempFile;
use xrun_engine::Engine;

use super::{Scope, Weights, WeightsError};

/// Saves weights to a path that is checked before training, so that a bad one costs no run.
pub struct WeightsWriter {
    path: PathBuf,
    metadata: HashMap<String, String>,
}

impl WeightsWriter {
    /// The file will hold `metadata`. It may replace only one that has the same, an earlier result.
    pub fn check(path: &Path, metadata: &[(&str, &str)]) -> Result<WeightsWriter, WeightsError> {
        let is_earlier = |old: Weights| metadata.iter().all(|it| old.metadata(it.0) == Some(it.1));
        if path.is_dir() {
            return Err(WeightsError::Folder(path.into()));
        }
        let has_content = path.metadata().is_ok_and(|file| file.len() > 0 || !file.is_file());
        if has_content && !Weights::open(&[path.into()], str::to_owned).is_ok_and(is_earlier) {
            return Err(WeightsError::Occupied(path.into()));
        }
        draft(path).map_err(|error| WeightsError::Write(path.into(), error))?;
        let metadata = metadata.iter().map(|&(key, text)| (key.into(), text.into())).collect();
        Ok(WeightsWriter { path: path.into(), metadata })
    }

    /// Where the file goes.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Saves a network's variables. An older file stays until the new one is whole.
    pub fn write(&self, net: &Scope, engine: &mut Engine) -> Result<(), WeightsError> {
        self.replace(&Weights::encode(net, engine, self.metadata.clone())?)
    }

    /// The same for tensors that already have PyTorch's names and layouts.
    pub fn write_tensors(&self, tensors: Vec<(&str, TensorView)>) -> Result<(), WeightsError> {
        let bytes = safetensors::serialize(tensors, Some(self.metadata.clone()));
        self.replace(&bytes.map_err(WeightsError::Encode)?)
    }

    fn replace(&self, bytes: &[u8]) -> Result<(), WeightsError> {
        let write = || {
            let mut file = draft(&self.path)?;
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
            io::Result::Ok(file.persist(&self.path).map(drop)?)
        };
        write().map_err(|error| WeightsError::Write(self.path.clone(), error))
    }
}

fn draft(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidFilename)?;
    tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
}
