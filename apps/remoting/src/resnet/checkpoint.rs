//! Format 1 of a ResNet checkpoint: `model.safetensors`, with torchvision's names and layouts. Its
//! metadata gives the format under the key `xrun_resnet18`; a file from PyTorch, without it, loads too.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xrun_engine::Engine;
use xrun_models::{Scope, Weights};

const FILE: &str = "model.safetensors";
const KEY: &str = "xrun_resnet18";
const FORMAT: &str = "1";

pub fn open(folder: &Path) -> Result<Weights> {
    let path = folder.join(FILE);
    ensure!(
        path.exists(),
        "there is no {}; run resnet-train first, or name its folder as MODEL_PATH",
        path.display()
    );
    let weights = Weights::open(std::slice::from_ref(&path), str::to_owned)?;
    let format = weights.metadata(KEY).unwrap_or(FORMAT);
    ensure!(
        format == FORMAT,
        "{} has format {format}, which only a newer version of this program reads",
        path.display()
    );
    Ok(weights)
}

/// Makes sure, before training, that its result can be stored and will replace nothing but an earlier one.
pub fn check_place(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .and_then(|()| tempfile::tempfile_in(folder))
        .with_context(|| format!("cannot write a checkpoint in the folder {}", folder.display()))?;
    let path = folder.join(FILE);
    let is_free = !path.exists() || open(folder)?.metadata(KEY).is_some();
    ensure!(
        is_free,
        "{} was not written by resnet-train, and would be lost; name another folder",
        path.display()
    );
    Ok(())
}

pub fn write(folder: &Path, net: &Scope, engine: &mut Engine) -> Result<PathBuf> {
    let bytes = Weights::encode(net, engine, [(KEY.into(), FORMAT.into())].into())?;
    let (path, draft) = (folder.join(FILE), folder.join("model.partial"));
    fs::write(&draft, bytes)
        .and_then(|()| fs::rename(&draft, &path))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}
