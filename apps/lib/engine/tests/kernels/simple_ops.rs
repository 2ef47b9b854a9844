//! Ops that one short test and one reference cover. A new op's go here, unless it needs a file of
//! generators as convolutions do.

use xrun_engine::device::{DType, Device, View};
use xrun_engine::kernel::{Attention, Kernel, Math, Operation};

use crate::case::{Case, Image, check, coarse, dense, generate, length, pick, pitched, real};
use crate::reference::{Expected, Reference};

on_each_device!(
    attention_matches_the_reference,
    gathers_and_their_gradients_match_the_reference_whatever_the_numbers,
);

/// With heads, lengths and limits of every kind that a back end treats apart.
fn attention_matches_the_reference(device: &mut dyn Device) {
    // The batch, heads, queries, keys, and the width of a head.
    let sizes = [
        [2, 3, 1, 70, 64],
        [1, 2, 3, 5, 7],
        [2, 2, 20, 20, 64],
        [1, 2, 70, 135, 40],
        [1, 1, 17, 77, 160],
        [1, 1, 9, 33, 80],
        [1, 1, 6, 19, 520],
        [34, 8, 5, 3, 8],
    ];
    let cases = generate(22, 6 * sizes.len(), |rng, number| {
        let [batch, heads, queries, keys, width] = sizes[number / 6];
        let (limited, tf32) = (number % 2 == 1, number % 6 == 2);
        let dtype =
            [DType::F32, DType::F32, DType::F32, DType::F32, DType::F16, DType::Bf16][number % 6];
        let [q, k, v, y] = [queries, keys, keys, queries].map(|rows| match number % 6 {
            3 => pitched(rng, dtype, &[batch, rows, heads * width]),
            _ => View::dense(dtype, &[batch, rows, heads * width + 8]).slice(2, 0..heads * width),
        });
        let mut image = Image::default();
        let mut inputs = Vec::from([q, k, v].map(|view| image.input(view, || 2.0 * real(rng))));
        if limited {
            let view = dense(rng, DType::F32, &[batch, queries]);
            inputs.push(image.input(view, || match rng.u8(..8) {
                0 => pick(rng, &[0.0, 1e9, f32::NAN]),
                _ => rng.usize(1..=keys) as f32,
            }));
        }
        let attention = Attention { heads, limited, math: Math { tf32, tuned: false } };
        let output = image.output(y);
        Case::new(Operation::Attention(attention), attend, image, inputs, vec![output])
    });
    check(device, &cases);
}

fn attend(kernel: &Kernel, inputs: &[Vec<f64>]) -> Vec<Vec<Expected>> {
    let Operation::Attention(attention) = kernel.operation else { unreachable!() };
    let (queries, keys) = (kernel.inputs[0].shape[1], kernel.inputs[1].shape[1]);
    let (heads, width) = (attention.heads, kernel.inputs[0].shape[2] / attention.heads);
    let error = if attention.math.tf32 || kernel.inputs[0].dtype.is_half() { 4e-3 } else { 1e-5 };
    let one_head = |(number, query): (usize, &[f64])| {
        let (row, head) = (number / heads, number % heads);
        let seen = inputs.get(3).map_or(keys, |limits| (limits[row] as usize).clamp(1, keys));
        let start = move |key: usize| ((row / queries * keys + key) * heads + head) * width;
        let score =
            |key| query.iter().zip(&inputs[1][start(key)..]).map(|(a, b)| a * b).sum::<f64>();
        let weights: Vec<_> =
            (0..seen).map(|key| (score(key) / (width as f64).sqrt()).exp()).collect();
        let total: f64 = weights.iter().sum();
        (0..width).map(move |column| {
            let terms = (0..seen).map(|key| weights[key] * inputs[2][start(key) + column]);
            Expected { value: terms.sum::<f64>() / total, error }
        })
    };
    vec![inputs[0].chunks(width).enumerate().flat_map(one_head).collect()]
}

fn gathers_and_their_gradients_match_the_reference_whatever_the_numbers(device: &mut dyn Device) {
    let cases = generate(21, 40, |rng, number| {
        // A few tables are as long as a vocabulary, most of whose rows are never asked for.
        let most = if number % 20 < 2 { [40_000, 600, 8] } else { [50, 600, 300] };
        let [rows, count, width] = most.map(|most| length(rng, most));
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
