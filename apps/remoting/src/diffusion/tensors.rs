//! The starting noise, and safetensors files for comparing a run with another program's.

use std::collections::HashMap;
use std::f64::consts::TAU;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use xrun_engine::Random;

pub const NOISE: &str = "noise";

/// Standard normal numbers, by Box and Muller's method.
pub fn seeded_noise(seed: u64, count: usize) -> Vec<f32> {
    let mut random = Random::new(seed, NOISE);
    let normal = |_| {
        let [radius, angle] = [1.0 - random.uniform(), random.uniform()].map(f64::from);
        ((-2.0 * radius.ln()).sqrt() * (TAU * angle).cos()) as f32
    };
    (0..count).map(normal).collect()
}

pub fn read_noise(path: &Path, shape: [usize; 4]) -> Result<Vec<f32>> {
    let name = path.display();
    let bytes = fs::read(path).with_context(|| format!("cannot read {name}"))?;
    let file = SafeTensors::deserialize(&bytes)
        .with_context(|| format!("{name} is cut short, or is not safetensors"))?;
    let noise =
        file.tensor(NOISE).ok().with_context(|| format!("{name} has no tensor `{NOISE}`"))?;
    ensure!(
        noise.dtype() == Dtype::F32 && noise.shape() == shape,
        "{name}: `{NOISE}` is {} {:?}, where this batch and size need F32 {shape:?}",
        noise.dtype(),
        noise.shape()
    );
    Ok(noise.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
}

/// Writes tensors, each with its name and shape, and the settings that made them.
pub fn write(
    path: &Path,
    tensors: [(&str, [usize; 4], &[f32]); 3],
    settings: [(&str, String); 3],
) -> Result<()> {
    let bytes =
        tensors.map(|(.., values)| Vec::from_iter(values.iter().flat_map(|x| x.to_le_bytes())));
    let mut views = Vec::new();
    for ((name, shape, _), bytes) in tensors.into_iter().zip(&bytes) {
        views.push((name, TensorView::new(Dtype::F32, shape.into(), bytes)?));
    }
    let mut metadata = HashMap::from(settings.map(|(key, value)| (key.to_owned(), value)));
    metadata.insert("version".into(), "1".into());
    fs::write(path, safetensors::serialize(views, Some(metadata))?)
        .with_context(|| format!("cannot write {}", path.display()))
}
