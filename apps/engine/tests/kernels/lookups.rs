//! Rows taken from a table.

use xrun_engine::device::{DType, Device, Kernel, Operation};

use crate::case::{Case, Image, check, dense, generate, length, pick, pitched, real};
use crate::reference::Expected;

on_each_device!(gathers_match_the_reference_whatever_the_numbers);

fn gathers_match_the_reference_whatever_the_numbers(device: &mut dyn Device) {
    let cases = generate(21, 40, |rng, _| {
        let [rows, count, width] = [50, 50, 300].map(|most| length(rng, most));
        let mut image = Image::default();
        let table = image.input(pitched(rng, DType::F32, &[rows, width]), || real(rng));
        let numbers = image.input(dense(rng, DType::F32, &[count]), || match rng.u8(..8) {
            0 => pick(rng, &[-1.0, rows as f32, 1e20, f32::NAN]),
            _ => rng.usize(..rows) as f32,
        });
        let output = image.output(pitched(rng, DType::F32, &[count, width]));
        Case::new(Operation::Gather, image, vec![table, numbers], vec![output])
    });
    check(device, &cases);
}

pub fn gather(inputs: &[Vec<f64>], kernel: &Kernel) -> Vec<Expected> {
    let rows: Vec<_> = inputs[0].chunks(kernel.inputs[0].shape[1]).collect();
    let chosen = inputs[1].iter().flat_map(|&number| rows[(number as usize).min(rows.len() - 1)]);
    chosen.copied().map(Expected::exactly).collect()
}
