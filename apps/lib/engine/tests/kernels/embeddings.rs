//! Rows gathered from a table.

use xrun_engine::device::{DType, Device, Kernel, Operation};

use crate::case::{Case, Image, check, coarse, dense, generate, length, pick, pitched};
use crate::reference::{Expected, Reference};

on_each_device!(gathers_and_their_gradients_match_the_reference_whatever_the_numbers);

fn gathers_and_their_gradients_match_the_reference_whatever_the_numbers(device: &mut dyn Device) {
    let cases = generate(21, 40, |rng, number| {
        let [rows, count, width] = [50, 600, 300].map(|most| length(rng, most));
        let mut image = Image::default();
        let (operation, reference, from, to) = match number % 2 {
            0 => (Operation::Gather, gather as Reference, rows, count),
            _ => (Operation::GatherGradient, gather_gradient as _, count, rows),
        };
        let source = image.input(pitched(rng, DType::F32, &[from, width]), || coarse(rng));
        let numbers = image.input(dense(rng, DType::F32, &[count]), || match rng.u8(..8) {
            0 => pick(rng, &[-1.0, rows as f32, 1e20, f32::NAN]),
            _ => rng.usize(..rows) as f32,
        });
        let output = image.output(pitched(rng, DType::F32, &[to, width]));
        Case::new(operation, reference, image, vec![source, numbers], vec![output])
    });
    check(device, &cases);
}

fn gather(kernel: &Kernel, inputs: &[Vec<f64>]) -> Vec<Vec<Expected>> {
    let rows: Vec<_> = inputs[0].chunks(kernel.inputs[0].shape[1]).collect();
    let chosen = inputs[1].iter().flat_map(|&number| rows[(number as usize).min(rows.len() - 1)]);
    vec![chosen.copied().map(Expected::exactly).collect()]
}

fn gather_gradient(kernel: &Kernel, inputs: &[Vec<f64>]) -> Vec<Vec<Expected>> {
    let (rows, width) = (kernel.outputs[0].shape[0], kernel.outputs[0].shape[1]);
    let mut table = vec![0.0; rows * width];
    for (row, &number) in inputs[0].chunks(width).zip(&inputs[1]) {
        let sums = &mut table[(number as usize).min(rows - 1) * width..];
        sums.iter_mut().zip(row).for_each(|(sum, term)| *sum += term);
    }
    vec![table.into_iter().map(Expected::exactly).collect()]
}
