//! Tensors from safetensors files, and how far they are from others.

use std::collections::BTreeMap;

/// The elements of each tensor, by its name.
pub type Tensors = BTreeMap<String, Vec<f32>>;

/// The tensors of a file, taken as f32.
pub fn tensors(file: &[u8]) -> Tensors {
    let file = safetensors::SafeTensors::deserialize(file).unwrap();
    file.iter().map(|(name, it)| (name.into(), bytemuck::pod_collect_to_vec(it.data()))).collect()
}

/// The L2 norm.
pub fn length(values: &[f32]) -> f32 {
    values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt() as f32
}

/// The L2 norm of the difference.
pub fn distance(a: &[f32], b: &[f32]) -> f32 {
    length(&differences(a, b))
}

/// The largest difference of two elements, or NaN if any is.
pub fn largest_difference(a: &[f32], b: &[f32]) -> f32 {
    differences(a, b).into_iter().max_by(f32::total_cmp).unwrap()
}

/// Each tensor's relative error, the smallest first. A gradient that is zero on paper is judged
/// against a tenth of the typical one's size.
pub fn relative_errors(
    seen: &Tensors,
    expected: &Tensors,
    is_gradient: fn(&str) -> bool,
) -> Vec<(f32, String)> {
    let gradients = expected.iter().filter(|(name, _)| is_gradient(name));
    let mut sizes: Vec<_> = gradients.map(|(_, values)| length(values)).collect();
    sizes.sort_by(f32::total_cmp);
    let floor = 0.1 * sizes[sizes.len() / 2];
    assert!(floor > 1e-6, "the gradients have vanished");
    let error = |name| distance(&seen[name], &expected[name]) / length(&expected[name]).max(floor);
    let mut errors: Vec<_> = expected.keys().map(|it| (error(it).abs(), it.clone())).collect();
    errors.sort_by(|a, b| a.0.total_cmp(&b.0));
    errors
}

fn differences(a: &[f32], b: &[f32]) -> Vec<f32> {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).collect()
}
