//! Weights in a safetensors file, with PyTorch's names and layouts.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use xrun_models::{bert_name, resnet_name};
use xrun_nn::{Scope, Weights, WeightsWriter};

use super::workloads::Model;

const FORMAT_KEY: &str = "xrun_format";
const FORMAT: &str = "1";
const MODEL_KEY: &str = "xrun_model";

pub fn writer(path: &Path, model: Model) -> Result<WeightsWriter> {
    Ok(WeightsWriter::check(path, &[(FORMAT_KEY, FORMAT), (MODEL_KEY, &model.to_string())])?)
}

/// Opens a file of ours, or one from PyTorch, which has neither of our keys.
pub fn open(path: &Path, model: Model, net: &Scope) -> Result<Weights> {
    let rename = match model {
        Model::Bert => bert_name,
        Model::Resnet50 => resnet_name,
        _ => str::to_owned as fn(&str) -> String,
    };
    let (weights, shown) = (Weights::open(&[path.into()], rename)?, path.display());
    weights.check_format(FORMAT_KEY, FORMAT)?;
    if let Some(saved) = weights.metadata(MODEL_KEY) {
        ensure!(saved == model.to_string(), "{shown} holds weights of {saved:?}, not of {model}");
    }
    let heads = if matches!(model, Model::Bert) { ", and a BertForPreTraining's file" } else { "" };
    let fix = || format!("give the --width, --layers and --classes of the training{heads}");
    weights.check(net).with_context(fix)?;
    Ok(weights)
}
