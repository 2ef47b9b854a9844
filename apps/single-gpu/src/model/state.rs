//! A model's state, as safetensors with the names, layouts and types of `state_dict()`.

use std::path::Path;

use anyhow::{Context, Result, bail};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use xrun_cli::say;
use xrun_engine::Engine;
use xrun_import::Model;
use xrun_nn::{Weights, WeightsError, WeightsWriter};
use xrun_pt2::{Export, Role, ScalarType, Stored};

const FORMAT: (&str, &str) = ("xrun_format", "1");
/// transformers reads a file only if its `format` is `pt`.
const METADATA: [(&str, &str); 3] = [FORMAT, ("format", "pt"), ("xrun_model", "export")];

const TYPES: [(ScalarType, Dtype); 10] = [
    (ScalarType::Bool, Dtype::BOOL),
    (ScalarType::U8, Dtype::U8),
    (ScalarType::I8, Dtype::I8),
    (ScalarType::I16, Dtype::I16),
    (ScalarType::I32, Dtype::I32),
    (ScalarType::I64, Dtype::I64),
    (ScalarType::F16, Dtype::F16),
    (ScalarType::Bf16, Dtype::BF16),
    (ScalarType::F32, Dtype::F32),
    (ScalarType::F64, Dtype::F64),
];

pub fn writer(path: &Path) -> Result<WeightsWriter> {
    Ok(WeightsWriter::check(path, &METADATA)?)
}

pub fn save(
    writer: &WeightsWriter,
    model: &Model,
    engine: &mut Engine,
    steps: usize,
) -> Result<()> {
    // The last loss is from before the last update.
    for parameter in model.parameters() {
        if !engine.read::<f32>(&parameter.name)?.iter().all(|value| value.is_finite()) {
            return Err(WeightsError::NotFinite(parameter.name.clone()).into());
        }
    }
    let state = model.state_dict(engine, steps)?;
    let views = state.iter().map(|it| {
        let known = TYPES.iter().find(|(dtype, _)| *dtype == it.dtype);
        let (_, dtype) = known.with_context(|| format!("safetensors has no {}", it.dtype))?;
        Ok((it.name.as_str(), TensorView::new(*dtype, it.shape.clone(), &it.bytes)?))
    });
    writer.write_tensors(views.collect::<Result<_>>()?)?;
    say(format!("saved: {} tensors in {}", state.len(), writer.path().display()))
}

/// Gives an export the state in a file, as a strict `load_state_dict` would.
pub fn load(export: &mut Export, path: &Path) -> Result<()> {
    let (weights, shown) = (Weights::open(&[path.into()], str::to_owned)?, path.display());
    weights.check_format(FORMAT.0, FORMAT.1)?;
    let tensors = weights.tensors()?;
    let state = || export.stored().iter().filter(|stored| stored.role != Role::Constant);
    let is_given = |stored: &&Stored| tensors.contains_key(&*stored.name);
    // Libraries save a tied weight under one of its names.
    let has_twin = |stored: &Stored| {
        state().filter(is_given).any(|twin| export.values(twin).is_tied_to(&export.values(stored)))
    };
    if let Some(Stored { name, .. }) = state().find(|it| !is_given(it) && !has_twin(it)) {
        bail!("{shown} has no `{name}`; give a whole state_dict() of the exported model");
    }
    for (name, tensor) in tensors {
        let Some((dtype, _)) = TYPES.iter().find(|(_, saved)| *saved == tensor.dtype()) else {
            bail!("{shown}: `{name}` holds {}; save it as float32", tensor.dtype())
        };
        let replaced = export.replace(name, *dtype, tensor.shape(), tensor.data().into());
        replaced.with_context(|| format!("cannot load {shown}"))?;
    }
    Ok(())
}
