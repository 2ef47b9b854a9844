//! Format 1 of a ResNet checkpoint: `model.safetensors`, with torchvision's names and layouts. Its
//! metadata gives the format under the key `xrun_resnet18`; a file from PyTorch, without it, loads too.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use xrun_nn::{Weights, WeightsWriter};

const FILE: &str = "model.safetensors";
const KEY: &str = "xrun_resnet18";
const FORMAT: &str = "1";

pub fn open(folder: &Path) -> Result<Weights> {
    let path = folder.join(FILE);
    let fix = "run resnet-train first, or name its folder as MODEL_PATH";
    ensure!(path.exists(), "there is no {}; {fix}", path.display());
    let weights = Weights::open(&[path], str::to_owned)?;
    weights.check_format(KEY, FORMAT)?;
    Ok(weights)
}

pub fn writer(folder: &Path) -> Result<WeightsWriter> {
    fs::create_dir_all(folder)
        .with_context(|| format!("cannot write a checkpoint in the folder {}", folder.display()))?;
    Ok(WeightsWriter::check(&folder.join(FILE), &[(KEY, FORMAT)])?)
}
