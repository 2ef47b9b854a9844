//! Weights in a safetensors file, with PyTorch's names and layouts.

use std::collections::HashMap;
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use xrun_engine::Engine;
use xrun_models::{Scope, Weights, bert_name, resnet_name};

use super::workloads::Model;

const FORMAT_KEY: &str = "xrun_format";
const FORMAT: &str = "1";
const MODEL_KEY: &str = "xrun_model";

/// A file that is opened before training, so that a bad path costs no run, and that takes the place
/// of an older one only when it is whole.
pub struct Destination<'a> {
    path: &'a Path,
    file: NamedTempFile,
}

impl Destination<'_> {
    pub fn open(path: &Path) -> Result<Destination<'_>> {
        let shown = path.display();
        let folder = path.parent().filter(|_| !path.is_dir());
        let folder = folder.with_context(|| format!("{shown} is a folder; give --save a file"))?;
        let file =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
        Ok(Destination { path, file: file.with_context(|| format!("cannot write {shown}"))? })
    }

    pub fn write(mut self, model: Model, net: &Scope, engine: &mut Engine) -> Result<()> {
        let metadata = [(FORMAT_KEY.into(), FORMAT.into()), (MODEL_KEY.into(), model.to_string())];
        let bytes = Weights::encode(net, engine, HashMap::from(metadata))?;
        let written =
            self.file.write_all(&bytes).and_then(|()| Ok(self.file.persist(self.path)?));
        written.map(drop).with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// Opens a file of ours, or one from PyTorch, which has neither of our keys.
pub fn open(path: &Path, model: Model, net: &Scope) -> Result<Weights> {
    let rename = match model {
        Model::Bert => bert_name,
        Model::Resnet50 => resnet_name,
        _ => str::to_owned as fn(&str) -> String,
    };
    let (weights, shown) = (Weights::open(&[path.into()], rename)?, path.display());
    let format = weights.metadata(FORMAT_KEY).unwrap_or(FORMAT);
    ensure!(format == FORMAT, "{shown} has format {format:?}; use a newer xrun-accelerators");
    if let Some(saved) = weights.metadata(MODEL_KEY) {
        ensure!(saved == model.to_string(), "{shown} holds weights of {saved:?}, not of {model}");
    }
    weights.check(net).context("give the --width, --layers and --classes of the training")?;
    Ok(weights)
}
