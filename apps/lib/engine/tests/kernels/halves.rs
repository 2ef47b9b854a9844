//! Kernels in each float type: batches of matmuls, maps that combine rows, and the others in 16 bits.

use xrun_engine::device::{DType, Device, View};
use xrun_engine::kernel::{
    Binary, ConvPass, Convolution, Map, MapResult, Math, Matmul, Operation, Reduction, Step, Unary,
    Window,
};

use crate::case::{Case, Image, check, dense, generate, length, pick, pitched};
use crate::maps::stores;
use crate::reference::{self, Reference};
use crate::windows::{PASSES, operands};

on_each_device!(
    batches_of_matmuls_match_the_reference,
    matmuls_convolutions_and_pools_in_16_bits_match_the_reference,
    depthwise_convolutions_of_16_bit_images_match_the_reference,
    maps_that_combine_rows_match_the_reference,
    gated_maps_match_the_reference,
    curves_of_16_bit_inputs_are_as_accurate_as_f32,
);

const FLOATS: [DType; 3] = [DType::F16, DType::Bf16, DType::F32];

fn batches_of_matmuls_match_the_reference(device: &mut dyn Device) {
    let cases = generate(31, 36, |rng, number| {
        let (dtype, [batch, m, k, n]) =
            (FLOATS[number % 3], [5, 70, 70, 70].map(|most| length(rng, most)));
        let mut factor = |rows, columns, flip| match flip {
            true => pitched(rng, dtype, &[batch, columns, rows]).permute(&[0, 2, 1]),
            false => pitched(rng, dtype, &[batch, rows, columns]),
        };
        let factors = vec![factor(m, k, number & 1 > 0), factor(k, n, number & 2 > 0)];
        let operation = Operation::BatchProduct(Math::default());
        let outputs = vec![View::dense(dtype, &[batch, m, n])];
        Case::coarse(rng, (operation, reference::batch_matmul), [factors, outputs])
    });
    check(device, &cases);
}

fn matmuls_convolutions_and_pools_in_16_bits_match_the_reference(device: &mut dyn Device) {
    let cases = generate(32, 60, |rng, number| {
        let (dtype, math) = (FLOATS[number % 2], Math::default());
        let [m, k, n] = [(); 3].map(|()| length(rng, 40));
        let (window, dense) = (Window::square(3), |shape: &[usize]| View::dense(dtype, shape));
        let [x, w, y] = [[2, 6, 5, k], [n, 3, 3, k], [2, 6, 5, n]].map(|shape| dense(&shape));
        let convolution = |pass| {
            let convolution = Convolution { pass, window, depthwise: false, math };
            (Operation::Convolution(convolution), reference::convolution as Reference)
        };
        let matmul = |extras| {
            let matmul = Matmul { bias: extras, addend: extras, relu: extras, math };
            (Operation::Product(matmul), reference::matmul as Reference)
        };
        let (operation, inputs, outputs) = match number / 2 % 6 {
            0 => (convolution(ConvPass::Forward), vec![x, w], vec![y]),
            1 => (convolution(ConvPass::InputGradient), vec![y, w], vec![x]),
            2 => (convolution(ConvPass::WeightGradient), vec![x, y], vec![w]),
            3 => (
                (Operation::MaxPool(window), reference::max_pool as Reference),
                vec![x.clone()],
                vec![x.clone(), View::dense(DType::U8, &x.shape)],
            ),
            4 => {
                let factors = vec![dense(&[k, m]).permute(&[1, 0]), pitched(rng, dtype, &[k, n])];
                (matmul(false), factors, vec![View::dense(DType::F32, &[m, n])])
            }
            _ => {
                let weights = dense(&[n, k]).permute(&[1, 0]);
                let inputs = vec![dense(&[m, k]), weights, dense(&[n]), dense(&[m, n])];
                (matmul(true), inputs, vec![pitched(rng, dtype, &[m, n])])
            }
        };
        Case::coarse(rng, operation, [inputs, outputs])
    });
    check(device, &cases);
}

fn depthwise_convolutions_of_16_bit_images_match_the_reference(device: &mut dyn Device) {
    let cases = generate(34, 24, |rng, number| {
        let (dtype, pass, channels) = (FLOATS[number % 2], PASSES[number % 3], length(rng, 40));
        let window = Window::square(pick(rng, &[3, 5, 7])).stride(rng.usize(1..=2));
        let [rows, columns] = [6, 9].map(|side| window.positions(side).unwrap());
        let own = if pass == ConvPass::WeightGradient { DType::F32 } else { pick(rng, &FLOATS) };
        let x = dense(rng, dtype, &[2, 6, 9, channels]);
        let w = dense(rng, own, &[channels, window.size, window.size, 1]);
        let y = dense(rng, dtype, &[2, rows, columns, channels]);
        let [first, second, output] = operands(pass, [x, w, y]);
        let views = [vec![first, second], vec![output]];
        let convolution = Convolution { pass, window, depthwise: true, math: Math::default() };
        Case::coarse(rng, (Operation::Convolution(convolution), reference::convolution), views)
    });
    check(device, &cases);
}

fn maps_that_combine_rows_match_the_reference(device: &mut dyn Device) {
    let rows = [2, 7, 64, 81, 128, 320, 1001, 1024, 1025, 4096, 5001, 16_384];
    let cases = generate(33, 3 * rows.len(), |rng, number| {
        let row = rows[number / 3];
        // On a GPU, a block takes several long rows only if there are hundreds.
        let count = if row == 1025 { 600 } else { rng.usize(1..=40_000 / row) };
        let (dtype, shape) = (FLOATS[number % 3], [2, count, row]);
        let steps = vec![
            Step::Load(0),
            Step::Load(1),
            Step::Row(Reduction::Max, 0),
            Step::Binary(Binary::Subtract, 0, 2),
            Step::Unary(Unary::Exp, 3),
            Step::Row(Reduction::Sum, 4),
            Step::Binary(Binary::Divide, 4, 5),
            Step::Binary(Binary::Multiply, 6, 1),
        ];
        let results = [(7, None), (6, Some(Reduction::Sum))]
            .map(|(step, reduction)| MapResult { step, reduction });
        let columns = |batch| View::dense(DType::F32, &[batch, 1, row]).broadcast(&shape);
        let inputs = vec![View::dense(dtype, &shape), columns(1)];
        let outputs = vec![pitched(rng, dtype, &shape), columns(pick(rng, &[1, 2]))];
        let operation = Operation::Map(Map { steps, results: results.into() });
        Case::coarse(rng, (operation, reference::map), [inputs, outputs])
    });
    check(device, &cases);
}

/// With an input for each image, as in squeeze-and-excitation, or for each long row, as in a cross-entropy.
fn gated_maps_match_the_reference(device: &mut dyn Device) {
    // The shapes of the map, of its gate, and of its sums.
    let layouts: [[&[usize]; 3]; 6] = [
        [&[3, 301, 72], &[3, 1, 72], &[1, 1, 72]],
        [&[2, 3, 49, 1160], &[2, 3, 1, 1160], &[1, 1, 1, 1160]],
        [&[5, 1400, 3], &[5, 1, 3], &[1, 1, 3]],
        [&[3, 5001], &[3, 1], &[3, 1]],
        [&[2, 70_000], &[2, 1], &[2, 1]],
        [&[4, 3, 4100], &[4, 3, 1], &[1, 3, 1]],
    ];
    let cases = generate(35, 2 * layouts.len(), |rng, number| {
        let ([shape, gate, sums], dtype) = (layouts[number / 2], pick(rng, &FLOATS));
        let repeated = |own| View::dense(DType::F32, own).broadcast(shape);
        let steps = vec![Step::Load(0), Step::Load(1), Step::Binary(Binary::Multiply, 0, 1)];
        let mut results = vec![MapResult { step: 2, reduction: None }];
        let mut outputs = vec![View::dense(dtype, shape)];
        for reduction in [Reduction::Sum, Reduction::Max].into_iter().filter(|_| number % 2 == 1) {
            results.push(MapResult { step: 2, reduction: Some(reduction) });
            outputs.push(repeated(sums));
        }
        let inputs = vec![View::dense(dtype, shape), repeated(gate)];
        let operation = Operation::Map(Map { steps, results });
        Case::coarse(rng, (operation, reference::map), [inputs, outputs])
    });
    check(device, &cases);
}

/// A GPU takes shorter formulas for these.
fn curves_of_16_bit_inputs_are_as_accurate_as_f32(device: &mut dyn Device) {
    let mut every_f16 = (0..=u16::MAX).map(|bits| half::f16::from_bits(bits).to_f32());
    let (mut image, shape) = (Image::default(), [1 << 16]);
    let x = image.input(View::dense(DType::F16, &shape), || every_f16.next().unwrap());
    let mut steps = vec![Step::Load(0)];
    steps.extend([Unary::Sigmoid, Unary::Tanh, Unary::Erf].map(|curve| Step::Unary(curve, 0)));
    steps.push(Step::Unary(Unary::Clamp((-8.0).into(), 8.0.into()), 0));
    steps.extend([Step::Unary(Unary::Exp, 4), Step::Binary(Binary::Divide, 4, 5)]);
    let results = [1, 2, 3, 5, 6];
    let outputs = results.map(|_| image.output(View::dense(DType::F32, &shape))).into();
    check(device, &[Case::new(stores(steps, &results), reference::map, image, vec![x], outputs)]);
}
